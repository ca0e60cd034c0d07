package projections

import (
	"bytes"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// erasure recognises what a session has forgotten, so that the text stays out of the log when the
// client's files are read again. It has no text itself.
type erasure struct {
	IDs map[events.MessageID]bool `msgpack:"ids"`
	// Texts has the digests of those messages, and Until is when the last of them ended.
	Texts map[events.Digest]bool `msgpack:"texts"`
	Until events.Time            `msgpack:"until,omitempty"`
	// All is a time up to which every message is forgotten.
	All events.Time `msgpack:"all,omitempty"`
	// Names has the digests of titles and names, which a cursor may hold too.
	Names map[events.Digest]bool `msgpack:"names"`
	// Lapsed has those that stay out only until the session is in use again.
	Lapsed []events.Digest `msgpack:"lapsed,omitempty"`
	// Replies is a time up to which a turn may have answered a forgotten message, even one that had ended before.
	Replies events.Time `msgpack:"replies,omitempty"`
}

// erasureOf returns the erasure of a session or of events.BusSession, and notes that the store has yet to follow it.
func (f *fold) erasureOf(id events.SessionID) *erasure {
	if f.Erasures[id] == nil {
		f.Erasures[id] = &erasure{IDs: map[events.MessageID]bool{}, Texts: map[events.Digest]bool{}, Names: map[events.Digest]bool{}}
	}
	f.Unerased[id] = true
	return f.Erasures[id]
}

func (x *erasure) add(m *message) {
	x.IDs[m.ID], x.Texts[m.Digest], x.Until = true, true, max(x.Until, m.changedAt())
	if m.FormerID != "" {
		x.IDs[m.FormerID] = true
	}
}

func (x *erasure) addNames(names []string) {
	for _, name := range names {
		x.Names[events.DigestOf(name)] = true
	}
}

func (x *erasure) hasName(name string) bool {
	digest := events.DigestOf(name)
	return x.Names[digest] || slices.Contains(x.Lapsed, digest)
}

func (x *erasure) hasID(id events.MessageID) bool { return x != nil && x.IDs[id] }

// covers reports whether a record is about a forgotten message.
func (x *erasure) covers(m events.Message) bool {
	return x != nil && (x.IDs[m.ID] || x.IDs[m.Was] || m.At != 0 && (m.At <= x.All || m.At <= x.Until && m.Digest != 0 && x.Texts[m.Digest]))
}

// isForgotten reports whether a message's text has been forgotten.
func (st *State) isForgotten(session events.SessionID, id events.MessageID) bool {
	return st.Erasures[session].hasID(id) || st.Erasures[events.BusSession].hasID(id)
}

// forgetNames takes titles and names from a session, and keeps them from coming back.
func (f *fold) forgetNames(s *session, names ...string) {
	f.erasureOf(s.id).addNames(names)
	f.dropNames(s)
}

// dropNames takes from a session the titles and names that its erasure has.
func (f *fold) dropNames(s *session) {
	x := f.erasureOf(s.id)
	s.Profile, s.Cursor = x.withoutNames(events.Described{Profile: s.Profile}).(events.Described).Profile, s.Cursor.Without(x.hasName)
	if x.hasName(s.FormerName) {
		s.FormerName = ""
	}
	if s.Rescan != nil {
		s.Rescan.Former = s.Rescan.Former.Without(x.hasName)
	}
	f.session(s.id)
}

// isChosenName reports whether a name is a session's own, and known not to come from a message.
func isChosenName(p events.Profile, name string) bool { return p.NameIsPublic && name == p.Name }

// withoutNames keeps a name that a person has chosen, even if a forgotten one was the same.
func (x *erasure) withoutNames(e events.Event) events.Event {
	described, _ := e.(events.Described)
	return events.WithoutNames(e, func(name string) bool {
		return x.hasName(name) && !isChosenName(described.Profile, name)
	})
}

// namesReceiver reports whether the start of a notice gives its message's receiver by a name.
func namesReceiver(preview, name string) bool {
	return strings.Contains(preview, " to "+name+" (")
}

// expireTitle forgets a title or a name that is the text of a message which is about to be pruned. A client
// that has a better title may still keep the first message in its cursor.
func (f *fold) expireTitle(s *session, before events.Time) {
	if !f.hasHistoryBefore(s, before) {
		return
	}
	first := s.firstMessage()
	for _, m := range s.messages() {
		if !m.State.Final() || m.LoggedAt >= before || m.Preview == "" {
			continue
		}
		made := slices.DeleteFunc([]string{s.Profile.Title, s.Profile.Name}, func(name string) bool {
			return !quotes(name, m.Preview) || isChosenName(s.Profile, name)
		})
		if len(made) > 0 {
			f.forgetNames(s, append(made, m.Preview)...)
		} else if m.ID == first.ID && !bytes.Equal(s.Cursor, s.Cursor.Without(func(text string) bool { return text == m.Preview })) {
			f.forgetNames(s, m.Preview)
		}
	}
}

// quotes reports whether a title is a message's text, or a good part of its start.
func quotes(title, preview string) bool {
	const goodPart = 32
	return title == preview || len(title) >= goodPart && strings.HasPrefix(strings.Join(strings.Fields(preview), " "), title[:goodPart])
}

// expireRow erases the text in a session's row that has outlasted the session's receipts.
func (f *fold) expireRow(s *session, before events.Time) {
	if s.errorExpired(before) {
		f.erasureOf(s.id)
		f.session(s.id).Last.Error = ""
	}
	if names := s.lapsedNames(before); len(names) > 0 {
		x := f.erasureOf(s.id)
		for _, name := range names {
			x.Lapsed = append(x.Lapsed, events.DigestOf(name))
		}
		f.dropNames(s)
	}
}

// errorExpired reports whether the last turn's error is older than a time, and than every receipt.
func (s *session) errorExpired(before events.Time) bool {
	earlier := func(m *message) bool { return m.SentAt <= s.Last.At }
	return s.Last.Error != "" && s.Last.At < before && len(s.Archive) == 0 &&
		!slices.ContainsFunc(s.Settled, earlier) && !slices.ContainsFunc(s.Pending, earlier)
}

// lapsedNames returns the title and the names that may come from a prompt, if the session has no receipt and has not been in use since a time.
func (s *session) lapsedNames(before events.Time) []string {
	if s.Presence.Liveness == events.Alive || max(s.ActiveAt, s.ChangedAt, s.Host.SeenAt) >= before || len(s.Archive)+len(s.Settled)+len(s.Pending) > 0 {
		return nil
	}
	return slices.DeleteFunc([]string{s.Profile.Title, s.Profile.Name, s.FormerName}, func(name string) bool {
		return name == "" || isChosenName(s.Profile, name)
	})
}

// recoverNames has a session's files read again for its lapsed names, once it runs and has no message under way.
func (f *fold) recoverNames(s *session) {
	if x := f.Erasures[s.id]; x != nil && x.Lapsed != nil && s.free() && len(s.Pending) == 0 {
		x.Lapsed, s.Unrepaired = nil, true
	}
}

// PendingIDs returns each id under which a pending message's receipt is published.
func (st *State) PendingIDs() map[events.MessageID]bool {
	ids := map[events.MessageID]bool{}
	for _, s := range st.Sessions {
		for _, m := range s.Pending {
			ids[m.ID], ids[m.FormerID] = true, true
		}
	}
	for _, p := range st.Outbox.Pending {
		ids[p.Message.ID] = true
	}
	return ids
}

// NoteErased logs that the store's files have followed all that has been forgotten.
type NoteErased struct{}

func (NoteErased) decide(d *decision) error {
	if len(d.Unerased) > 0 {
		d.log(events.BusSession, events.Erased{})
	}
	return nil
}
