package projections

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// superseded applies a /clear, or the move of a whole conversation to another session id.
func (f *fold) superseded(old *session, e events.Superseded) {
	if !e.Continues || f.leadsTo(e.By, old.id) {
		f.supersede(old, e.By)
		return
	}
	next := f.session(f.Successor(e.By))
	next.Continues, next.FormerName = cmp.Or(next.Continues, old.id), cmp.Or(next.FormerName, old.name())
	rereading := next.Rescan != nil && next.Cursor == nil
	next.AwaitsProcess = rereading || next.Host.PID == 0 && next.Presence.Liveness != events.Ended
	// The open turn gets no outcome in the old session, since the new session finishes it.
	old.Continued, old.TurnSince = true, 0
	f.supersede(old, e.By)
}

// undoEmptyContinuation gives a conversation back to its first session, if the session s that continued it
// has ended without adding to it. Such a session has no transcript, so only the first session can be resumed.
func (f *fold) undoEmptyContinuation(s *session) {
	first := f.Sessions[s.Continues]
	if s.Presence.Liveness != events.Ended || s.ActiveAt != 0 || s.SupersededBy != "" || first == nil || first.SupersededBy != s.id {
		return
	}
	first = f.session(first.id)
	first.SupersededBy, first.Continued, s.Continued = "", false, true
	f.supersede(s, first.id)
}

// name returns the session's name. A session that continues another session's conversation keeps that
// session's name, if the client has left the new session nameless or named it after its id.
func (s *session) name() string {
	if s.FormerName != "" && strings.HasPrefix(string(s.id), s.Profile.Name) {
		return s.FormerName
	}
	return s.Profile.Name
}

// followProcess moves the messages that a process had queued or held to the session that it has switched to. A
// message that the process never showed stays, since a client accepts a delivery only for the session that it names.
func (f *fold) followProcess(old *session, to events.SessionID) {
	for _, m := range slices.Clone(old.Pending) {
		if m.State == bus.Queued || m.State == bus.Held {
			next := f.session(to)
			next.Client, next.AwaitsProcess = cmp.Or(next.Client, old.Client), next.Presence.Liveness != events.Alive
			f.carryOver(old, next, m)
		}
	}
}

// moveTaken moves a bus message to s if it was delivered to another session and a turn of s has taken it. Such a
// turn proves that the process or the conversation has moved, even if the other session has not been read since.
func (f *fold) moveTaken(s *session, e events.MessageTaken) {
	record := e.Message
	m := f.busMessages[record.ID]
	if m == nil || m.session == s.id || s.byID[m.ID] != nil || m.State.Final() ||
		record.Attempt == 0 || record.Attempt != m.Attempts || record.Digest != m.Digest || m.reachedATurn() && !e.Inherited {
		return
	}
	old := f.session(m.session)
	old.forget(m)
	s.Generation++
	m.AddressedTo, m.Generation, m.FailedAttempt = cmp.Or(m.AddressedTo, old.id), s.Generation, record.Attempt-1
	s.add(m)
	f.touch(m)
}

// reachedATurn reports whether a turn has taken m's latest attempt. If so, another session's record of it is a copy.
func (m *message) reachedATurn() bool {
	last := len(m.History) - 1
	return m.State == bus.Processing && !m.movedButUntaken() || !m.inClient() && last > 0 && m.History[last-1].State == bus.Processing
}

// leftWithProcess reports whether a record of s is about a bus message that has since moved to another session.
func (f *fold) leftWithProcess(s *session, record events.Message) bool {
	m := f.busMessages[record.ID]
	return m != nil && m.AddressedTo != "" && m.session != s.id && s.byID[m.ID] == nil
}

// movedButUntaken reports whether m has moved from another session, and no turn of its new session has taken it.
func (m *message) movedButUntaken() bool {
	return m.AddressedTo != "" && (m.State == bus.Queued || m.State == bus.Processing && !m.Carried && !m.AwaitsOwnAck)
}
