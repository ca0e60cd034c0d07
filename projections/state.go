package projections

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// State is the fold of a log. It is not safe for concurrent use, but any number
// of readers may share it between calls of Apply.
type State struct {
	machine events.Machine
	stored
	// busMessages indexes the bus messages, whose ids are unique across sessions.
	busMessages map[events.MessageID]*message
	// questions lists those that call for attention, in no order.
	questions []question
	// senderNames are the names that this machine had when it stored them.
	senderNames []events.Machine
	// stranded has, by name, the gone sessions for which mail waits.
	stranded map[string][]events.SessionID
	taskIndex
}

// stored is what a snapshot holds. Its msgpack keys, and those of every type in it, must never change.
type stored struct {
	Sessions map[events.SessionID]*session `msgpack:"sessions"`
	// BusSeq is the Seq of the last frame of events.BusSession.
	BusSeq     uint64                     `msgpack:"busSeq,omitempty"`
	HeldClaims map[events.ClaimName]claim `msgpack:"claims"`
	// Token is the highest token that any claim has had.
	Token uint64 `msgpack:"token,omitempty"`
	// Bids are this machine's for the claims of other homes, and EndedBids are other machines' for its own.
	Bids      []*bid      `msgpack:"bids,omitempty"`
	EndedBids []*endedBid `msgpack:"endedBids,omitempty"`
	// Expected holds, by receiver, the peer messages that their receiver has not shown yet.
	Expected map[events.SessionID][]expectedPeerMessage `msgpack:"expected"`
	// ProbedAt is when a message was last delivered to any session that is at a usage limit.
	ProbedAt events.Time     `msgpack:"probedAt,omitempty"`
	Outbox   outbox          `msgpack:"outbox"`
	Settings events.Settings `msgpack:"settings,omitempty"`
	Alerts   alerts          `msgpack:"alerts,omitempty"`
	// Revocations are those of the hub's members that this machine has acted on.
	Revocations revocations `msgpack:"revocations,omitempty"`
	// Served holds what recent requests need if they are repeated, and Verdicts the barriers that have ended.
	Served   []servedRequest `msgpack:"served,omitempty"`
	Verdicts []verdict       `msgpack:"verdicts,omitempty"`
	// UnknownKinds names the events in the log that this build could not apply.
	UnknownKinds []events.Kind `msgpack:"unknownKinds,omitempty"`
	// PrunedBefore is the latest time before which receipts have been pruned. No rescan brings those back.
	PrunedBefore events.Time `msgpack:"prunedBefore,omitempty"`
	// Erasures says what each session has forgotten. Unerased has the sessions, of any machine, whose
	// stored frames and views may still hold some of that.
	Erasures map[events.SessionID]*erasure `msgpack:"erasures"`
	Unerased map[events.SessionID]bool     `msgpack:"unerased"`
	// KnownAccounts are those of which a session has learnt something.
	KnownAccounts []*account `msgpack:"accounts,omitempty"`
	// Tasks are in the order in which they were added. Those of this machine stand after those that they come after.
	Tasks []*task `msgpack:"tasks,omitempty"`
	// TakenOrders are about the tasks that other machines have sent here, and Withdrawals about those that this one has taken from others.
	TakenOrders map[events.TaskID]takenOrder `msgpack:"orders"`
	Withdrawals []withdrawal                 `msgpack:"withdrawals,omitempty"`
}

// New returns the state of an empty log on the named machine.
func New(machine events.Machine) *State {
	return &State{
		machine: machine,
		stored: stored{
			Sessions:    map[events.SessionID]*session{},
			HeldClaims:  map[events.ClaimName]claim{},
			Expected:    map[events.SessionID][]expectedPeerMessage{},
			Erasures:    map[events.SessionID]*erasure{},
			Unerased:    map[events.SessionID]bool{},
			TakenOrders: map[events.TaskID]takenOrder{},
			Outbox:      outbox{byID: map[events.MessageID]*remoteMessage{}},
		},
		busMessages: map[events.MessageID]*message{},
		stranded:    map[string][]events.SessionID{},
		taskIndex:   taskIndex{map[events.TaskID]*task{}, map[events.SessionID]*task{}},
	}
}

// Rename gives the machine another name. That needs no event, since the name is not taken from the log.
func (st *State) Rename(machine events.Machine) {
	st.machine = machine
	for _, s := range st.Sessions {
		s.view.Machine = machine
	}
	for _, t := range st.Tasks {
		t.view.Machine, t.view.AddedOn = st.ownerOf(t), t.addedOn(st)
	}
}

// Changes are the views that one frame changed.
type Changes struct {
	Sessions []bus.Session
	// Receipts leaves out the receipts that a first scan found already settled.
	Receipts []bus.Receipt
	Tasks    []bus.Task
	// RemovedTasks are the tasks that are forgotten, by `task rm` or by the retention.
	RemovedTasks []events.TaskID
	// OrderedTo are the machines for which there is a new order about a task.
	OrderedTo []bus.Machine
	// Touched are the entities for which another step may now be due.
	Touched []Entity
	// Ends is what the metrics count.
	Ends Ends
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
		s.noteFrame(frame)
		f.applyAll(s, frame.Events)
		s.noteCursor(frame)
	}
	changes := Changes{Touched: f.touched}
	for _, k := range kinds {
		if k.finish != nil {
			k.finish(&f, &changes)
		}
	}
	changes.Ends = f.ends
	return changes, nil
}

// applyAll offers each event of a frame to each kind. s is nil for a frame of events.BusSession.
func (f *fold) applyAll(s *session, list []events.Event) {
	for i, e := range list {
		f.ahead = list[i+1:]
		f.applyToStore(s, e)
		for _, k := range kinds {
			if s != nil && k.apply != nil {
				k.apply(f, s, e)
			} else if s == nil && k.applyToBus != nil {
				k.applyToBus(f, e)
			}
		}
	}
}

// applyToStore folds in the events that are about what the store holds, and so concern every kind.
func (f *fold) applyToStore(s *session, e events.Event) {
	switch e := e.(type) {
	case events.Unknown:
		if !slices.Contains(f.UnknownKinds, e.Kind) {
			f.UnknownKinds = append(f.UnknownKinds, e.Kind)
		}
	case events.Pruned:
		f.prune(e.Before)
	case events.Forgotten:
		f.forgotten(s, e)
	case events.Erased:
		clear(f.Unerased)
	case events.DamageDismissed:
		f.damageDismissed()
	}
}

// fold holds what Apply needs while it applies one frame.
type fold struct {
	*State
	now     events.Time
	history bool
	// ahead holds the events of the frame that follow the one being applied.
	ahead []events.Event
	// carried holds, by turn, the messages that the turn has carried in this frame.
	carried map[events.TurnKey][]*message
	// These list what the frame may have changed.
	sessions       []*session
	messages       []*message
	remoteMessages []*remoteMessage
	tasks          []*task
	removedTasks   []events.TaskID
	orderedTo      []bus.Machine
	touched        []Entity
	// queueChanged means that what the queued tasks wait for may have changed.
	queueChanged bool
	ends         Ends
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

// Snapshot encodes the state, so that the frames folded into it need not be read again.
func (st *State) Snapshot(w io.Writer) error { return events.MarshalTo(w, &st.stored) }

// Restore decodes what Snapshot wrote, in this version or an earlier one.
func Restore(machine events.Machine, r io.Reader) (*State, error) {
	st := New(machine)
	if err := events.UnmarshalFrom(r, &st.stored); err != nil {
		return nil, fmt.Errorf("decode the snapshot: %w", err)
	}
	st.Outbox.reindex()
	for id, s := range st.Sessions {
		s.id = id
		st.indexStranded(s)
	}
	st.indexTasks()
	for _, s := range st.Sessions {
		s.recount()
		s.view = st.render(s)
		for _, m := range slices.Concat(s.Settled, s.Pending) {
			if m.Bus != nil {
				st.busMessages[m.ID] = m
			}
		}
	}
	st.indexSenders()
	st.indexQuestions()
	return st, nil
}
