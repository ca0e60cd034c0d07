package simulation

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// spare is a gone session that mail is moved to, and where it stays.
const spare events.SessionID = "spare"

// moves is a person who gives the session's mail to another session.
type moves struct{ count int }

func init() {
	addFault[moves](
		weighted(2, "move all", up, func(w *world) { faultOf[moves](w).move(w, false) }),
		weighted(1, "move the last", up, func(w *world) { faultOf[moves](w).move(w, true) }),
	)
}

func (*moves) mend(*world) {}

func (m *moves) move(w *world, last bool) {
	d := w.daemon
	d.observe()
	if _, known := d.state.Session(spare); !known {
		d.request(projections.Observe{{Frame: events.Frame{Session: spare, Events: []events.Event{events.PresenceChanged{Presence: events.Presence{Liveness: events.Ended}}}}}})
	}
	d.calls++
	c := projections.Move{Key: events.RequestKey(fmt.Sprint(d.calls)), From: d.state.Current(session), To: projections.Destination{Recipient: projections.Recipient{Session: d.state.Current(spare)}}}
	meant := slices.DeleteFunc(d.state.PendingReceipts(session), func(r bus.Receipt) bool { return r.Source != events.FromBus })
	if last && len(meant) > 0 {
		meant = meant[len(meant)-1:]
		c.From, c.Receipts = bus.Session{}, meant
	}
	before := m.count
	if !d.request(c, bus.ErrConflict) {
		meant = nil
	}
	if got := m.count - before; got != len(meant) {
		w.failf("%d of %d messages were moved", got, len(meant))
	}
}

// check refuses a move of a message that would then run twice, and one that loses a message or the order.
func (m *moves) check(w *world, frame events.Frame) {
	var generation uint64
	for _, e := range frame.Events {
		e, is := e.(events.Moved)
		if !is {
			continue
		}
		old, _ := w.daemon.state.Receipt(e.ID)
		copies := slices.DeleteFunc(w.daemon.state.Receipts(spare), func(r bus.Receipt) bool { return r.Preview != old.Preview })
		switch next, c := w.daemon.state.Followed(old), w.client; {
		case c.onDisk[e.ID], w.clientHolds(e.ID):
			w.failf("%s is moved, though it is done, or is with the client", old.Preview)
		case c.continues != 0 && slices.Contains(busMessagesIn(c.cut), e.ID):
			w.failf("%s is moved, though the client will continue it", old.Preview)
		case len(copies) != 1 || next.SessionID != spare || next.State != bus.Stored || next.Preview != old.Preview || next.Generation <= generation:
			w.failf("%s has become %+v", old.Preview, next)
		default:
			m.count, generation = m.count+1, next.Generation
		}
	}
}

func TestThePromisesHoldAroundAMove(t *testing.T) {
	for _, names := range []string{
		"send; work; limit, then continue; send; move all; pass 1s; move all; move the last; exit; move all; resume",
		"send; send; work, crash after the write; start; move all; limit; pass 1s; barrier; move all; crash; start; move all",
		"send; work; limit, then continue; flush a line; flush a line; flush a line; move all; pass 1s; move all",
	} {
		runNamed(t, names)
	}
}
