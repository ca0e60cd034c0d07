package projections

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file closes the ways by which a member without the grant could have a program started.

// mayStart reports whether a party is of this machine, or of one that has the grant.
func (st *State) mayStart(p events.Party) bool {
	return !p.Remote || Accepts(st.Settings.TasksFrom, p.Machine)
}

func (st *State) grantFix(p events.Party) string {
	return lacksGrant(st.machine, st.Settings.TasksFrom, p.Machine)
}

// objectionToWake says why another machine's message, which asks for a wake, is not taken. It is empty if it is.
func (st *State) objectionToWake(to events.SessionID, m events.BusMessage) string {
	if !st.mayStart(m.From) {
		return st.grantFix(m.From)
	}
	if err := st.checkWakeAgent(to, m.Agent); err != nil {
		return err.Error()
	}
	return ""
}

// withdrawWakes takes the wakes from the pending messages of the members that new settings leave without the grant.
func (d *decision) withdrawWakes(granted []bus.Machine) {
	if slices.Equal(granted, d.Settings.TasksFrom) {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(d.Sessions)) {
		var list []events.Event
		for _, m := range d.Sessions[id].Pending {
			if by := m.wakeAskedBy(); by != "" && !Accepts(granted, by) {
				list = append(list, events.WakeWithdrawn{ID: m.ID})
			}
		}
		if len(list) > 0 {
			d.log(id, list...)
		}
	}
}

// wakeAskedBy returns the other machine that has asked for a wake for m, or "".
func (m *message) wakeAskedBy() bus.Machine {
	switch {
	case m.WakeRequest != nil:
		return m.WakeRequest.Member
	case m.Bus != nil && m.Bus.Wake && m.From.Remote:
		return m.From.Machine
	}
	return ""
}

// CheckHandsOffTask refuses a request about a task's worker from a member without the grant, since the task may answer a
// cancel, a dismissal, a resend or an unseal with a new worker. The request names a session or a message, and the member's own messages are exempt.
func (st *State) CheckHandsOffTask(by events.Party, v bus.Session, r bus.Receipt) error {
	_, own := st.ReceivedFrom(by.Machine, r.MessageID)
	id := cmp.Or(v.SessionID, r.SessionID)
	for _, s := range []*session{st.Sessions[id], st.Sessions[st.Successor(id)]} {
		if s != nil && s.isMinded() && !own && !st.mayStart(by) {
			return conflict("refused: session %s is a task's worker, and %s", id, st.grantFix(by))
		}
	}
	return nil
}

// planUngrantedMail refuses a message from a member without the grant, if a task would start a worker only for such mail.
// It reports whether there is one.
func (a *agenda) planUngrantedMail(t *task, s *session) bool {
	ungranted := func(m *message) bool { return m.inBus() && !a.mayStart(m.From) }
	if s == nil || t.Talk.messageIsDue() || slices.ContainsFunc(s.Pending, func(m *message) bool { return m.Bus != nil && !ungranted(m) }) {
		return false
	}
	m := firstOf(s.Pending, ungranted)
	if m != nil {
		a.logAt(a.now, s.id, events.Nacked{ID: m.ID, Reason: events.ReasonRefused, Detail: "the session is a task's worker that is not running, and " + a.grantFix(m.From)})
	}
	return m != nil
}

// checkMayRedirect refuses to let a member without the grant give another sender's message to another session. The
// message may ask for a wake, and such a member could otherwise only cancel it.
func (st *State) checkMayRedirect(by events.Party, m *message) error {
	if st.mayStart(by) || m != nil && m.From.Remote && m.From.Machine == by.Machine {
		return nil
	}
	return conflict("refused: only its own messages can be moved by a machine without the grant, so name those by their ids; %s", st.grantFix(by))
}
