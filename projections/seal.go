package projections

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// seal is what closes an inbox: a lasting seal, a barrier in progress, or both.
type seal struct {
	Lasting bool         `msgpack:"lasting,omitempty"`
	By      events.Party `msgpack:"by,omitempty"`
	// OnlyFor is set if the lasting seal stands only because one other machine has asked for it with `seal`.
	OnlyFor events.Machine `msgpack:"onlyFor,omitempty"`
	// Generation is the session's generation when the inbox closed.
	Generation uint64   `msgpack:"gen,omitempty"`
	Barrier    *barrier `msgpack:"barrier,omitempty"`
	// SucceededBarrier is the last barrier that succeeded.
	SucceededBarrier events.BarrierID `msgpack:"held,omitempty"`
}

func (s seal) closed() bool { return s.Lasting || s.Barrier != nil }

var sealKind = kind{apply: func(f *fold, s *session, e events.Event) {
	switch e := e.(type) {
	case events.Sealed:
		s.close(e.By)
		s.Seal.last(e.By)
	case events.Unsealed:
		f.unsealed(s)
		s.Seal = seal{}
	}
}}

// last makes the seal a lasting one at a party's request.
func (s *seal) last(by events.Party) {
	if !s.Lasting && by.Remote {
		s.OnlyFor = by.Machine
	} else if !comesFrom(by, s.OnlyFor) {
		s.OnlyFor = ""
	}
	s.Lasting = true
}

// withdraw lifts a lasting seal that stands only for a machine. A barrier stays.
func (s *seal) withdraw(machine events.Machine) {
	if s.OnlyFor == machine {
		if s.Lasting, s.OnlyFor = false, ""; s.Barrier != nil {
			s.By = s.Barrier.By
		}
	}
}

func (s *session) close(by events.Party) {
	if !s.Seal.closed() {
		s.Seal = seal{By: by, Generation: s.Generation}
	}
}

// inherited restates old's seal for the session that replaces it, which counts
// its own generations.
func (s seal) inherited(old, next *session) seal {
	if next.Seal.Lasting && s.OnlyFor != next.Seal.OnlyFor {
		s.OnlyFor = ""
	}
	s.Generation, s.Lasting = next.Generation, s.Lasting || next.Seal.Lasting
	if b := s.Barrier; b != nil {
		b.Breached = b.Breached || b.Passed && old.EffectiveGeneration > b.Generation
		b.Generation = 0
	}
	return s
}

func init() {
	rule("seal", sealSession, sessionOf[bus.SessionRequest])
	rule("unseal", unsealSession, sessionOf[bus.SessionRequest])
}

func sealSession(d *decision, c Call, _ bus.SessionRequest) error {
	d.log(d.Successor(c.Session), events.Sealed{By: c.By})
	return nil
}

func unsealSession(d *decision, c Call, _ bus.SessionRequest) error {
	s := d.Sessions[d.Successor(c.Session)]
	if s.Seal.Barrier != nil {
		d.withdrawFinal(s.Seal.Barrier)
	}
	d.log(s.id, events.Unsealed{})
	return nil
}

// NoPromptHook refuses a hook's question on behalf of a client that has no such hook.
func NoPromptHook(client events.Client) error {
	return badRequest("%.40q is no client that has a prompt hook", client)
}

// Admit says whether a prompt may run. A sealed session still runs its own wake-ups, the bus messages
// that were delivered to it, and the messages that it had accepted before the seal.
func (st *State) Admit(id events.SessionID, prompt events.Message) bus.Admission {
	s := st.Sessions[st.Successor(id)]
	if s == nil || !s.Seal.closed() || prompt.Source == events.FromClient || slices.ContainsFunc(s.Pending, func(m *message) bool {
		if m.Bus != nil {
			return m.ID == prompt.ID && m.Attempts > 0
		}
		return m.Digest == prompt.Digest && m.Generation <= s.Seal.Generation && !m.AwaitsContinue
	}) {
		return bus.Admission{Admit: true}
	}
	return bus.Admission{Message: bus.Text(fmt.Sprintf(
		"This session was sealed by %s, and takes no new message. To open it again, run `ccbus unseal %s`.", s.Seal.By.Label(), id))}
}
