package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Successor returns the session that goes on for id after any number of /clear.
func (st *State) Successor(id events.SessionID) events.SessionID {
	for s := st.Sessions[id]; s != nil && s.SupersededBy != ""; s = st.Sessions[id] {
		id = s.SupersededBy
	}
	return id
}

// predecessors returns the sessions that /clear has led to s, the oldest first, and then s.
func (st *State) predecessors(s *session) (line []*session) {
	for _, each := range st.Sessions {
		if each.SupersededBy != "" && st.Successor(each.id) == s.id {
			line = append(line, each)
		}
	}
	slices.SortFunc(line, func(a, b *session) int { return cmp.Or(cmp.Compare(a.ActiveAt, b.ActiveAt), cmp.Compare(a.id, b.id)) })
	return append(line, s)
}

// succeeded finds the session that the process hosted before s.
func (f *fold) succeeded(s *session, e events.Succeeded) {
	var old *session
	for _, c := range f.Sessions {
		if c.SupersededBy == s.id {
			return
		}
		if c == s || c.Client != s.Client || c.SupersededBy != "" || c.Host.PID != e.PID || c.Host.Started < e.Started {
			continue
		}
		if old == nil || cmp.Or(cmp.Compare(c.Host.SeenAt, old.Host.SeenAt), cmp.Compare(c.id, old.id)) > 0 {
			old = c
		}
	}
	if old != nil {
		f.supersede(f.session(old.id), s.id)
	}
}

// supersede moves what follows a /clear, and ends the mail that does not.
func (f *fold) supersede(old *session, by events.SessionID) {
	// After a rescan, a continued session has inputs to hand on again.
	if old.SupersededBy == by && !old.Continued || f.leadsTo(by, old.id) {
		return
	}
	old.SupersededBy = by
	next := f.session(f.Successor(by))
	next.Client = cmp.Or(next.Client, old.Client)
	f.giveUpContinue(old, f.now)

	for _, m := range slices.Clone(old.Pending) {
		switch {
		case old.Continued:
			f.carryOver(old, next, m)
		case m.State == bus.Processing:
			// Its turn is the old session's, whose files say how it ended.
		case m.inClient():
			f.carryOver(old, next, m)
		case m.isNotice():
			f.carryOver(old, next, m)
		default:
			f.nackSuperseded(old, m)
		}
	}
	if expected := f.Expected[old.id]; expected != nil {
		f.Expected[next.id] = append(f.Expected[next.id], expected...)
		delete(f.Expected, old.id)
	}
	if old.Seal.closed() {
		next.Seal, old.Seal = old.Seal.inherited(old, next), seal{}
	}
	for name, c := range f.HeldClaims {
		if c.Session == old.id {
			c.Session = next.id
			f.HeldClaims[name] = c
		}
	}
}

// leadsTo reports whether to is from, or one of its successors.
func (st *State) leadsTo(from, to events.SessionID) bool {
	for from != to {
		s := st.Sessions[from]
		if s == nil || s.SupersededBy == "" {
			return false
		}
		from = s.SupersededBy
	}
	return true
}

// carryOver moves an input that the process still has to the session that will run it.
func (f *fold) carryOver(old, next *session, m *message) {
	old.forget(m)
	if twin := next.byID[m.ID]; twin != nil {
		// The new session's files were read first.
		if m.Bus != nil {
			f.adoptTwin(old, next, m, twin)
		}
		return
	}
	if m.Bus == nil && next.hasMessage(m.Digest, m.SentAt) {
		return
	}
	m.Addressed = cmp.Or(m.Addressed, old.id)
	if m.Bus == nil {
		m.Recorded = cmp.Or(m.Recorded, old.id)
	}
	if m.inClient() || m.Generation != 0 && !m.isNotice() {
		next.Generation++
		m.Generation = next.Generation
	}
	if m.Carried = false; m.inClient() {
		m.Since = max(f.now, next.Presence.Started)
	}
	next.add(m)
	f.touch(m)
	if next.processless() && !next.Awaited && m.inClient() {
		f.fail(next, m, failure{at: next.ActiveAt, reason: events.ReasonSessionExited, cause: "the session ended before a turn took the message"})
	}
}

// adoptTwin makes the new session's record of some mail that mail's own.
func (f *fold) adoptTwin(old, next *session, m, twin *message) {
	twin.Bus, twin.From, twin.SentAt, twin.Addressed = m.Bus, m.From, m.SentAt, cmp.Or(m.Addressed, old.id)
	twin.Preview, twin.Digest, twin.Failures = m.Preview, m.Digest, m.Failures
	twin.History, twin.Revision = slices.Concat(m.History, twin.History), max(m.Revision, twin.Revision)
	twin.NoticeDue = twin.State.Final() && f.needsNotice(twin)
	f.busMessages[twin.ID] = twin
	f.touch(twin)
	next.recount()
}

// hasMessage reports whether the session has an input with this text from the given time on.
func (s *session) hasMessage(digest events.Digest, since events.Time) bool {
	return slices.ContainsFunc(s.messages(), func(m *message) bool { return m.Digest == digest && m.SentAt >= since })
}
