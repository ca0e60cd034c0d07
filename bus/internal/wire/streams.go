package wire

// StreamsRestarted is where the daemon says that it has stopped its streams and started them again, as
// it does to erase text or to mend damage. Only durable consumers are left, and no pull is still waiting.
const StreamsRestarted = "ccbus.streams.restarted"
