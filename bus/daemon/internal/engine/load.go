package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Open derives the state from a store's snapshot and log, and queues the views that the last run did not
// publish. After damage it reports what is lost, and makes the store sound again.
func Open(ctx context.Context, s *store.Store, machine events.Machine) (*Engine, error) {
	e := &Engine{store: s, changed: make(chan struct{})}
	e.Writable, e.fail = context.WithCancelCause(context.Background())
	extent, err := s.Log.Extent(ctx)
	if err != nil {
		return nil, err
	}
	r, err := restoreNewest(s, machine)
	if err != nil {
		return nil, err
	}
	e.saved = r.position
	err = r.replay(ctx, s.Log, extent.Last, func(at store.Position, changes projections.Changes) {
		if at > s.Views.Published && !s.Views.Empty {
			s.Views.Add(at, e.viewsIn(changes, machine), false)
		}
	})
	if err != nil {
		return nil, err
	}
	e.state, e.position = r.state, max(r.position, extent.Last, s.Views.Published)
	var loss string
	switch lost := r.holes + int(e.position-r.position); {
	case e.saved < s.BasePosition():
		loss = "the store has lost both snapshots; what the transcripts show is read again, but older bus messages, seals and claims are lost"
	case lost > 0:
		loss = fmt.Sprintf("frames are missing from the log (%d); what the transcripts show is read again, but bus messages, seals and claims that were only in them are lost", lost)
	case e.position > extent.Last && !s.Damage.Log:
		loss = "the log has lost its end; the last snapshot stands in for it, and bus messages, seals and claims from after that are lost"
	}
	if loss != "" {
		err = e.reportLoss(loss)
	}
	s.Damage.Log = s.Damage.Log || r.holes > 0 || r.position != extent.Last || e.position != extent.Last || e.saved < s.BasePosition()
	if err == nil && extent.First > 1 {
		// No frame is purged before the receipts of its time have been pruned.
		e.PrunedBefore, err = e.firstFrameAt(ctx)
	}
	if err != nil {
		return nil, err
	}
	if s.Views.Empty || s.Views.Renamed || s.Damage.Log {
		e.republish(ctx, everyView)
	}
	return e, e.salvage()
}

// reportLoss says what the log has lost, and which waiting messages that may concern.
func (e *Engine) reportLoss(loss string) error {
	loss += ", so send again any message that has no receipt"
	if doubted := e.state.DoubtDeliveries(); len(doubted) > 0 {
		loss += "; these may have been delivered or cancelled already, and any that goes says that it may be a repeat: " + store.Named(doubted)
	}
	return e.store.Report.Add("%s", loss)
}

// restoreNewest starts a replay from the newest snapshot that is sound.
func restoreNewest(s *store.Store, machine events.Machine) (replay, error) {
	r, err := restore(s, store.Latest, machine)
	if err != nil && !store.Unreadable(err) {
		s.Damage.Log, err = true, s.Report.Add("store/%s was found damaged at a start, and the log stands in for it", store.Latest)
	}
	if err != nil || r.position > 0 && r.position >= s.BasePosition() {
		return r, err
	}
	// The store has reported a base that is damaged.
	if base, err := restore(s, store.Base, machine); store.Unreadable(err) || base.position > r.position {
		return base, err
	}
	return r, nil
}

// replay is the state that the log gives up to a position.
type replay struct {
	state    *projections.State
	position store.Position
	// holes counts the positions at which the log held nothing.
	holes int
}

// restore starts a replay from a snapshot. If the snapshot is missing or gives an error, the replay starts from an empty state.
func restore(s *store.Store, name store.SnapshotName, machine events.Machine) (replay, error) {
	var state *projections.State
	snapshot, err := s.Load(name, func(r io.Reader) (err error) {
		state, err = projections.Restore(machine, r)
		return err
	})
	if err != nil || state == nil {
		return replay{state: projections.New(machine)}, err
	}
	return replay{state: state, position: snapshot.Through}, nil
}

// apply moves past one entry of the log. An entry that is no frame, or a copy of an earlier frame, changes nothing.
func (r *replay) apply(at store.Position, frame events.Frame) (changes projections.Changes) {
	r.holes += int(at - r.position - 1)
	if r.position = at; frame.Session != "" {
		changes, _ = r.state.Apply(frame)
	}
	return changes
}

// replay applies the log up to last, and passes what each frame changes to changed.
func (r *replay) replay(ctx context.Context, log *store.Log, last store.Position, changed func(store.Position, projections.Changes)) error {
	return log.Read(ctx, "", r.position, func(at store.Position, frame events.Frame) bool {
		changed(at, r.apply(at, frame))
		return at < last
	})
}

// Rebuild derives the state again from the base snapshot and the log, and publishes its views.
func (e *Engine) Rebuild(ctx context.Context) error {
	e.keeping.Lock()
	defer e.keeping.Unlock()
	e.writing.Lock()
	defer e.writing.Unlock()
	var r replay
	err := e.mend(store.EveryByte)
	if err == nil {
		r, err = restore(e.store, store.Base, e.state.Machine())
	}
	if err == nil {
		err = r.replay(ctx, e.store.Log, e.position, func(store.Position, projections.Changes) {})
	}
	if err == nil && (r.holes > 0 || r.position < e.position) {
		err = errors.New("the log has gaps, so the views as they stand know more than it does")
	}
	if err == nil {
		err = errors.Join(e.store.Views.Flush(), e.store.Save(store.Latest, r.position, r.state.Snapshot))
	}
	if err != nil {
		return fmt.Errorf("rebuild the views: %w", err)
	}
	e.update(func() { e.state, e.position, e.saved = r.state, r.position, r.position })
	changes := e.republish(ctx, everyView)
	changes.Touched = e.state.Entities()
	e.tellListeners(changes)
	return nil
}

// selection says which views are published again.
type selection int

const (
	everyView selection = iota
	// missingViews are the views of tasks, of current sessions and of their pending receipts that the stream does not hold.
	missingViews
	// finalReceiptsToo is for a stream that may have lost receipts before a durable consumer had read them.
	finalReceiptsToo
)

// republish queues the views of tasks, of sessions and of their pending receipts, and returns them. The caller holds writing.
func (e *Engine) republish(ctx context.Context, which selection) (all projections.Changes) {
	wanted := func(subject string) bool { return which != missingViews || !e.store.Views.Has(ctx, subject) }
	receiptsOf := e.state.PendingReceipts
	if which == finalReceiptsToo {
		receiptsOf, all.Receipts = e.state.Receipts, e.state.RemoteReceipts()
	}
	for s := range e.state.Views() {
		if which == missingViews && !projections.IsCurrent(s, time.Now()) {
			continue
		}
		if wanted(wire.SessionSubject(s.Machine, s.SessionID)) {
			all.Sessions = append(all.Sessions, *s)
		}
		for _, r := range receiptsOf(s.SessionID) {
			if wanted(wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID)) {
				all.Receipts = append(all.Receipts, r)
			}
		}
	}
	for _, t := range e.state.ListTasks(bus.TasksRequest{All: true}, Now()) {
		if wanted(wire.TaskSubject(t.Machine, t.TaskID)) {
			all.Tasks = append(all.Tasks, t)
		}
	}
	e.store.Views.Add(e.position, e.viewsIn(all, e.state.Machine()), false)
	return all
}
