package projections

import (
	"errors"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A barrier is a state machine. Requests move it into a phase (barrier_commands.go), and
// steps that fall due move it on (barrier_due.go):
//
//	raise ─► draining ─► fails: the seal is lifted
//	            │        passes: the seal lasts
//	            └─ passes with Hold ─► resting ─ conclude ─► concluding ─► fails, or the seal lasts

// phase says what a barrier is waiting for.
type phase string

const (
	// resting waits for the caller: to conclude, or to repeat its request after a restart of the daemon.
	resting phase = ""
	// draining waits until the session is drained and done.
	draining phase = "draining"
	// concluding waits until it is clear whether a message got in while the caller's command ran.
	concluding phase = "concluding"
)

type barrier struct {
	ID     events.BarrierID    `msgpack:"id"`
	By     events.Party        `msgpack:"by,omitempty"`
	Caller events.Process      `msgpack:"caller,omitempty"`
	Terms  events.BarrierTerms `msgpack:"terms,omitempty"`
	Phase  phase               `msgpack:"phase,omitempty"`
	Final  events.MessageID    `msgpack:"final,omitempty"`
	// RaisedAt is when the barrier was first raised, and Since when the phase began.
	RaisedAt events.Time `msgpack:"raised,omitempty"`
	Since    events.Time `msgpack:"since,omitempty"`
	// Nacked is the first bus message that was nacked while the barrier stood.
	Nacked    events.MessageID        `msgpack:"nacked,omitempty"`
	Inspected events.BarrierInspected `msgpack:"inspected,omitempty"`
	// Passed is set once the session has been found drained and done, at Generation.
	Passed     bool   `msgpack:"passed,omitempty"`
	Generation uint64 `msgpack:"gen,omitempty"`
	// Breached is set if a turn began after the barrier had passed.
	Breached bool `msgpack:"breached,omitempty"`
}

var barrierKind = kind{
	apply: applyToBarrier,
	prune: func(st *State, before events.Time) {
		st.Verdicts = shrunk(st.Verdicts, func(v verdict) bool { return v.At < before })
	},
	finish: func(f *fold, changes *Changes) {
		for _, s := range f.sessions {
			if s.Seal.Barrier != nil {
				changes.Touched = append(changes.Touched, barrierEntity(s.id))
			}
		}
	},
	entities: func(st *State) (all []Entity) {
		for s := range st.sessionsWithBarrier {
			all = append(all, barrierEntity(s.id))
		}
		return all
	},
}

func applyToBarrier(f *fold, s *session, e events.Event) {
	if e, ok := e.(events.BarrierRaised); ok {
		f.barrierRaised(s, e)
	}
	b := s.Seal.Barrier
	if b == nil {
		return
	}
	switch e := e.(type) {
	case events.BarrierSuspended:
		b.Phase = resting
	case events.BarrierInspected:
		b.Inspected = e
	case events.BarrierPassed:
		if b.ID == e.ID {
			b.Phase, b.Passed, b.Generation = resting, true, e.Generation
		}
	case events.BarrierConcluding:
		b.Phase, b.Since = concluding, f.now
	case events.BarrierEnded:
		if b.ID == e.ID {
			f.barrierEnded(s, b, e)
		}
	case events.ClockSetBack:
		b.Since = min(b.Since, f.now)
	}
}

func (f *fold) barrierRaised(s *session, e events.BarrierRaised) {
	if s.close(e.By); s.Seal.Barrier == nil || s.Seal.Barrier.ID != e.ID {
		s.Seal.Barrier = &barrier{ID: e.ID, RaisedAt: f.now}
	}
	b := s.Seal.Barrier
	b.By, b.Caller, b.Terms, b.Final, b.Since, b.Inspected = e.By, e.Caller, e.Terms, e.Final, f.now, events.BarrierInspected{}
	// The first release logged no terms. Its barriers rest until their requests are repeated.
	if e.Terms.Run != "" {
		b.Phase = draining
	}
	if v := f.lastVerdict(s.id, e.ID); v != nil {
		v.Void = true
	}
}

func (f *fold) barrierEnded(s *session, b *barrier, e events.BarrierEnded) {
	s.Seal.Barrier = nil
	if e.Succeeded {
		s.Seal.Lasting, s.Seal.OnlyFor, s.Seal.SucceededBarrier = true, "", e.ID
	}
	f.noteVerdict(s, b, e)
}

func (st *State) sessionsWithBarrier(yield func(*session) bool) {
	for _, s := range st.Sessions {
		if s.Seal.Barrier != nil && !yield(s) {
			return
		}
	}
}

// standing returns a known session's successor after any /clear, and the barrier on that successor if it has this id.
func (st *State) standing(session events.SessionID, id events.BarrierID) (*session, *barrier) {
	s := st.Sessions[st.Successor(session)]
	if b := s.Seal.Barrier; b != nil && b.ID == id {
		return s, b
	}
	return s, nil
}

// finalID returns the id of the barrier's final message, or "" if it has none.
func (b *barrier) finalID() events.MessageID {
	if b.Terms.Run == "" {
		return events.DeriveID("barrier", string(b.ID)) // The first release logged neither terms nor this id.
	}
	return b.Final
}

// BarrierProgress is where a barrier stands, for the request that waits for it.
type BarrierProgress struct {
	// Done is set when the request has its answer, which is Result or Err.
	Done   bool
	Result bus.BarrierResult
	Err    error
	// WaitsFor says in words what a barrier that is draining waits for.
	WaitsFor string
}

// BarrierProgress says where a barrier stands. With hold, the request has its answer once the checks
// have passed, although the barrier stays up for the caller's command.
func (st *State) BarrierProgress(session events.SessionID, id events.BarrierID, hold bool) BarrierProgress {
	s, b := st.standing(session, id)
	if b != nil && b.Phase == draining && !s.IsDrained {
		return BarrierProgress{WaitsFor: st.waitingToDrain(s)}
	} else if b != nil && (b.Phase != resting || !b.Passed || !hold) {
		return BarrierProgress{}
	}
	v := verdict{ID: id, Session: s.id, Generation: s.Generation}
	switch last := st.lastVerdict(session, id); {
	case b != nil:
		v.OK, v.Generation, v.Head, v.Dirty, v.Final = true, b.Generation, b.Inspected.Head, b.dirtyFiles(), b.finalID()
	case last != nil && !last.Void:
		v = *last
	case s.Seal.Lasting && s.Seal.SucceededBarrier == id:
		v.OK = true
	default:
		v.Reason, v.Detail = bus.BarrierUnsealed, unsealedDetail
	}
	if v.Reason == barrierUnreadable {
		return BarrierProgress{Done: true, Err: errors.New(v.Detail)}
	}
	result := st.result(v)
	result.Repeated = hold && v.OK && v.Acted
	return BarrierProgress{Done: true, Result: result}
}

func (st *State) result(v verdict) bus.BarrierResult {
	s := st.Sessions[v.Session]
	result := bus.BarrierResult{
		OK: v.OK, Reason: v.Reason, Detail: bus.Text(v.Detail), ID: v.ID, SessionID: s.id, Machine: st.machine,
		Generation: v.Generation, Enforced: s.Presence.Inbox.Guarded, QueueIsExact: s.Presence.QueueExact, Head: bus.Text(v.Head), DirtyFiles: v.Dirty,
	}
	if final := st.busMessages[v.Final]; final != nil && final.State == bus.Acked {
		result.Reply = bus.Text(final.Reply)
	}
	return result
}
