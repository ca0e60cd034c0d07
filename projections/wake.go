package projections

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// wakePatience is how long a woken process is kept for a message that no turn has taken.
// It is as long as a client's own dialog holds a message.
const wakePatience = 5 * time.Minute

// Wake is the effect that resumes a gone session headlessly to take a bus message. It
// runs until a turn has the message or the process ends. Its result is [WakeEnded].
type Wake struct{ events.Delivery }

// Terms implements [Effect]. The key is not the session's, whose other steps go on meanwhile.
func (e Wake) Terms() events.EffectStarted {
	return terms(events.EffectKey("wake "+e.To), events.LookFirst, wakePatience+time.Minute, "wake for %s attempt %d", e.ID, e.Attempt)
}

func (e Wake) wanted(st *State) bool {
	m := st.busMessages[e.ID]
	return m != nil && m.Attempts == e.Attempt && m.keepsWokenProcess()
}

// keepsWokenProcess reports whether a process was woken for m, and no turn has taken m yet.
func (m *message) keepsWokenProcess() bool {
	return m.Woke && m.inClient() && m.State != bus.Processing && !m.WakeRanOut
}

// wakes reports whether a bus message asks for the session to be resumed, and the session can be.
func (s *session) wakes() bool {
	return s.Presence.Liveness == events.Ended && !s.Presence.Unresumable && !s.isMinded() &&
		slices.ContainsFunc(s.Pending, func(m *message) bool { return m.asksForWake() && (m.inBus() || m.Woke || s.leftInQueue(m)) })
}

// leftInQueue reports whether m lies in the stored queue of a session with no process, and may yet be given back.
func (s *session) leftInQueue(m *message) bool {
	return m.State == bus.Queued && s.retractable(m) && s.hasNoProcess() && m.NotRetracted == ""
}

// planTakeBack plans to take a message out of a stored queue before a wake, since a woken process is started with one
// message, and that must be the first.
func (a *agenda) planTakeBack(s *session, m *message) {
	if s.leftInQueue(m) && m.Retraction == nil && s.wakes() {
		a.logAt(a.now, s.id, events.RetractionRequested{Then: events.Nacked{ID: m.ID, Reason: events.ReasonMoved}})
	}
}

// waker returns the first waiting message that asks for a wake, or nil. An earlier message may be delivered before it.
func (s *session) waker() *message {
	return firstOf(s.Pending, func(m *message) bool { return m.inBus() && m.asksForWake() })
}

// planWakeEnd plans when a woken process is let go. Ending the process withdraws a held message, so it
// ends no later than the message's time to live.
func (a *agenda) planWakeEnd(s *session, m *message) {
	if m.keepsWokenProcess() {
		a.logAt(m.WokenAt.Add(wakePatience).Sooner(m.Bus.ExpiresAt), s.id, events.WakeRanOut{ID: m.ID})
	}
}

// heldToTheEnd reports whether a woken process has ended with m still held, after it
// was let go. Another wake would only hold m again.
func (m *message) heldToTheEnd(why failure) bool {
	return m.WakeRanOut && m.State == bus.Held && why.reason == events.ReasonSessionExited
}

// WakeEnded is the result of a [Wake].
type WakeEnded struct {
	Delivery events.Delivery
	// Failure is nil if the process ran and ended in good order.
	Failure error
	// Delivered is false if the client cannot have got the message.
	Delivered bool
	// LetGo is set if the effect was ended before the process was, and Stopping if a stop of the daemon did that.
	LetGo, Stopping bool
}

func (c WakeEnded) decide(d *decision) error {
	switch id := c.Delivery.ID; {
	case c.LetGo && c.Delivered:
	case c.Stopping:
		d.endAttempt(c.Delivery, events.DeliveryFailed{ID: id, Detail: "the daemon stopped while the session was being woken"})
	case c.Failure != nil:
		// Unlike a socket that is not there yet, a process that cannot start spends an attempt.
		d.endAttempt(c.Delivery, events.NeverShown{ID: id, Reason: events.ReasonError, Detail: "waking the session failed: " + c.Failure.Error()})
	default:
		d.endAttempt(c.Delivery, events.NeverShown{ID: id, Reason: events.ReasonSessionExited, Detail: "the session was woken, and ended without taking the message"})
	}
	return nil
}
