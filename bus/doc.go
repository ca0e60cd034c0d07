// Package bus is the Go client of ccbus, and its one stable package.
//
// [Connect] reaches this machine's daemon, starting it if none runs. A [Client]
// lists sessions, sends a message and waits for its receipt, watches changes, and
// raises barriers and claims. It is safe for concurrent use, and carries on by
// itself when the daemon restarts: every request is safe to repeat.
//
//	c, err := bus.Connect(ctx, bus.Options{})
//	...
//	receipt, err := c.Send(ctx, bus.Message{To: "api-worker", Body: "Run the tests", AwaitAck: true})
//	if errors.Is(err, bus.ErrNacked) {
//		log.Printf("not done: %s", receipt.Reason)
//	}
//
// Wherever a call takes a session as a string, that is an id, an alias, a name,
// a unique id prefix or [Self], with @machine where needed.
package bus
