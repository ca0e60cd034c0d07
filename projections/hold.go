package projections

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A client that drops a held message tells only a daemon that is listening at that moment, and may go by settings
// that ccbus cannot read. So when the known settings no longer explain a hold, the held message is neither given up
// nor sent again. The next message is delivered, and what the client does with it shows whether the hold is over.

// holdInDoubt reports whether m is held by a session that is free, and whose settings no longer hold messages.
func (s *session) holdInDoubt(m *message) bool {
	return m.State == bus.Held && s.Presence.Inbox.Gate != events.GateHold && s.free() && !s.retractable(m)
}

// doubtEndsAt is the time by which a client that is going to release its held messages has done so.
func (s *session) doubtEndsAt() events.Time { return s.ChangedAt.Add(slowShowWithin) }

// holdEnd returns the silence that ends a message whose hold is in doubt, if there is evidence that the hold has ended.
func (s *session) holdEnd(m *message) (q silence, is bool) {
	e := events.Nacked{ID: m.ID, Reason: events.ReasonExpired, Detail: "its hold has ended without letting it in"}
	if inbox := &s.Presence.Inbox; inbox.Gate == events.GateRefuse {
		e.Reason, e.Detail = events.ReasonRefused, inbox.GateFix
	}
	switch {
	case m.Bus == nil && m.AddressedTo != "":
		// This peer message has moved across a /clear, so no record or socket will report the end of its hold.
		return silence{s.ChangedAt, slowShowWithin, e}, true
	case m.Bus != nil && slices.ContainsFunc(s.Settled, m.overtakenBy):
		return silence{s.ChangedAt, showWithin, e}, true
	}
	return q, false
}

// overtakenBy reports whether the client has queued or refused the bus message other since it held m.
func (m *message) overtakenBy(other *message) bool {
	if other.Bus == nil || other.ShownAttempt == 0 {
		return false
	}
	return slices.ContainsFunc(other.History, func(each step) bool {
		return each.At > m.changedAt() && (each.State == bus.Queued || each.Reason == events.ReasonRefused)
	})
}

// mayHoldUnseen reports whether the client may be holding a message that its files do not show. A
// headless run reports a hold only to the running daemon, so a crash of the daemon loses the report.
func (s *session) mayHoldUnseen() bool {
	return s.Presence.Inbox.Eager && s.Presence.Inbox.Gate == events.GateHold
}
