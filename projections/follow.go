package projections

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// superseded follows a /clear, or a conversation that goes on whole under another id.
func (f *fold) superseded(old *session, e events.Superseded) {
	if !e.Continues || f.leadsTo(e.By, old.id) {
		f.supersede(old, e.By)
		return
	}
	next := f.session(f.Successor(e.By))
	next.Continues, next.FormerName = cmp.Or(next.Continues, old.id), cmp.Or(next.FormerName, old.name())
	rereading := next.Rescan != nil && next.Cursor == nil
	next.Awaited = rereading || next.Host.PID == 0 && next.Presence.Liveness != events.Ended
	// The open turn has no outcome here, since the other session finishes it.
	old.Continued, old.TurnSince = true, 0
	f.supersede(old, e.By)
}

// handBack undoes the take-over of a conversation by a session that has ended without adding
// to it. That one has no transcript, so only the first can be resumed.
func (f *fold) handBack(s *session) {
	first := f.Sessions[s.Continues]
	if s.Presence.Liveness != events.Ended || s.ActiveAt != 0 || s.SupersededBy != "" || first == nil || first.SupersededBy != s.id {
		return
	}
	first = f.session(first.id)
	first.SupersededBy, first.Continued, s.Continued = "", false, true
	f.supersede(s, first.id)
}

// name is the session's own, unless its client has left it nameless, or named it after its
// id, when it took over another's conversation.
func (s *session) name() string {
	if s.FormerName != "" && strings.HasPrefix(string(s.id), s.Profile.Name) {
		return s.FormerName
	}
	return s.Profile.Name
}

// followProcess moves what a process had queued to the session that it has turned to.
// Mail that it never showed stays, since the client takes mail for one session only.
func (f *fold) followProcess(old *session, to events.SessionID) {
	for _, m := range slices.Clone(old.Pending) {
		if m.State == bus.Queued || m.State == bus.Held {
			next := f.session(to)
			next.Client, next.Awaited = cmp.Or(next.Client, old.Client), next.Presence.Liveness != events.Alive
			f.carryOver(old, next, m)
		}
	}
}

// takeOver takes over mail that another session was handed and that s has taken up. That
// shows a move of the process or of the conversation, even if the other session has not been read since.
func (f *fold) takeOver(s *session, e events.MessageTaken) {
	in := e.Message
	m := f.busMessages[in.ID]
	if m == nil || m.session == s.id || s.byID[m.ID] != nil || m.State.Final() ||
		in.Attempt == 0 || in.Attempt != m.Attempts || in.Digest != m.Digest || m.reachedATurn() && !e.Inherited {
		return
	}
	old := f.session(m.session)
	old.forget(m)
	s.Generation++
	m.Addressed, m.Generation, m.Spent = cmp.Or(m.Addressed, old.id), s.Generation, in.Attempt-1
	s.add(m)
	f.touch(m)
}

// reachedATurn reports whether a turn has taken up the latest attempt. Any other session's record of that is a copy.
func (m *message) reachedATurn() bool {
	last := len(m.History) - 1
	return m.State == bus.Processing && !m.movedButUntaken() || !m.inClient() && last > 0 && m.History[last-1].State == bus.Processing
}

// leftWithProcess reports whether a record is about mail that has since followed the process elsewhere.
func (f *fold) leftWithProcess(s *session, in events.Message) bool {
	m := f.busMessages[in.ID]
	return m != nil && m.Addressed != "" && m.session != s.id && s.byID[m.ID] == nil
}

// movedButUntaken reports whether an input came from another session, and no turn here has taken it up.
func (m *message) movedButUntaken() bool {
	return m.Addressed != "" && (m.State == bus.Queued || m.State == bus.Processing && !m.Carried && !m.AwaitsOwnAck)
}
