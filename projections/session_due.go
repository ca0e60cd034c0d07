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
		a.start(s.id, Reread{s.id, s.Seq}, events.Rescanned{Lost: s.Missing, Pruned: a.PrunedBefore})
		return
	}
	a.planSilences(s)
	for _, m := range s.Pending {
		a.planWakeEnd(s, m)
		a.planRetraction(s, m)
		a.planRefusal(s, m)
		a.planExpiry(s, m)
		a.planTakeBack(s, m)
	}
	a.planDelivery(s)
	for _, m := range s.noticesDue {
		a.planNotice(s, m)
	}
	if !s.IsDrained && s.atRest() && !a.expectsPeerMessage(s) {
		a.logAt(s.ChangedAt.Add(QuietPeriod), s.id, events.Quiet{})
	}
	a.followClock(s)
}

// Reread is the effect that reads a session's files from their start, after its log has lost frames or its names have lapsed.
type Reread struct {
	Session events.SessionID
	seq     uint64
}

// Terms implements [Effect]. A reading that is cut short goes on in the background.
func (e Reread) Terms() events.EffectStarted {
	return terms(SessionEntity(e.Session).Key(), events.LookFirst, 10*time.Minute, "reread %s after frame %d", e.Session, e.seq)
}

// planExpiry plans the end of a bus message's time to live, which acts only if the bus has the message or can take it back.
func (a *agenda) planExpiry(s *session, m *message) {
	switch {
	case m.Bus == nil || m.Bus.ExpiresAt == 0:
	case s.mayHaveTaken(m):
	case m.inBus():
		if a.takeIfDue(m.Bus.ExpiresAt) {
			a.skipsReading = s.Unread != nil
			a.log(s.id, expiry(m))
		}
	case s.retractable(m):
		if a.takeIfDue(max(m.Bus.ExpiresAt, m.RetractAfter)) {
			a.log(s.id, events.RetractionRequested{Then: expiry(m)})
		}
	}
}

func expiry(m *message) events.Nacked {
	return events.Nacked{ID: m.ID, Reason: bus.ReasonExpired, Detail: "its time to live ran out: " + cmp.Or(m.Explanation.Detail, "no turn took it")}
}
