package projections

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

type barrier struct {
	ID     events.BarrierID `msgpack:"id"`
	Caller events.Process   `msgpack:"caller,omitempty"`
	// Nacked is the first mail that it waited for in vain.
	Nacked     events.MessageID `msgpack:"nacked,omitempty"`
	Passed     bool             `msgpack:"passed,omitempty"`
	Generation uint64           `msgpack:"gen,omitempty"`
	// Breached: a turn began after it had passed.
	Breached bool `msgpack:"breached,omitempty"`
}

func (s *session) barrierRaised(e events.BarrierRaised) {
	s.close(e.By)
	s.Seal.Barrier = &barrier{ID: e.ID, Caller: e.Caller}
}

func (s *session) barrierPassed(e events.BarrierPassed) {
	if b := s.Seal.Barrier; b != nil && b.ID == e.ID {
		b.Passed, b.Generation = true, e.Generation
	}
}

func (s *session) barrierEnded(e events.BarrierEnded) {
	if b := s.Seal.Barrier; b == nil || b.ID != e.ID {
		return
	}
	s.Seal.Barrier = nil
	if e.Held {
		s.Seal.Lasting, s.Seal.Held = true, e.ID
	}
}

// Barrier is a barrier in progress.
type Barrier struct {
	ID      events.BarrierID
	Session events.SessionID
	Caller  events.Process
}

// Barrier returns the barrier that stands on a session, if one does.
func (st *State) Barrier(id events.SessionID) (Barrier, bool) {
	if s := st.Sessions[st.Successor(id)]; s != nil && s.Seal.Barrier != nil {
		return Barrier{s.Seal.Barrier.ID, s.id, s.Seal.Barrier.Caller}, true
	}
	return Barrier{}, false
}

// Barriers returns all that are in progress.
func (st *State) Barriers() []Barrier {
	var all []Barrier
	for _, s := range st.Sessions {
		if b := s.Seal.Barrier; b != nil {
			all = append(all, Barrier{b.ID, s.id, b.Caller})
		}
	}
	return all
}

// BarrierFault says why a barrier failed, in the words of bus.BarrierReason.
type BarrierFault string

// The faults that the log can show.
const (
	FaultNoProcess      BarrierFault = "no_process"
	FaultUnsealed       BarrierFault = "unsealed"
	FaultMailNacked     BarrierFault = "mail_nacked"
	FaultFinalNacked    BarrierFault = "final_nacked"
	FaultUnexpected     BarrierFault = "unexpected_reply"
	FaultLastTurnFailed BarrierFault = "last_turn_failed"
	FaultUnanswered     BarrierFault = "unanswered"
	FaultBreached       BarrierFault = "breached"
)

// BarrierStep is what a barrier does next.
type BarrierStep int

// The steps of a barrier.
const (
	// BarrierWaits for a change; Detail says for what.
	BarrierWaits BarrierStep = iota
	// BarrierSendsFinal: the session is drained, and the final message is not stored yet.
	BarrierSendsFinal
	BarrierPasses
	BarrierFails
)

// BarrierVerdict is where a barrier stands.
type BarrierVerdict struct {
	Step   BarrierStep
	Fault  BarrierFault
	Detail string
	// Session is the one that it stands on now.
	Session bus.Session
	// Enforced: a hook refuses typed and native input.
	Enforced bool
	// Reply is the reply to the final message.
	Reply string
}

func (v BarrierVerdict) waits(format string, args ...any) BarrierVerdict {
	v.Step, v.Detail = BarrierWaits, fmt.Sprintf(format, args...)
	return v
}

func (v BarrierVerdict) fails(fault BarrierFault, format string, args ...any) BarrierVerdict {
	v.Step, v.Fault, v.Detail = BarrierFails, fault, fmt.Sprintf(format, args...)
	return v
}

// BarrierTerms are what a barrier asks for beyond a drained session.
type BarrierTerms struct {
	// Final is the id that the final message has or will have, if there is one.
	Final  events.MessageID
	Expect string
}

// standing returns the session and barrier that a verdict is about; b is nil if it is no longer up.
func (st *State) standing(id events.SessionID, name events.BarrierID) (s *session, b *barrier, v BarrierVerdict) {
	s = st.Sessions[st.Successor(id)]
	v = BarrierVerdict{Step: BarrierPasses, Session: s.view, Enforced: s.Presence.Inbox.Guarded}
	if b = s.Seal.Barrier; b == nil || b.ID != name {
		return s, nil, v.fails(FaultUnsealed, "the session was unsealed while the barrier ran")
	}
	return s, b, v
}

// JudgeBarrier says whether a known session is drained and done.
func (st *State) JudgeBarrier(id events.SessionID, name events.BarrierID, terms BarrierTerms) BarrierVerdict {
	s, b, v := st.standing(id, name)
	if b == nil {
		return v
	}
	final := st.busMessages[terms.Final]
	finalToSend := terms.Final != "" && final == nil
	switch {
	case final != nil && final.State == bus.Nacked:
		return v.fails(FaultFinalNacked, "the final message was nacked (%s): %s", final.Reason, final.Cause)
	case s.processless() && s.Presence.QueueUnread:
		return v.fails(FaultNoProcess, "the session is %s, and input may wait for it: %s", s.view.ExecutionState, s.Presence.Evidence)
	case s.processless() && !s.wakes() && (finalToSend || !s.atRest() && !s.Unrepaired):
		return v.fails(FaultNoProcess, "the session is %s, so it cannot take the mail that waits for it: %s", s.view.ExecutionState, s.Presence.Evidence)
	case !s.Quiet:
		return v.waits("waiting until it is drained: %s", s.undrained())
	case finalToSend:
		v.Step = BarrierSendsFinal
		return v
	}
	if final != nil {
		v.Reply = final.Reply
		if terms.Expect != "" && !hasLine(final.Reply, terms.Expect) {
			return v.fails(FaultUnexpected, "the reply to the final message has no line %q", terms.Expect)
		}
		if at := st.Sessions[final.session]; at.Effective > final.Generation || at != s && s.Effective > 0 {
			return v.fails(FaultBreached, "the session took other input after the final message")
		}
	}
	return st.judgeDone(s, b, v)
}

// judgeDone fails a drained session whose work is not done.
func (st *State) judgeDone(s *session, b *barrier, v BarrierVerdict) BarrierVerdict {
	var last events.TurnEnded
	var dropped *message
	// What was dropped before a /clear is no more done than what was dropped after it.
	for _, each := range st.predecessors(s) {
		if each.Last.Outcome != "" {
			last = each.Last
		}
		if i := slices.IndexFunc(each.Settled, func(m *message) bool { return m.unanswered() && m.Source != events.FromUser }); i >= 0 {
			dropped = each.Settled[i]
		}
	}
	switch nacked := st.busMessages[b.Nacked]; {
	case last.Outcome != "" && last.Outcome != events.Completed:
		return v.fails(FaultLastTurnFailed, "its last turn did not complete: %s", failureOf(last).cause)
	case nacked != nil:
		return v.fails(FaultMailNacked, "message %s was nacked (%s): %s", nacked.ID, nacked.Reason, nacked.Cause)
	case dropped != nil:
		return v.fails(FaultUnanswered, "message %[1]s is unanswered (%[2]s); `ccbus resend %[1]s` or `ccbus dismiss %[1]s`", dropped.ID, dropped.Reason)
	}
	return v
}

// JudgeBreach says whether input got in after a barrier had passed. It waits
// while that is open: a client queues a message before its hook refuses it.
func (st *State) JudgeBreach(id events.SessionID, name events.BarrierID) BarrierVerdict {
	s, b, v := st.standing(id, name)
	switch {
	case b == nil && s.Seal.Lasting && s.Seal.Held == name:
		return BarrierVerdict{Step: BarrierPasses, Session: v.Session, Enforced: v.Enforced}
	case b == nil:
		return v
	case !b.Passed:
		return v.fails(FaultBreached, "the barrier was concluded before it had passed")
	case b.Breached || s.Effective > b.Generation:
		return v.fails(FaultBreached, "the session took input after the barrier had passed")
	case !s.Quiet:
		return v.waits("%s", s.undrained())
	}
	return v
}

func hasLine(text, want string) bool {
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == strings.TrimSpace(want) {
			return true
		}
	}
	return false
}
