package projections

import "github.com/ccbus/ccbus/bus"

// Resumption tells the caller of a request that the daemon's stop has ended how to go on.
type Resumption struct {
	Error *bus.Error
	// Verb and Request are what to ask of the next daemon.
	Verb    Verb
	Request any
}

// Resume takes a pointer to a request that a stop has ended, and the answer as far as that had come.
// A request is repeated, except a send that has stored its message: without an id, that would store another.
func Resume(verb Verb, request, answer any) Resumption {
	const stopping, once = "the daemon is stopping", "once it runs again (`ccbus env` starts it)"
	switch r := request.(type) {
	case *bus.Message:
		receipt, _ := answer.(bus.Receipt)
		if receipt.MessageID == "" {
			return Resumption{bus.Errorf(bus.CodeUnavailable, "%s, and this request has stored no message; %s, repeat the request", stopping, once), verb, r}
		}
		return Resumption{
			bus.Errorf(bus.CodeUnavailable, "%s; message %s is stored, so do not send it again; %s, go on waiting with the verb `receipt`", stopping, receipt.MessageID, once),
			"receipt", bus.ReceiptRequest{IDs: []bus.MessageID{receipt.MessageID}, AwaitAck: true, ReturnOnWaiting: r.ReturnOnWaiting, Timeout: r.Timeout},
		}
	case *bus.BarrierRequest:
		return Resumption{bus.Errorf(bus.CodeUnavailable, "%s, and the barrier's seal stays; %s, repeat the request with the id %q, or unseal the session", stopping, once, r.ID), verb, r}
	}
	return Resumption{bus.Errorf(bus.CodeUnavailable, "%s; %s, repeat the request", stopping, once), verb, request}
}
