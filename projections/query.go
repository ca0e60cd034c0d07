package projections

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Machine names the machine whose log this is.
func (st *State) Machine() events.Machine { return st.machine }

// Session returns one session's view.
func (st *State) Session(id events.SessionID) (bus.Session, bool) {
	if s := st.Sessions[id]; s != nil {
		return s.view, true
	}
	return bus.Session{}, false
}

// Views yields every session's view, in no order. Each is valid until the next Apply.
func (st *State) Views() iter.Seq[*bus.Session] {
	return func(yield func(*bus.Session) bool) {
		for _, s := range st.Sessions {
			if !yield(&s.view) {
				return
			}
		}
	}
}

// Cursor returns a session's client and how far its files have been read.
func (st *State) Cursor(id events.SessionID) (events.Client, events.Cursor) {
	if s := st.Sessions[id]; s != nil {
		return s.Client, s.Cursor
	}
	return "", nil
}

// Receipts returns a session's receipts, oldest first.
func (st *State) Receipts(id events.SessionID) []bus.Receipt {
	if s := st.Sessions[id]; s != nil {
		return st.receipts(s.messages())
	}
	return []bus.Receipt{}
}

// PendingReceipts returns those of a session's receipts that are not final, oldest first.
func (st *State) PendingReceipts(id events.SessionID) []bus.Receipt {
	if s := st.Sessions[id]; s != nil {
		return st.receipts(slices.Clone(s.Pending))
	}
	return []bus.Receipt{}
}

// RecentReceipts returns a session's receipts that are pending or have settled since a time.
func (st *State) RecentReceipts(id events.SessionID, since events.Time) []bus.Receipt {
	s := st.Sessions[id]
	if s == nil {
		return nil
	}
	list := slices.Concat(s.Pending, s.Settled)
	for _, b := range s.Archive {
		if b.LoggedAt >= since && s.ActiveAt >= since {
			list = append(list, b.messages(id)...)
		}
	}
	return st.receipts(slices.DeleteFunc(list, func(m *message) bool { return m.State.Final() && m.changedAt() < since }))
}

// receipts renders a list, which it reorders.
func (st *State) receipts(list []*message) []bus.Receipt {
	list = slices.DeleteFunc(list, (*message).hidden)
	slices.SortFunc(list, func(a, b *message) int {
		return cmp.Or(cmp.Compare(a.SentAt, b.SentAt), cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.ID, b.ID), cmp.Compare(a.session, b.session))
	})
	receipts := make([]bus.Receipt, len(list))
	for i, m := range list {
		receipts[i] = st.receipt(m)
	}
	return receipts
}

// Unanswered returns the unanswered inputs that settled from the given time on, oldest first.
func (st *State) Unanswered(since events.Time) []bus.Receipt {
	var list []*message
	for _, s := range st.Sessions {
		if s.unanswered == 0 {
			continue
		}
		for _, m := range s.Settled {
			if m.unanswered() && m.changedAt() >= since {
				list = append(list, m)
			}
		}
	}
	return st.receipts(list)
}

// locate returns the input with this id, unless it is archived. Where several
// sessions have one, as after a fork that left no mark, the first to get it counts.
func (st *State) locate(id events.MessageID) *message {
	found := st.busMessages[id]
	if found != nil {
		return found
	}
	for _, s := range st.Sessions {
		m := s.byID[id]
		if m != nil && !m.hidden() && (found == nil || cmp.Or(cmp.Compare(m.SentAt, found.SentAt), cmp.Compare(m.session, found.session)) < 0) {
			found = m
		}
	}
	return found
}

// minPrefix keeps a slip of the finger from naming something.
const minPrefix = 4

// FindReceipts returns the receipt with this id, or else those whose present or former id begins with it.
func (st *State) FindReceipts(id events.MessageID) []bus.Receipt {
	if m := st.locate(id); m != nil {
		return []bus.Receipt{st.receipt(m)}
	}
	var exact, begun []*message
	consider := func(list []*message) {
		for _, m := range list {
			switch {
			case m.hidden():
			case m.ID == id || m.Former == id:
				exact = append(exact, m)
			case len(id) >= minPrefix && strings.HasPrefix(string(m.ID), string(id)):
				begun = append(begun, m)
			}
		}
	}
	for _, s := range st.Sessions {
		consider(s.Pending)
		consider(s.Settled)
		for _, b := range s.Archive {
			if bytes.Contains(b.Data, []byte(id)) {
				consider(b.messages(s.id))
			}
		}
	}
	if len(exact) > 0 {
		return st.receipts(exact)[:1]
	}
	return st.receipts(begun)
}

// Letter is what the bus knows of an input beyond its receipt.
type Letter struct {
	Receipt bus.Receipt
	// Mail is set for mail of this bus. Its body is empty once it is acked.
	Mail *events.BusMessage
	// Addressed is the session that it was sent to.
	Addressed events.SessionID
	// Input says where its text is in the files of Recorded.
	Input    events.Message
	Recorded events.SessionID
	// InBus: the bus alone has it. Retractable: the client has it, but can give it back.
	InBus, Retractable bool
}

// Mail returns the bus mail with this id.
func (st *State) Mail(id events.MessageID) (Letter, bool) { return st.letter(st.busMessages[id]) }

// Letter returns a session's input that is pending, or that can still be acted on.
func (st *State) Letter(session events.SessionID, id events.MessageID) (Letter, bool) {
	if s := st.Sessions[session]; s != nil {
		return st.letter(s.byID[id])
	}
	return Letter{}, false
}

// LastMailFrom returns the latest mail that a session was handed from the sender with this key.
func (st *State) LastMailFrom(session events.SessionID, key events.Digest) (Letter, bool) {
	var last *message
	if s := st.Sessions[session]; s != nil {
		for _, m := range slices.Concat(s.Settled, s.Pending) {
			if m.Bus != nil && m.Attempts > 0 && m.From.Key() == key && (last == nil || m.changedAt() >= last.changedAt()) {
				last = m
			}
		}
	}
	return st.letter(last)
}

func (st *State) letter(m *message) (Letter, bool) {
	if m == nil {
		return Letter{}, false
	}
	letter := Letter{
		Receipt: st.receipt(m), Addressed: cmp.Or(m.Addressed, m.session), Recorded: cmp.Or(m.Recorded, m.session),
		Input: events.Message{ID: m.ID, Source: m.Source, From: m.From, Preview: m.Preview, Digest: m.Digest, Offset: m.Offset, At: m.SentAt},
		InBus: m.inBus(), Retractable: st.Sessions[m.session].retractable(m),
	}
	if m.Bus != nil {
		letter.Mail = new(*m.Bus)
	}
	return letter, true
}

// Health is what the log says about its own and the transcripts' state.
type Health struct {
	Sessions, PendingMail int
	// Damage is ordered by path.
	Damage []events.Damage
	// Missing counts the frames that each session has lost.
	Missing map[events.SessionID]uint64
}

// Health sums up all sessions.
func (st *State) Health() Health {
	h := Health{Sessions: len(st.Sessions), PendingMail: len(st.Outbox.Pending), Damage: []events.Damage{}, Missing: map[events.SessionID]uint64{}}
	for id, s := range st.Sessions {
		h.PendingMail += s.pendingBusMessages()
		h.Damage = append(h.Damage, s.Damage...)
		if s.Missing > 0 {
			h.Missing[id] = s.Missing
		}
	}
	slices.SortFunc(h.Damage, func(a, b events.Damage) int { return cmp.Compare(a.Path, b.Path) })
	return h
}
