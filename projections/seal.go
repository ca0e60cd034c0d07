package projections

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// seal is what closes an inbox: a lasting seal, a barrier in progress, or both.
type seal struct {
	Lasting bool         `msgpack:"lasting,omitempty"`
	By      events.Party `msgpack:"by,omitempty"`
	// Generation is the session's when the inbox closed.
	Generation uint64   `msgpack:"gen,omitempty"`
	Barrier    *barrier `msgpack:"barrier,omitempty"`
	// Held is the last barrier that succeeded.
	Held events.BarrierID `msgpack:"held,omitempty"`
}

func (s seal) closed() bool { return s.Lasting || s.Barrier != nil }

func (s *session) close(by events.Party) {
	if !s.Seal.closed() {
		s.Seal = seal{By: by, Generation: s.Generation}
	}
}

func (s *session) sealed(by events.Party) {
	s.close(by)
	s.Seal.Lasting = true
}

// inherited restates old's seal for the session that replaces it, which counts
// its own generations.
func (s seal) inherited(old, next *session) seal {
	s.Generation, s.Lasting = next.Generation, s.Lasting || next.Seal.Lasting
	if b := s.Barrier; b != nil {
		b.Breached = b.Breached || b.Passed && old.Effective > b.Generation
		b.Generation = 0
	}
	return s
}

// Obstruction says why a session takes no new mail now.
type Obstruction int

// The zero Obstruction lets mail in.
const (
	InboxOpen Obstruction = iota
	InboxSealed
	InboxFull
)

// Obstruction says whether a session takes new mail, and for a seal who set it.
func (st *State) Obstruction(id events.SessionID) (Obstruction, events.Party) {
	s := st.Sessions[id]
	if s == nil {
		return InboxOpen, events.Party{}
	}
	if seal := st.Sessions[st.Successor(id)].Seal; seal.closed() {
		return InboxSealed, seal.By
	}
	if s.pendingBusMessages() >= MaxPending {
		return InboxFull, events.Party{}
	}
	return InboxOpen, events.Party{}
}

func (s *session) pendingBusMessages() (count int) {
	for _, m := range s.Pending {
		if m.Bus != nil {
			count++
		}
	}
	return count
}

// Admits reports whether a prompt may run. A sealed session still runs its own
// wake-ups, the bus's hand-over, and what it had accepted before the seal.
func (st *State) Admits(id events.SessionID, prompt events.Message) bool {
	s := st.Sessions[st.Successor(id)]
	if s == nil || !s.Seal.closed() || prompt.Source == events.FromClient {
		return true
	}
	return slices.ContainsFunc(s.Pending, func(m *message) bool {
		if m.Bus != nil {
			return m.ID == prompt.ID && m.Attempts > 0
		}
		return m.Digest == prompt.Digest && m.Generation <= s.Seal.Generation && !m.AwaitsContinue
	})
}
