package projections

import (
	"cmp"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// SessionEntity takes the steps of one session and of its messages.
type SessionEntity events.SessionID

// Key implements [Entity].
func (id SessionEntity) Key() events.EffectKey { return events.EffectKey("session " + id) }

// Session implements [Entity].
func (id SessionEntity) Session() events.SessionID { return events.SessionID(id) }

func (id SessionEntity) plan(a *agenda) {
	s := a.Sessions[id.Session()]
	if s == nil {
		return
	}
	if s.Unrepaired && a.takeIfDue(a.now) {
		a.start(s.id, Reread{s.id, s.Seq}, events.Rescanned{Lost: s.Missing})
		return
	}
	if s.ContinueBy != 0 {
		a.logAt(s.ContinueBy, s.id, events.ContinueOff{At: s.ContinueBy})
	}
	for _, m := range s.Pending {
		a.planWakeEnd(s, m)
		a.planRetraction(s, m)
		a.planGivingUp(s, m)
	}
	for _, x := range a.Expected[s.id] {
		a.planNeverShown(s, x.Sent.ID, x.LoggedAt, false)
	}
	a.planDelivery(s)
	for _, m := range s.noticesDue {
		a.planNotice(s, m)
	}
	if !s.IsDrained && s.atRest() {
		a.logAt(s.ChangedAt.Add(QuietPeriod), s.id, events.Quiet{})
	}
	a.followClock(s)
}

// Reread is the effect that reads a session's files from their start, after its log has lost frames.
type Reread struct {
	Session events.SessionID
	seq     uint64
}

// Terms implements [Effect]. A reading that is cut short goes on in the background.
func (e Reread) Terms() events.EffectStarted {
	return terms(SessionEntity(e.Session).Key(), events.LookFirst, 10*time.Minute, "reread %s after frame %d", e.Session, e.seq)
}

// planGivingUp plans the end of a pending message that is too old, or that the client has not shown.
func (a *agenda) planGivingUp(s *session, m *message) {
	switch {
	case s.holdInDoubt(m):
		s.planHoldEnd(a, m)
	case m.movedButUntaken() && (s.free() || s.Presence.Liveness == events.Ended):
		a.logAt(max(m.Since, s.ChangedAt).Add(slowShowWithin), s.id, events.Nacked{
			ID: m.ID, Reason: events.ReasonUnconfirmed, Detail: "it followed its session to this one, whose files never showed it",
		})
	case m.Bus == nil:
	case m.inBus():
		if m.Bus.ExpiresAt != 0 && a.takeIfDue(m.Bus.ExpiresAt) {
			a.log(s.id, expiry(m))
		}
	case s.retractable(m):
		if m.Bus.ExpiresAt != 0 && a.takeIfDue(max(m.Bus.ExpiresAt, m.RetractAfter)) {
			a.log(s.id, events.RetractionRequested{Then: expiry(m)})
		}
	case m.inClient() && !m.shown():
		a.planNeverShown(s, m.ID, m.Since, m.Woke)
	}
}

func expiry(m *message) events.Nacked {
	return events.Nacked{ID: m.ID, Reason: bus.ReasonExpired, Detail: "its time to live ran out: " + cmp.Or(m.Explanation.Detail, "no turn took it")}
}

// planNeverShown gives up on a message that the client has had since a time, but only
// if the session is in a state in which its files would have shown the message.
func (a *agenda) planNeverShown(s *session, id events.MessageID, since events.Time, woke bool) {
	inbox := &s.Presence.Inbox
	wait := showWithin
	if woke || inbox.Gate == events.GateHold {
		wait = slowShowWithin
	}
	e := events.NeverShown{ID: id, Reason: events.ReasonDropped, Detail: "the session stayed idle and never showed the message"}
	switch {
	case s.hasNoProcess():
		e.Reason, e.Detail = events.ReasonSessionExited, "the session ended and never showed the message"
	case !s.free() || inbox.Obstacle != "" || s.mayHoldUnseen():
		return
	case inbox.Gate == events.GateRefuse:
		e.Reason, e.Detail = events.ReasonRefused, inbox.GateFix
	}
	if e.Reason != events.ReasonRefused && s.mayHaveRunUnseen(since) {
		e.Reason, e.Detail = events.ReasonUnconfirmed, unrecordedCause
	}
	a.logAt(max(since, s.ChangedAt).Add(wait), s.id, e)
}
