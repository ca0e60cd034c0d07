package events

// The events of this file are about the bus itself, so they are logged on BusSession.

// Configured replaces the settings that the rules go by.
type Configured struct {
	Settings Settings `msgpack:"s" json:"settings"`
}

// Settings are the part of the daemon's configuration that the rules go by.
type Settings struct {
	// TTL is the time to live of a bus message that has none of its own. Zero means no limit.
	TTL Millis `msgpack:"ttl,omitempty" json:"ttlMs"`
	// StallAfter is how long a session may stand still before it has stalled. Zero means for ever.
	StallAfter Millis `msgpack:"stall,omitempty" json:"stallAfterMs"`
	// AdoptPeerMessages makes ccbus resend a dropped peer message as a bus message.
	AdoptPeerMessages bool `msgpack:"adopt,omitempty" json:"adoptPeerMessages"`
	// OwnName is the machine's name while it is not a member of a hub.
	OwnName Machine `msgpack:"name,omitempty" json:"ownName"`
	// AcceptFrom lists the members whose messages and requests this machine takes.
	AcceptFrom []Machine `msgpack:"accept,omitempty" json:"acceptFrom"`
	// TasksFrom lists the members that may start programs on this machine.
	TasksFrom []Machine `msgpack:"tasks,omitempty" json:"tasksFrom"`
	// Alerts are the targets of alerts.
	Alerts []AlertTarget `msgpack:"alerts,omitempty" json:"alerts"`
	// Accounts are the config folders that ccbus watches.
	Accounts []Account `msgpack:"accounts,omitempty" json:"accounts"`
	// Agents are the agent profiles, first choice first.
	Agents []Agent `msgpack:"agents,omitempty" json:"agents"`
}

// RequestKey is the same for a request and for each repeat of it.
type RequestKey string

// RequestServed says that a request has been carried out, so that a repeat of it changes nothing.
type RequestServed struct {
	Key RequestKey `msgpack:"k" json:"key"`
	// Changed is false if the request found nothing to do.
	Changed bool `msgpack:"c,omitempty" json:"changed"`
	// Bid is the one that a release has given up.
	Bid BidID `msgpack:"b,omitempty" json:"bid,omitempty"`
}

// Pruned forgets the receipts that were logged as settled before a time.
type Pruned struct {
	Before Time `msgpack:"b" json:"before"`
}

func (Configured) kind() Kind    { return "configured" }
func (RequestServed) kind() Kind { return "request_served" }
func (Pruned) kind() Kind        { return "pruned" }

func init() { register(Configured{}, RequestServed{}, Pruned{}) }
