package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Successor returns the session that stands in place of id after any number of /clear, which may be id itself.
func (st *State) Successor(id events.SessionID) events.SessionID {
	for s := st.Sessions[id]; s != nil && s.SupersededBy != ""; s = st.Sessions[id] {
		id = s.SupersededBy
	}
	return id
}

// predecessors returns the sessions that s has replaced through /clear, the oldest first, and then s.
func (st *State) predecessors(s *session) (list []*session) {
	for _, each := range st.Sessions {
		if each.SupersededBy != "" && st.Successor(each.id) == s.id {
			list = append(list, each)
		}
	}
	slices.SortFunc(list, func(a, b *session) int { return cmp.Or(cmp.Compare(a.ActiveAt, b.ActiveAt), cmp.Compare(a.id, b.id)) })
	return append(list, s)
}

// succeeded finds the session that the process hosted before s, and has s replace that session.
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

// supersede replaces a session with another. The seal, the claims, the notices and the messages that the client
// has queued move to the new session. Other messages that wait in the bus move only if the conversation continues.
func (f *fold) supersede(old *session, by events.SessionID) {
	// A continued session is superseded again, since a rescan gives it messages that must move again.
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
			// The message's turn belongs to the old session, whose files say how the turn ended.
		case m.inClient(), m.isNotice():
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
	for _, b := range f.Bids {
		if b.Claim.Session == old.id {
			b.Claim.Session = next.id
		}
	}
}

// leadsTo reports whether the session to is the session from, or one of its successors.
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

// carryOver moves a pending message from the session old to the session next, which will run it.
func (f *fold) carryOver(old, next *session, m *message) {
	if old.doubts(m) {
		// The process that had the message ended before this move, so only the old session's files can show its turn.
		return
	}
	old.forget(m)
	if existing := next.byID[m.ID]; existing != nil {
		// The new session's files were read first.
		if m.Bus != nil {
			f.mergeInto(old, next, m, existing)
		}
		return
	}
	if m.Bus == nil && next.hasMessage(m.Digest, m.SentAt) {
		return
	}
	m.AddressedTo = cmp.Or(m.AddressedTo, old.id)
	if m.Bus == nil {
		m.RecordedIn = cmp.Or(m.RecordedIn, old.id)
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
	if next.hasNoProcess() && !next.AwaitsProcess && m.inClient() {
		f.fail(next, m, failure{at: next.ActiveAt, reason: events.ReasonSessionExited, cause: "the session ended before a turn took the message"})
	}
}

// mergeInto merges the bus message m into existing, the receipt that the new session's files already gave for m.
func (f *fold) mergeInto(old, next *session, m, existing *message) {
	existing.Bus, existing.From, existing.SentAt, existing.AddressedTo = m.Bus, m.From, m.SentAt, cmp.Or(m.AddressedTo, old.id)
	existing.Preview, existing.Digest, existing.Failures = m.Preview, m.Digest, m.Failures
	existing.History, existing.Revision = slices.Concat(m.History, existing.History), max(m.Revision, existing.Revision)
	existing.Cost = costOf(m.tokens().Plus(existing.tokens()))
	existing.NoticeDue = existing.State.Final() && f.needsNotice(existing)
	f.busMessages[existing.ID] = existing
	f.touch(existing)
	next.recount()
}

// hasMessage reports whether the session has a message with this text that was sent at since or later.
func (s *session) hasMessage(digest events.Digest, since events.Time) bool {
	return slices.ContainsFunc(s.messages(), func(m *message) bool { return m.Digest == digest && m.SentAt >= since })
}
