package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Work is one thing that is due for a session. The courier reads the session's
// files once more, asks again, logs Events, and only then does the rest.
type Work struct {
	Events []events.Event
	// Letter is handed to the live process, or with Wake to one that is started for it.
	Letter *events.Delivery
	Wake   bool
	// Retract is mail past its TTL, to be taken out of the client's queue. Then is logged if that succeeds.
	Retract events.MessageID
	Then    events.Event
	// FollowUp is a settled message whose sender is to be told. See [State.FollowUp].
	FollowUp events.MessageID
}

// clockSlack is how far the clock may step back before timers are set anew.
const clockSlack = 5 * time.Second

// Due returns the work that is due for a session at now. Without any, next is
// when there will be, or zero if that takes a change.
func (st *State) Due(id events.SessionID, now events.Time) (work *Work, next events.Time) {
	s := st.Sessions[id]
	if s == nil {
		return nil, 0
	}
	a := agenda{now: now}
	if s.Unrepaired {
		a.log(now, events.Rescanned{Lost: s.Missing})
		return a.work, 0
	}
	if s.ContinueBy != 0 {
		a.log(s.ContinueBy, events.ContinueOff{At: s.ContinueBy})
	}
	st.planPending(s, &a)
	st.planExpected(s, &a)
	if m, at, wake := st.nextDelivery(s); m != nil && a.due(at) {
		letter := events.Delivery{BusMessage: *m.Bus, To: id, Attempt: m.Attempts + 1}
		a.work = &Work{Events: []events.Event{events.DeliveryStarted{ID: m.ID, Attempt: letter.Attempt, Woke: wake}}, Letter: &letter, Wake: wake}
	}
	for _, m := range s.noticesDue {
		if a.due(m.LoggedAt.Add(noticeGrace)) {
			a.work = &Work{FollowUp: m.ID}
		}
	}
	if !s.Quiet && s.atRest() {
		a.log(s.ChangedAt.Add(QuietPeriod), events.Quiet{})
	}
	if a.next != 0 && s.LoggedAt.Sub(now) > clockSlack {
		a.log(now, events.ClockSetBack{})
	}
	if a.work != nil {
		return a.work, 0
	}
	return nil, a.next
}

// agenda keeps the first work that is due, and the earliest time of all that is not.
type agenda struct {
	now  events.Time
	work *Work
	next events.Time
}

// due reports whether work that falls due at the given time is the one to do.
func (a *agenda) due(at events.Time) bool {
	if at > a.now {
		a.next = a.next.Sooner(at)
	}
	return at <= a.now && a.work == nil
}

func (a *agenda) log(at events.Time, e events.Event) {
	if a.due(at) {
		a.work = &Work{Events: []events.Event{e}}
	}
}

// planPending plans the ends of mail that is too old, or that the client has not shown.
func (st *State) planPending(s *session, a *agenda) {
	for _, m := range s.Pending {
		switch {
		case s.holdInDoubt(m):
			s.planHoldEnd(a, m)
		case m.movedButUntaken() && (s.free() || s.Presence.Liveness == events.Ended):
			a.log(max(m.Since, s.ChangedAt).Add(slowShowWithin), events.Nacked{
				ID: m.ID, Reason: events.ReasonUnconfirmed, Detail: "it followed its session to this one, whose files never showed it",
			})
		case m.Bus == nil:
		case m.inBus():
			if m.Bus.ExpiresAt != 0 && a.due(m.Bus.ExpiresAt) {
				a.work = &Work{Events: []events.Event{expiry(m)}}
			}
		case s.retractable(m):
			if m.Bus.ExpiresAt != 0 && a.due(m.Bus.ExpiresAt) {
				a.work = &Work{Retract: m.ID, Then: expiry(m)}
			}
		case m.inClient() && !m.shown():
			s.planNeverShown(a, m.ID, m.Since, m.Woke)
		}
	}
}

func expiry(m *message) events.Event {
	return events.Nacked{ID: m.ID, Reason: events.ReasonExpired, Detail: "its time to live ran out: " + cmp.Or(m.Explanation.Detail, "no turn took it")}
}

func (s *session) retractable(m *message) bool {
	return m.Bus != nil && s.Presence.Inbox.Retractable && (m.State == bus.Queued || m.State == bus.Held)
}

func (st *State) planExpected(s *session, a *agenda) {
	for _, x := range st.Expected[s.id] {
		s.planNeverShown(a, x.Sent.ID, x.LoggedAt, false)
	}
}

// planNeverShown gives up on an input only where the session would have shown it.
func (s *session) planNeverShown(a *agenda, id events.MessageID, since events.Time, woke bool) {
	inbox := &s.Presence.Inbox
	wait := showWithin
	if woke || inbox.Gate == events.GateHold {
		wait = slowShowWithin
	}
	e := events.NeverShown{ID: id, Reason: events.ReasonDropped, Detail: "the session stayed idle and never showed the message"}
	switch {
	case s.processless():
		e.Reason, e.Detail = events.ReasonSessionExited, "the session ended and never showed the message"
	case !s.free() || inbox.Obstacle != "" || s.mayHoldUnseen():
		return
	case inbox.Gate == events.GateRefuse:
		e.Reason, e.Detail = events.ReasonRefused, inbox.GateFix
	}
	if e.Reason != events.ReasonRefused && s.mayHaveRunUnseen(since) {
		e.Reason, e.Detail = events.ReasonUnconfirmed, unrecordedCause
	}
	a.log(max(since, s.ChangedAt).Add(wait), e)
}

// wakes reports whether mail asks for the session to be resumed, and it can be.
func (s *session) wakes() bool {
	return s.Presence.Liveness == events.Ended && !s.Presence.Unresumable &&
		slices.ContainsFunc(s.Pending, func(m *message) bool { return m.Bus != nil && m.Bus.Wake && (m.inBus() || m.Woke) })
}

// nextDelivery returns the mail that goes next if nothing changes, and from when.
func (st *State) nextDelivery(s *session) (m *message, at events.Time, wake bool) {
	p := &s.Presence
	wake = s.wakes()
	if !wake && (p.Liveness != events.Alive || p.Inbox.Obstacle != "") || s.limited() && s.ContinueBy != 0 || s.awaitsRestart() {
		return nil, 0, false
	}

	var first, steer *message
	var out bool
	for _, m := range s.Pending {
		switch {
		case m.Bus == nil || m.AwaitsOwnAck || s.awaitsUnseal(m):
		case m.inBus():
			first = cmp.Or(first, m)
			if m.Bus.Steer {
				steer = cmp.Or(steer, m)
			}
		case m.State == bus.Queued || m.State == bus.Processing:
			out = true
		case s.holdInDoubt(m):
			at = s.doubtEndsAt()
		default:
			// Nothing may overtake mail that is held, unaccounted for or about to be continued.
			return nil, 0, false
		}
	}
	switch {
	case first == nil:
		return nil, 0, false
	case steer != nil && !wake && (s.free() || s.turnOpen() || p.Activity == events.Busy):
		m = steer
	case wake || p.Inbox.Eager || s.free() && !out:
		m = first
	default:
		return nil, 0, false
	}

	at = max(at, m.NotBefore)
	if s.limited() {
		at = max(at, s.Limit.Until, st.ProbedAt.Add(stagger))
	}
	if !wake && p.Inbox.Burst > 0 {
		at = max(at, s.PacedTo-events.Time(p.Inbox.Burst-1)*p.Inbox.Refill)
	}
	return m, at, wake
}
