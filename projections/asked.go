package projections

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// AskedBarrier is a barrier that may stand on a session of another machine, on behalf of this one.
type AskedBarrier struct {
	ID     events.BarrierID `msgpack:"id"`
	On     events.Address   `msgpack:"on"`
	Caller events.Process   `msgpack:"caller,omitempty"`
	// GivenUp: the owner is to be told to lift it.
	GivenUp bool `msgpack:"givenUp,omitempty"`
}

func (o *outbox) applyToBarriers(e events.Event) {
	drop := func(id events.BarrierID) {
		o.Barriers = shrunk(o.Barriers, func(b AskedBarrier) bool { return b.ID == id })
	}
	switch e := e.(type) {
	case events.RemoteBarrierRequested:
		drop(e.ID)
		o.Barriers = append(o.Barriers, AskedBarrier{ID: e.ID, On: e.On, Caller: e.Caller})
	case events.RemoteBarrierGivenUp:
		for i := range o.Barriers {
			o.Barriers[i].GivenUp = o.Barriers[i].GivenUp || o.Barriers[i].ID == e.ID
		}
	case events.RemoteBarrierClosed:
		drop(e.ID)
	}
}

// AskedBarriers returns those that are not closed, oldest first.
func (st *State) AskedBarriers() []AskedBarrier { return slices.Clone(st.Outbox.Barriers) }
