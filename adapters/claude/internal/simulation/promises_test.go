package simulation

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// checkChanges holds each new view against the truth.
func (w *world) checkChanges(before bus.Session, changes projections.Changes) {
	c := w.client
	for _, r := range changes.Receipts {
		if was, settled := w.final[r.MessageID]; settled && was != r.State {
			w.failf("%s was %s, and is %s", r.Preview, was, r.State)
		}
		if r.Source != events.FromBus || !r.State.Final() || r.SessionID != session {
			continue
		}
		w.final[r.MessageID] = r.State
		if r.State == bus.Acked && !slices.Contains(c.replies[r.MessageID], string(r.Reply)) {
			w.failf("false ack of %s with %q; its turns completed with %q", r.Preview, r.Reply, c.replies[r.MessageID])
		}
		if r.State == bus.Nacked && !w.mayBeNacked(r) {
			w.failf("%s is nacked %s (%s), but suffered %v", r.Preview, r.Reason, r.Detail, c.suffered[r.MessageID])
		}
	}
	for _, s := range changes.Sessions {
		switch {
		case s.SessionID != session:
		case s.QueueGeneration < before.QueueGeneration || s.DrainedGeneration < before.DrainedGeneration:
			w.failf("a generation fell: %+v", s)
		case s.ExecutionState == bus.Gone && before.ExecutionState != bus.Gone && c.alive:
			w.failf("a live session is gone")
		case s.IsDrained && !before.IsDrained && s.ExecutionState != bus.Gone && (c.turn != nil || len(c.queue) > 0):
			w.failf("a session with work is drained")
		}
	}
}

// mayBeNacked reports whether a nack gives a reason that is true.
func (w *world) mayBeNacked(r bus.Receipt) bool {
	switch {
	case w.client.onDisk[r.MessageID]:
		// With --no-retry a limit is final, even though the client then goes on by itself.
		return r.Reason == events.ReasonUsageLimited
	case r.Reason == events.ReasonCancelled || r.Reason == events.ReasonExpired || r.Reason == events.ReasonMoved:
		return !w.clientHolds(r.MessageID)
	case r.Reason == events.ReasonSessionExited || r.Reason == events.ReasonDropped && slices.Contains(w.client.suffered[r.MessageID], events.ReasonSessionExited):
		// A kill takes with it the records of how the turn really ended, or that there was one.
		return !w.clientHolds(r.MessageID) && len(w.client.suffered[r.MessageID])+len(w.client.replies[r.MessageID]) > 0
	}
	return slices.Contains(w.client.suffered[r.MessageID], r.Reason)
}

// checkDelivery refuses a message that would run twice, or out of order.
func (w *world) checkDelivery(delivery events.Delivery) {
	switch c := w.client; {
	case c.onDisk[delivery.ID]:
		w.failf("%s is sent again, though its transcript shows that it was done", delivery.Body)
	case w.clientHolds(delivery.ID):
		w.failf("%s is sent again, though the client has it", delivery.Body)
	}
	for _, earlier := range w.accepted {
		if earlier.ID == delivery.ID || delivery.Steer {
			return
		}
		if _, settled := w.final[earlier.ID]; !settled {
			w.failf("%s overtakes %s", delivery.Body, earlier.Body)
		}
	}
}

// checkBarrier refuses a barrier that passes while anything is left to do.
func (w *world) checkBarrier(frame events.Frame) {
	if !slices.ContainsFunc(frame.Events, func(e events.Event) bool { return events.KindOf(e) == "barrier_passed" }) {
		return
	}
	if c := w.client; c.turn != nil || len(c.queue) > 0 || len(w.final) < len(w.accepted) {
		w.failf("the barrier passes with a turn of %v, a queue of %v, and %d of %d messages final", c.turn, c.queue, len(w.final), len(w.accepted))
	}
}

// checkNothingIsLost lets all be well for long enough, and requires that every message has settled.
func (w *world) checkNothingIsLost() {
	for _, f := range w.faults {
		f.mend(w)
	}
	w.daemon.start()
	if !w.client.alive {
		w.client.resume()
	}
	for range 40 + 4*len(w.accepted) {
		for c := w.client; c.turn != nil; c.finish() {
			c.answer()
		}
		w.pass(longWait)
		if view, _ := w.daemon.state.Session(session); view.IsDrained && len(w.final) == len(w.accepted) {
			w.checkUnanswered()
			w.daemon.crash()
			return
		}
	}
	w.failf("not all has settled: %s", views(w.daemon.state))
}

// checkUnanswered requires that a nacked message is unanswered, unless a person chose that or the client has finished it.
func (w *world) checkUnanswered() {
	for _, m := range w.accepted {
		r, _ := w.daemon.state.Receipt(m.ID)
		chosen := r.Reason == events.ReasonCancelled || r.Reason == events.ReasonInterrupted || r.Reason == events.ReasonMoved
		switch {
		case r.IsUnanswered && w.client.onDisk[m.ID]:
			w.failf("%s is unanswered, though the client has finished it", m.Body)
		case r.State == bus.Nacked && !chosen && !r.IsUnanswered && len(w.client.replies[m.ID]) == 0:
			w.failf("%s is nacked (%s) and was never finished, but is not unanswered", m.Body, r.Reason)
		}
	}
}
