package projections

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Before messages move, those in a client's queue are taken back into the bus, one at a time and the last first. They
// are still their session's then. So whenever the move fails or is cut short, they are delivered to it again, in order.
// A wake takes messages back in the same way.

// pauseLimit ends the pause of a move whose request has been lost. It outlasts a retraction.
const pauseLimit = 2 * clientLimit

// askBack asks for the last of the messages that a client has, unless it was asked for already and has stayed.
func (d *decision) askBack(list []*message, asked events.MessageID) error {
	var last *message
	for _, m := range list {
		if m.inClient() {
			last = m
		}
	}
	if last.ID == asked {
		return conflict("nothing was moved: %s did not give message %s back from its queue (%s); press Esc there, or exit it, and try again",
			label(d.Sessions[last.session].view), last.ID, last.NotRetracted)
	}
	for _, id := range sourcesOf(list) {
		d.log(id, events.DeliveriesPaused{Until: d.now.Add(pauseLimit)})
	}
	d.log(last.session, events.RetractionRequested{Then: events.Nacked{ID: last.ID, Reason: events.ReasonMoved}})
	return nil
}

// AskedBack returns the message that the frames of a [Move] ask back, or "" if the move is over.
func AskedBack(frames []events.Frame) events.MessageID {
	for _, frame := range frames {
		if e, asks := frame.Events[0].(events.RetractionRequested); asks {
			return e.Then.ID
		}
	}
	return ""
}

// IsAskedBack reports whether a client has yet to say if it gives a message back.
func (st *State) IsAskedBack(id events.MessageID) bool {
	m := st.busMessages[id]
	return m != nil && m.isAskedBack()
}

func (m *message) isAskedBack() bool {
	return m.Retraction != nil && m.Retraction.Reason == events.ReasonMoved
}

// afterRetraction returns the event for a message that has been taken out of its client's queue.
func afterRetraction(then events.Nacked) events.Event {
	if then.Reason == events.ReasonMoved {
		return events.TakenBack{ID: then.ID}
	}
	return then
}

func (m *message) retractionRequested(then events.Nacked) {
	if m.Retraction = &then; m.isAskedBack() {
		m.AskedBackAttempt = m.Attempts
	}
}

// leftForMove reports whether a message's deletion from its client's queue is that which a move has asked for. The client's
// files show it like a person's, and are all that tells of it if the daemon crashes or the client answers too late.
func (m *message) leftForMove(e events.MessageLost) bool {
	return e.Reason == events.ReasonCancelled && m.AskedBackAttempt != 0 && m.AskedBackAttempt == m.Attempts
}

func (f *fold) takenBack(m *message) {
	if m.isAskedBack() {
		m.Retraction = nil
	}
	if slices.Contains([]bus.ReceiptState{bus.Queued, bus.Held}, m.State) {
		m.FailedAttempt, m.Since, m.Woke, m.Cause, m.NotRetracted = m.Attempts, 0, false, "", ""
		f.move(m, bus.Stored, "", f.now)
	}
}

// GiveUpMove lets the messages of a move that has failed be delivered where they are.
type GiveUpMove struct{ Move }

func (c GiveUpMove) decide(d *decision) error {
	for _, id := range sourcesOf(c.messages(d.State)) {
		if d.Sessions[id].PausedUntil != 0 {
			d.log(id, events.DeliveriesPaused{})
		}
	}
	return nil
}
