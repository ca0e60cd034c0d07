package projections

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A client that drops held mail tells only a daemon that is listening then, and its settings as
// ccbus reads them may not be all that it goes by. So when they no longer explain a hold, the
// mail is neither given up nor sent again. The next mail goes, and shows whether the hold is over.

// holdInDoubt reports whether an input is held by a session that is free and seems to hold nothing.
func (s *session) holdInDoubt(m *message) bool {
	return m.State == bus.Held && s.Presence.Inbox.Gate != events.GateHold && s.free() && !s.retractable(m)
}

// doubtEndsAt is when a client that was going to release its held mail has done so.
func (s *session) doubtEndsAt() events.Time { return s.ChangedAt.Add(slowShowWithin) }

// planHoldEnd plans the end of a hold in doubt, if there is evidence of it.
func (s *session) planHoldEnd(a *agenda, m *message) {
	e := events.Nacked{ID: m.ID, Reason: events.ReasonExpired, Detail: "its hold has ended without letting it in"}
	if inbox := &s.Presence.Inbox; inbox.Gate == events.GateRefuse {
		e.Reason, e.Detail = events.ReasonRefused, inbox.GateFix
	}
	switch {
	case m.Bus == nil && m.Addressed != "":
		// A peer's message that has crossed a /clear: no record or socket will tell of its end.
		a.logAt(s.doubtEndsAt(), s.id, e)
	case m.Bus != nil && slices.ContainsFunc(s.Settled, m.overtakenBy):
		a.logAt(s.ChangedAt.Add(showWithin), s.id, e)
	}
}

// overtakenBy reports whether the client has let in or refused other mail since it held m.
func (m *message) overtakenBy(other *message) bool {
	if other.Bus == nil || other.Seen == 0 {
		return false
	}
	return slices.ContainsFunc(other.History, func(each step) bool {
		return each.At > m.changedAt() && (each.State == bus.Queued || each.Reason == events.ReasonRefused)
	})
}

// mayHoldUnseen reports whether mail that the session has not shown may be held. A
// headless run records no hold, so that one is lost with a daemon that crashes.
func (s *session) mayHoldUnseen() bool {
	return s.Presence.Inbox.Eager && s.Presence.Inbox.Gate == events.GateHold
}
