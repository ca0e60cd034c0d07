package projections

import (
	"errors"
	"reflect"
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
	ProbedAt events.Time `msgpack:"probedAt,omitempty"`
	Outbox   outbox      `msgpack:"outbox"`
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
	// Touched are the sessions for which something else may now be due.
	Touched []events.SessionID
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
		for _, e := range frame.Events {
			f.applyToBus(e)
		}
		return f.finish(), nil
	}

	s := f.session(frame.Session)
	s.take(frame)
	for i, e := range frame.Events {
		f.ahead = frame.Events[i+1:]
		f.apply(s, e)
	}
	s.readTo(frame)
	return f.finish(), nil
}

// fold is the application of one frame.
type fold struct {
	*State
	now     events.Time
	history bool
	// ahead holds the events of the frame that follow the one being applied.
	ahead    []events.Event
	sessions []*session
	messages []*message
	posts    []*post
}

func (f *fold) applyToBus(e events.Event) {
	if e, ok := e.(events.Pruned); ok {
		f.prune(e.Before)
		f.Outbox.prune(e.Before)
	}
	f.applyToOutbox(e)
}

func (f *fold) apply(s *session, e events.Event) {
	switch e := e.(type) {
	case events.Described:
		s.Profile = e.Profile
	case events.PresenceChanged:
		f.presenceChanged(s, e)
	case events.Active:
		f.active(s, e.At)
	case events.Quiet:
		f.quiet(s)
	case events.Superseded:
		f.superseded(s, e)
	case events.Succeeded:
		f.succeeded(s, e)
	case events.Damaged:
		s.damaged(e.Damage)
	case events.Rescanned:
		f.rescan(s, e)
	case events.ClockSetBack:
		f.clockSetBack(s)

	case events.TurnStarted:
		f.turnStarted(s, e)
	case events.TurnEnded:
		f.turnEnded(s, e)
	case events.ContinueArmed:
		f.continueArmed(s)
	case events.ContinueOff:
		f.giveUpContinue(s, e.At)

	case events.MessageHeld:
		f.messageWaits(s, e.Message, bus.Held, e.Detail)
	case events.MessageQueued:
		f.messageWaits(s, e.Message, bus.Queued, "")
	case events.MessageTaken:
		f.messageTaken(s, e)
	case events.MessageLost:
		f.messageLost(s, e)
	case events.PeerSent:
		f.peerSent(s, e)

	case events.MessageStored:
		f.messageStored(s, e.Message)
	case events.DeliveryStarted:
		f.deliveryStarted(s, e)
	case events.DeliveryFailed:
		f.deliveryFailed(s, e)
	case events.NeverShown:
		f.neverShown(s, e)
	case events.Nacked:
		f.nacked(s, e)
	case events.Confirmed:
		f.confirmed(s, e)
	case events.Replied:
		f.replied(s, e)
	case events.NoticeSettled:
		s.noticeSettled(e.ID)
	case events.Dismissed:
		f.dismissed(s, e.ID)

	case events.Sealed:
		s.sealed(e.By)
	case events.Unsealed:
		s.Seal = seal{}
	case events.BarrierRaised:
		s.barrierRaised(e)
	case events.BarrierPassed:
		s.barrierPassed(e)
	case events.BarrierEnded:
		s.barrierEnded(e)
	case events.Claimed:
		f.HeldClaims[e.Name], f.Token = claim{s.id, e.Token, f.now}, max(f.Token, e.Token)
	case events.Released:
		delete(f.HeldClaims, e.Name)
	}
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

// finish derives what follows from the frame as a whole, and renders the views.
func (f *fold) finish() Changes {
	var changes Changes
	for _, s := range f.sessions {
		f.turnAwayUndeliverable(s)
		f.comeToRest(s)
		f.explainPending(s)
		s.touched = false
		changes.Touched = append(changes.Touched, s.id)
		if view := f.render(s); !reflect.DeepEqual(view, s.view) {
			s.Revision++
			view.Revision = s.Revision
			s.view = view
			changes.Sessions = append(changes.Sessions, view)
		}
	}
	f.messages = slices.DeleteFunc(f.messages, func(m *message) bool {
		m.touched = false
		return m.hidden()
	})
	for _, m := range f.messages {
		m.Revision++
		if !f.history || m.Revision > 1 && m.Bus != nil || !m.State.Final() || m.corrected {
			changes.Receipts = append(changes.Receipts, f.receipt(m))
		}
		m.corrected = false
	}
	for _, p := range f.posts {
		changes.Receipts = append(changes.Receipts, p.receipt())
	}
	for _, s := range f.sessions {
		s.archive(f.now)
	}
	return changes
}
