package projections

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// batch holds the prompts that one frame acked. Acked prompts are nearly all of a history and can never change
// again, so they are kept encoded: that takes a third of the memory, and a snapshot copies the bytes as they are.
type batch struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // It tells msgpack to leave out the keys.
	LoggedAt events.Time
	// Data is a list of archived, and then a list of their supplements, which format 1 lacks.
	Data []byte
}

type archived struct {
	_msgpack     struct{} `msgpack:",as_array"` //nolint:unused // It tells msgpack to leave out the keys.
	ID, FormerID events.MessageID
	From         string
	Preview      string
	Digest       events.Digest
	Generation   uint64
	SentAt       events.Time
	History      []step
	Background   bool
	Revision     uint64
}

type supplement struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // It tells msgpack to leave out the keys.
	Tokens   events.Tokens
	// AckedAfter stands in for a History that is the usual one, which is then left out. That saves a fifth of the bytes.
	AckedAfter events.Time
}

// usualHistory is that of a prompt which a turn took at once.
func usualHistory(sentAt, ackedAfter events.Time) []step {
	return []step{{At: sentAt, State: bus.Processing}, {At: sentAt + ackedAfter, State: bus.Acked}}
}

// archive encodes the prompts that a frame has acked or changed. The batches stay in the order in which their prompts were first logged.
func (s *session) archive() {
	if len(s.archiving) == 0 {
		return
	}
	lists, supplements := map[events.Time][]archived{}, map[events.Time][]supplement{}
	for _, m := range s.archiving {
		history, more := m.History, supplement{Tokens: m.tokens(), AckedAfter: m.changedAt() - m.SentAt}
		if slices.Equal(history, usualHistory(m.SentAt, more.AckedAfter)) {
			history = nil
		}
		lists[m.LoggedAt] = append(lists[m.LoggedAt], archived{
			ID: m.ID, FormerID: m.FormerID, From: m.From.Name, Preview: m.Preview, Digest: m.Digest, Generation: m.Generation,
			SentAt: m.SentAt, History: history, Background: m.Background, Revision: m.Revision,
		})
		supplements[m.LoggedAt] = append(supplements[m.LoggedAt], more)
		delete(s.byID, m.ID)
	}
	for _, at := range slices.Sorted(maps.Keys(lists)) {
		var data bytes.Buffer
		_ = errors.Join(events.MarshalTo(&data, new(lists[at])), events.MarshalTo(&data, new(supplements[at]))) // Plain structs always encode.
		i := len(s.Archive)
		for i > 0 && s.Archive[i-1].LoggedAt > at {
			i--
		}
		s.Archive = slices.Insert(s.Archive, i, batch{LoggedAt: at, Data: bytes.Clone(data.Bytes())})
	}
	if s.archiving = nil; len(s.byID) == 0 {
		s.byID = nil
	}
}

func (b batch) messages(session events.SessionID) []*message {
	var list []archived
	var supplements []supplement
	data := bytes.NewReader(b.Data)
	_ = errors.Join(events.UnmarshalFrom(data, &list), events.UnmarshalFrom(data, &supplements)) // A snapshot that holds it has passed its checksum.
	messages := make([]*message, len(list))
	for i, a := range list {
		messages[i] = &message{
			ID: a.ID, FormerID: a.FormerID, Source: events.FromUser, From: events.Party{Name: a.From}, Preview: a.Preview, Digest: a.Digest,
			State: bus.Acked, Attempts: 1, Generation: a.Generation, SentAt: a.SentAt, History: a.History,
			Background: a.Background, LoggedAt: b.LoggedAt, Revision: a.Revision, session: session,
		}
	}
	for i, more := range supplements {
		m := messages[i]
		if m.Cost = costOf(more.Tokens); len(m.History) == 0 {
			m.History = usualHistory(m.SentAt, more.AckedAfter)
		}
	}
	return messages
}

// messages returns every message that the session remembers, in no order.
func (s *session) messages() []*message {
	all := slices.Concat(s.Pending, s.Settled, s.archiving)
	for _, b := range s.Archive {
		all = append(all, b.messages(s.id)...)
	}
	return all
}

// prune forgets the receipts that settled before a time. Pending messages, seals, claims, generations,
// cursors and last outcomes stay.
func (f *fold) prune(before events.Time) {
	f.PrunedBefore = max(f.PrunedBefore, before)
	for _, k := range kinds {
		if k.prune != nil {
			k.prune(f.State, before)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(f.Sessions)) {
		s := f.Sessions[id]
		was := s.unanswered
		f.expireTitle(s, before)
		if len(s.Usage.Periods) > 0 {
			s.Usage.age(f.now, before)
		}
		if s.Rescan != nil && f.hasHistoryBefore(s, before) {
			// The rescan has logged the text again, in frames that are too young to be purged.
			f.erasureOf(id)
		}
		if f.forgetSettled(s, before); s.unanswered != was {
			f.session(id)
		}
		f.expireRow(s, before)
	}
	for id, list := range f.Expected {
		if f.Expected[id] = slices.DeleteFunc(list, func(x expectedPeerMessage) bool { return x.LoggedAt < before }); len(f.Expected[id]) == 0 {
			delete(f.Expected, id)
		}
	}
}

// expired reports whether a settled message may be pruned. One that has moved stays for as long as
// the message that it became, since its key leads there.
func (st *State) expired(s *session, m *message, before events.Time) bool {
	if m.Away != nil && st.Outbox.byID[m.ResentAs] != nil {
		return false
	}
	next := st.movedOn(m)
	return m.LoggedAt < before && !m.NoticeDue && s.Seal.Barrier == nil &&
		(next == nil || next.State.Final() && st.expired(st.Sessions[next.session], next, before))
}

func (st *State) hasHistoryBefore(s *session, before events.Time) bool {
	return slices.ContainsFunc(s.Archive, func(b batch) bool { return b.LoggedAt < before }) ||
		slices.ContainsFunc(s.Settled, func(m *message) bool { return st.expired(s, m, before) })
}

// HasHistoryBefore reports whether a [Prune] would forget a receipt, or text of a session's row.
func (st *State) HasHistoryBefore(before events.Time) bool {
	if slices.ContainsFunc(st.Tasks, func(t *task) bool { return st.taskExpired(t, before) || t.textExpired(before) }) {
		return true
	}
	for _, s := range st.Sessions {
		if st.hasHistoryBefore(s, before) || s.errorExpired(before) || len(s.lapsedNames(before)) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(st.Verdicts, func(v verdict) bool { return v.At < before }) ||
		slices.ContainsFunc(st.Outbox.Settled, func(p *remoteMessage) bool { return st.remoteExpired(p, before) })
}

// IsUpkeep reports whether a frame is one that a compaction leaves, and so no reason for another.
func IsUpkeep(frame events.Frame) bool {
	return len(frame.Events) == 1 && (events.KindOf(frame.Events[0]) == events.KindOf(events.Pruned{}) || frame.Events[0] == events.Event(events.Erased{}))
}

func (st *State) forgetSettled(s *session, before events.Time) {
	s.Archive = shrunk(s.Archive, func(b batch) bool { return b.LoggedAt < before })
	if s.Rescan != nil && s.Rescan.LoggedAt < before {
		s.Rescan = nil
	}
	kept := len(s.Settled)
	s.Settled = shrunk(s.Settled, func(m *message) bool {
		old := st.expired(s, m, before)
		if old && m.Bus != nil {
			delete(st.busMessages, m.ID)
		}
		return old
	})
	if len(s.Settled) != kept {
		s.recount()
	}
}

// shrunk removes elements from a list, and frees the memory that they took.
func shrunk[T any](list []T, remove func(T) bool) []T {
	if kept := slices.DeleteFunc(list, remove); len(kept) < len(list) || len(list) == 0 {
		return append([]T(nil), kept...)
	}
	return list
}

// firstOf returns the first element of a list that passes a test, or nil.
func firstOf[T any](list []*T, test func(*T) bool) *T {
	if i := slices.IndexFunc(list, test); i >= 0 {
		return list[i]
	}
	return nil
}

// without removes one element from a list.
func without[T comparable](list []T, element T) []T {
	return shrunk(list, func(each T) bool { return each == element })
}
