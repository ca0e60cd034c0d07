package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// cause is something in the state that calls for an alert. Its id comes from what the session's files
// say, so it is the same after a restart, a rebuild or another reading of those files.
type cause struct {
	events.AlertCause
	// live means that the cause holds up a session now. Then it is news, however long ago it began.
	live bool
	// paused means that the cause does not hold now, and is the same cause if it comes back.
	paused bool
}

func alertID(parts ...any) events.AlertID {
	return events.AlertID(events.DeriveID("alert", fmt.Sprintln(parts...)))
}

// attentionCause is a cause that is told from the others of its sort by a key.
func (s *session) attentionCause(attention bus.Attention, since events.Time, key any, live bool) cause {
	return cause{live: live, AlertCause: events.AlertCause{
		ID: alertID(s.id, attention, key), Kind: events.AlertAttention, Session: s.id, Attention: string(attention), Since: since,
	}}
}

// sessionCauses returns the causes that are not about one message.
func (st *State) sessionCauses(s *session, now events.Time) (list []cause) {
	inUse := s.Presence.Liveness == events.Alive || len(s.Pending) > 0
	wait, holdsMail := s.Presence.Wait, slices.ContainsFunc(s.Pending, func(m *message) bool { return m.State == bus.Held })
	if s.executionState() == bus.Waiting && (wait.Kind != events.WaitHeldMessage || !holdsMail) {
		since := cmp.Or(wait.Since, s.ActiveAt)
		c := s.attentionCause(bus.AttentionWaiting, since, since, true)
		c.Wait, c.Tool = wait.Kind, wait.Tool
		list = append(list, c)
	}
	if s.Last.Incurable && (!s.hasNoProcess() || len(s.Pending) > 0) {
		// The turns that fail until one completes are one cause.
		c := s.attentionCause(bus.AttentionBlocked, s.Last.At, s.CompletedAt, inUse)
		c.paused = s.turnOpen()
		list = append(list, c)
	}
	if stall := s.stalled(); stall.cause != "" {
		// A stall is timed anew when the files are read again, so it goes by what they last showed.
		key := fmt.Sprint(max(s.ActiveAt, s.Stall.Growth.At))
		if stall.cause == events.StallMail {
			key += string(firstOf(s.Pending, s.strands).ID)
		}
		c := s.attentionCause(bus.AttentionStalled, stall.since, key, true)
		c.Stall = stall.cause
		list = append(list, c)
	}
	if c, limited := st.limitCause(s, now); limited {
		list = append(list, cause{AlertCause: c, live: inUse})
	}
	return list
}

// limitCause has the same id for all the sessions of an account that wait for the same reset.
func (st *State) limitCause(s *session, now events.Time) (c events.AlertCause, limited bool) {
	if s.Limit.At == 0 {
		return c, false
	}
	c = events.AlertCause{Kind: events.AlertLimit, Session: s.id, Since: s.Limit.At, ResetsAt: s.Limit.ResetsAt}
	a := st.account(s.account())
	if a == nil {
		c.ID = alertID(s.id, c.Kind, cmp.Or(c.ResetsAt, s.CompletedAt))
		return c, c.ResetsAt == 0 || c.ResetsAt > now
	}
	o, limited := a.Limits.current(now)
	c.ID, c.ResetsAt = alertID(a.Client, a.Dir, c.Kind, cmp.Or(o.until, o.since)), o.until
	return c, limited && s.Limit.At >= o.since
}

// messageCause returns the cause that one of a session's messages is, if it is one.
func (st *State) messageCause(s *session, m *message) (c cause, found bool) {
	switch {
	case m == nil:
		return c, false
	case m.State == bus.Held:
		c = s.attentionCause(bus.AttentionHeld, m.changedAt(), m.ID, true)
	case m.callsForAnswer():
		c = s.attentionCause(bus.AttentionQuestion, m.changedAt(), m.ID, st.Sessions[st.Successor(s.id)].Presence.Liveness == events.Alive)
	case m.unanswered():
		c = s.attentionCause(bus.AttentionUnanswered, m.changedAt(), m.ID, false)
	default:
		return c, false
	}
	c.Message, c.Reason = m.ID, m.Reason
	return c, true
}

func (st *State) causes(s *session, now events.Time) []cause {
	list, messages := st.sessionCauses(s, now), s.Pending
	if s.unanswered > 0 || slices.ContainsFunc(st.questions, func(q question) bool { return q.asked.session == s.id }) {
		messages = slices.Concat(s.Settled, s.Pending)
	}
	for _, m := range messages {
		if c, found := st.messageCause(s, m); found {
			list = append(list, c)
		}
	}
	for i, c := range list {
		list[i].paused = c.paused || st.leftToTask(s, c.AlertCause)
	}
	return list
}

// findCause returns an alert's cause as it now is, if the state still has it.
func (st *State) findCause(of events.AlertCause, now events.Time) (cause, bool) {
	if t := st.tasksByID[of.Task]; t != nil {
		c, found := t.cause()
		return c, found && c.ID == of.ID
	}
	s := st.Sessions[of.Session]
	if s == nil {
		return cause{}, false
	}
	if of.Message != "" {
		c, found := st.messageCause(s, s.byID[of.Message])
		return c, found && c.ID == of.ID
	}
	for _, c := range st.sessionCauses(s, now) {
		if c.ID == of.ID {
			return c, true
		}
	}
	return cause{}, false
}

// mayRecur reports whether a cause could give a second alert if its first were forgotten.
func (st *State) mayRecur(of events.AlertCause, now events.Time) bool {
	_, found := st.findCause(of, now)
	return found
}

// hasPassed reports whether a cause is known to be over. Of a session that cannot be read, only what a request has ended is.
func (st *State) hasPassed(of events.AlertCause, now events.Time) bool {
	s := st.Sessions[of.Session]
	if of.Kind == events.AlertTest || s != nil && s.Unread != nil && (bus.Attention(of.Attention) == bus.AttentionWaiting || of.Stall == events.StallTurn) {
		return false
	}
	c, found := st.findCause(of, now)
	return !found || c.paused || s != nil && st.leftToTask(s, of)
}

// isNews reports whether a cause is news to a target: it is live, or it began while the target
// took its kind and ccbus watched the session, and was not found by reading the files again.
func (st *State) isNews(s *session, c cause, t *alertTarget) bool {
	from := max(t.Since[c.Kind], st.Alerts.watchedSince(s.account()), s.NewsFrom, st.PrunedBefore)
	return c.live || c.Since >= from && !s.Rescan.covers(c.Since)
}

// untold returns the targets that have yet to hear of a cause which is news to them.
func (st *State) untold(c cause, isNews func(*alertTarget) bool) (to []events.TargetID) {
	for _, t := range st.Alerts.Targets {
		d := st.Alerts.ByID[c.ID].to(t.ID)
		if told := d != nil && (d.pending() || d.State == bus.AlertArrived); !told && !c.paused && t.takes(c.Kind) && isNews(t) {
			to = append(to, t.ID)
		}
	}
	return to
}

// entityOf returns the entity that raises a cause's alert.
func entityOf(c events.AlertCause) Entity {
	if c.Task != "" {
		return taskCauseEntity(c.Task)
	}
	return causeEntity(c.Session)
}

// causeEntity raises the alerts for one session.
type causeEntity events.SessionID

func (id causeEntity) Key() events.EffectKey     { return events.EffectKey("alerts of " + id) }
func (id causeEntity) Session() events.SessionID { return events.SessionID(id) }

func (id causeEntity) plan(a *agenda) {
	s := a.Sessions[id.Session()]
	if s == nil || len(a.Alerts.Targets) == 0 {
		return
	}
	var raised []events.Event
	for _, c := range a.causes(s, a.now) {
		if to := a.untold(c, func(t *alertTarget) bool { return a.isNews(s, c, t) }); len(to) > 0 && len(raised) < maxAlerts {
			raised = append(raised, events.AlertRaised{Cause: c.AlertCause, To: to})
		}
	}
	if len(raised) > 0 && a.takeIfDue(a.now) {
		a.skipsReading = s.Unread != nil
		a.log(events.BusSession, raised...)
	}
}
