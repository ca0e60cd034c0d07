package projections

import (
	"errors"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// State is the fold of a log. It is not safe for concurrent use, but any number
// of readers may share it between calls of Apply.
type State struct {
	machine events.Machine
	stored
	// busMessages indexes bus mail, whose ids are unique across sessions.
	busMessages map[events.MessageID]*message
}

// stored is what a snapshot holds. Its tags, and those below it, are stored format.
type stored struct {
	Sessions map[events.SessionID]*session `msgpack:"sessions"`
	// BusSeq is the Seq of the last frame of events.BusSession.
	BusSeq     uint64                     `msgpack:"busSeq,omitempty"`
	HeldClaims map[events.ClaimName]claim `msgpack:"claims"`
	// Token is the highest that any claim has had.
	Token uint64 `msgpack:"token,omitempty"`
	// Expected holds native messages that their receiver has not shown yet.
	Expected map[events.SessionID][]expectedPeerMessage `msgpack:"expected"`
	// ProbedAt is when mail last went to a session that had hit a limit.
	ProbedAt events.Time     `msgpack:"probedAt,omitempty"`
	Outbox   outbox          `msgpack:"outbox"`
	Settings events.Settings `msgpack:"settings,omitempty"`
	// Served and Verdicts hold what recent requests need if they are repeated, or are still waiting.
	Served   []servedRequest `msgpack:"served,omitempty"`
	Verdicts []verdict       `msgpack:"verdicts,omitempty"`
	// UnknownKinds names the events in the log that this build could not apply.
	UnknownKinds []events.Kind `msgpack:"unknownKinds,omitempty"`
}

// New returns the state of an empty log on the named machine.
func New(machine events.Machine) *State {
	return &State{
		machine: machine,
		stored: stored{
			Sessions:   map[events.SessionID]*session{},
			HeldClaims: map[events.ClaimName]claim{},
			Expected:   map[events.SessionID][]expectedPeerMessage{},
		},
		busMessages: map[events.MessageID]*message{},
	}
}

// Rename gives the machine another name. The log holds none for it.
func (st *State) Rename(machine events.Machine) {
	st.machine = machine
	for _, s := range st.Sessions {
		s.view.Machine = machine
	}
}

// Changes are the views that one frame changed.
type Changes struct {
	Sessions []bus.Session
	// Receipts leaves out those that a first scan found settled.
	Receipts []bus.Receipt
	// Touched are the entities for which another step may now be due.
	Touched []Entity
}

// ErrStale is the error for a frame that is not later than its session's last.
var ErrStale = errors.New("the frame repeats an earlier one")

// Seq returns the Seq of a session's last frame.
func (st *State) Seq(id events.SessionID) uint64 {
	if id == events.BusSession {
		return st.BusSeq
	}
	if s := st.Sessions[id]; s != nil {
		return s.Seq
	}
	return 0
}

// Apply folds in the next frame of the log. A stale frame changes nothing.
func (st *State) Apply(frame events.Frame) (Changes, error) {
	if frame.Seq <= st.Seq(frame.Session) {
		return Changes{}, ErrStale
	}
	f := fold{State: st, now: frame.At, history: frame.History}
	if frame.Session == events.BusSession {
		st.BusSeq = frame.Seq
		f.applyAll(nil, frame.Events)
	} else {
		s := f.session(frame.Session)
		s.take(frame)
		f.applyAll(s, frame.Events)
		s.readTo(frame)
	}
	changes := Changes{Touched: f.touched}
	for _, k := range kinds {
		if k.finish != nil {
			k.finish(&f, &changes)
		}
	}
	return changes, nil
}

// applyAll offers each event of a frame to each kind. s is nil for a frame of events.BusSession.
func (f *fold) applyAll(s *session, list []events.Event) {
	for i, e := range list {
		f.ahead = list[i+1:]
		if e, ok := e.(events.Unknown); ok && !slices.Contains(f.UnknownKinds, e.Kind) {
			f.UnknownKinds = append(f.UnknownKinds, e.Kind)
		}
		for _, k := range kinds {
			if s != nil && k.apply != nil {
				k.apply(f, s, e)
			} else if s == nil && k.applyToBus != nil {
				k.applyToBus(f, e)
			}
		}
	}
}

// fold is the application of one frame.
type fold struct {
	*State
	now     events.Time
	history bool
	// ahead holds the events of the frame that follow the one being applied.
	ahead []events.Event
	// These list what the frame may have changed.
	sessions       []*session
	messages       []*message
	remoteMessages []*remoteMessage
	touched        []Entity
}

// session returns a session that the frame may change, creating it if need be.
func (f *fold) session(id events.SessionID) *session {
	s := f.Sessions[id]
	if s == nil {
		s = &session{id: id}
		f.Sessions[id] = s
	}
	if !s.touched {
		s.touched = true
		f.sessions = append(f.sessions, s)
	}
	return s
}

// touch marks a message whose receipt has changed.
func (f *fold) touch(m *message) {
	if !m.touched {
		m.touched = true
		f.messages = append(f.messages, m)
	}
}
