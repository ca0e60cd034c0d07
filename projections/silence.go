package projections

import (
	"iter"
	"slices"
	"time"

	"github.com/ccbus/ccbus/events"
)

// silence is a wait for a client to do something that its files would show. If the client runs for the whole period
// and they show nothing, the wait ends in an event.
type silence struct {
	from   events.Time
	period time.Duration
	then   events.Event
}

// silences yields a session's present silences. There is none while its files cannot be read.
func (st *State) silences(s *session) iter.Seq[silence] {
	return func(yield func(silence) bool) {
		if s.Unread != nil {
			return
		}
		if s.ContinueBy != 0 && !yield(silence{s.ContinueBy.Add(-continueWithin), continueWithin, events.ContinueOff{At: s.ContinueBy}}) {
			return
		}
		for _, m := range s.Pending {
			if q, is := s.silenceAbout(m); is && !yield(q) {
				return
			}
		}
		for _, x := range st.Expected[s.id] {
			if q, is := s.neverShown(x.Sent.ID, x.LoggedAt, false); is && !yield(q) {
				return
			}
		}
	}
}

// planSilences plans the end of each silence through which the session's process has run.
func (a *agenda) planSilences(s *session) {
	for q := range a.silences(s) {
		if end := q.from.Add(q.period); a.reached(end) && s.ranThrough(q) {
			a.logAt(end, s.id, q.then)
		}
	}
}

// silenceAbout returns the silence that would end a pending message which the client has, if there is one.
func (s *session) silenceAbout(m *message) (q silence, is bool) {
	switch {
	case s.doubts(m):
		return silence{max(m.Since, s.ChangedAt), slowShowWithin, events.Nacked{ID: m.ID, Reason: events.ReasonUnconfirmed, Detail: unrecordedCause}}, true
	case s.holdInDoubt(m):
		return s.holdEnd(m)
	case m.movedButUntaken() && (s.free() || s.Presence.Liveness == events.Ended):
		return silence{max(m.Since, s.ChangedAt), slowShowWithin, events.Nacked{
			ID: m.ID, Reason: events.ReasonUnconfirmed, Detail: "it followed its session to this one, whose files never showed it",
		}}, true
	case m.Bus != nil && m.inClient() && !m.shown():
		return s.neverShown(m.ID, m.Since, m.Woke)
	}
	return q, false
}

// neverShown returns the silence about a message that the client has had since a time. There
// is one only if the session is in a state in which its files would show the message.
func (s *session) neverShown(id events.MessageID, since events.Time, woke bool) (q silence, is bool) {
	inbox := &s.Presence.Inbox
	period := showWithin
	if woke || inbox.Gate == events.GateHold {
		period = slowShowWithin
	}
	e := events.NeverShown{ID: id, Reason: events.ReasonDropped, Detail: "the session stayed idle and never showed the message"}
	switch {
	case s.Presence.QueueUnread:
		return q, false
	case s.hasNoProcess():
		e.Reason, e.Detail = events.ReasonSessionExited, "the session ended and never showed the message"
	case !s.free() || inbox.Obstacle != "" || s.mayHoldUnseen():
		return q, false
	case inbox.Gate == events.GateRefuse:
		e.Reason, e.Detail = events.ReasonRefused, inbox.GateFix
	}
	if e.Reason != events.ReasonRefused && s.mayHaveRunUnseen(since) {
		e.Reason, e.Detail = events.ReasonUnconfirmed, unrecordedCause
	}
	return silence{max(since, s.ChangedAt), period, e}, true
}

// expectsPeerMessage reports whether a peer message that only its sender's files show may lie in the socket of the session's process.
func (st *State) expectsPeerMessage(s *session) bool {
	return s.takesPings() && slices.ContainsFunc(st.Expected[s.id], func(x expectedPeerMessage) bool { return x.Sent.At >= s.Presence.Started })
}
