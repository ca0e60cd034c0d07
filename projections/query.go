package projections

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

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

// Current returns the view of the session that stands in place of id after any /clear, or the zero Session.
func (st *State) Current(id events.SessionID) bus.Session {
	view, _ := st.Session(st.Successor(id))
	return view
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

// PageOfReceipts is Receipts for one page of a known session's, and renders no others.
func (st *State) PageOfReceipts(id events.SessionID, page bus.PageRequest) []bus.Receipt {
	list := listed(st.Sessions[id].messages())
	if list = list[min(page.After, uint64(len(list))):]; page.Limit > 0 {
		list = list[:min(page.Limit, len(list))]
	}
	return st.receipts(list)
}

// PendingReceipts returns those of a known session's receipts that are not final, oldest first.
func (st *State) PendingReceipts(id events.SessionID) []bus.Receipt {
	return st.receipts(slices.Clone(st.Sessions[id].Pending))
}

// RecentReceipts returns a known session's receipts that are pending or have settled since a time.
func (st *State) RecentReceipts(id events.SessionID, since events.Time) []bus.Receipt {
	s := st.Sessions[id]
	list := slices.Concat(s.Pending, s.Settled)
	for _, b := range s.Archive {
		if b.LoggedAt >= since && s.ActiveAt >= since {
			list = append(list, b.messages(id)...)
		}
	}
	return st.receipts(slices.DeleteFunc(list, func(m *message) bool { return m.State.Final() && m.changedAt() < since }))
}

// listed reorders a list to have the oldest message first, and cuts it to those that have a receipt.
func listed(list []*message) []*message {
	list = slices.DeleteFunc(list, (*message).hidden)
	slices.SortFunc(list, func(a, b *message) int {
		return cmp.Or(cmp.Compare(a.SentAt, b.SentAt), cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.ID, b.ID), cmp.Compare(a.session, b.session))
	})
	return list
}

// receipts renders a list, which it reorders.
func (st *State) receipts(list []*message) []bus.Receipt {
	list = listed(list)
	receipts := make([]bus.Receipt, len(list))
	for i, m := range list {
		receipts[i] = st.receipt(m)
	}
	return receipts
}

// Unanswered returns the unanswered messages of the request's period, oldest first. Remote messages
// lack their session's name and folder.
func (st *State) Unanswered(request bus.UnansweredRequest, now events.Time) []bus.Unanswered {
	since := now.Add(-cmp.Or(time.Duration(request.Since), 7*24*time.Hour))
	var local []*message
	for _, s := range st.Sessions {
		for i := 0; s.unanswered > 0 && i < len(s.Settled); i++ {
			if m := s.Settled[i]; m.unanswered() && m.changedAt() >= since {
				local = append(local, m)
			}
		}
	}
	list := []bus.Unanswered{}
	for _, r := range st.receipts(local) {
		view := &st.Sessions[r.SessionID].view
		list = append(list, bus.Unanswered{Receipt: r, SessionName: view.Name, Cwd: view.Cwd})
	}
	for _, p := range st.Outbox.Settled {
		if p.Report.Unanswered && p.LoggedAt >= since {
			list = append(list, bus.Unanswered{Receipt: p.receipt()})
		}
	}
	slices.SortStableFunc(list, func(a, b bus.Unanswered) int { return a.SentAt.Compare(b.SentAt.Time) })
	return list
}

// Health is what the log says about its own state and about the state of the transcripts.
type Health struct {
	Sessions, PendingMessages int
	// Damage is ordered by path.
	Damage []bus.Damage
	// Problems names the frames that the log has lost, and the events that were passed over.
	Problems []string
}

// Health sums up all sessions.
func (st *State) Health() Health {
	h := Health{Sessions: len(st.Sessions), PendingMessages: len(st.Outbox.Pending), Damage: []bus.Damage{}}
	for id, s := range st.Sessions {
		h.PendingMessages += s.pendingBusMessages()
		for _, damage := range s.Damage {
			h.Damage = append(h.Damage, bus.Damage(damage))
		}
		if s.Missing > 0 {
			h.Problems = append(h.Problems, fmt.Sprintf(
				"the log of session %s has a gap of %d frames; its transcript was read again, but messages that were only in those frames are lost", id, s.Missing))
		}
	}
	slices.Sort(h.Problems)
	for _, kind := range st.UnknownKinds {
		h.Problems = append(h.Problems, fmt.Sprintf("the log has events of the kind %.40q, which this version passes over; upgrade ccbus, and run `ccbus rebuild`", kind))
	}
	slices.SortFunc(h.Damage, func(a, b bus.Damage) int { return cmp.Compare(a.Path, b.Path) })
	return h
}
