package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Open folds what a store holds, and queues the views that the last run did not publish.
func Open(ctx context.Context, s *store.Store, machine events.Machine) (*Engine, error) {
	e := &Engine{store: s, changed: make(chan struct{}), failed: make(chan struct{})}
	extent, err := s.Log.Extent(ctx)
	if err != nil {
		return nil, err
	}
	r, err := restore(s, store.Latest, machine)
	if errors.Is(err, events.ErrNewerFormat) {
		return nil, err
	}
	// The log behind it is still there, so a latest snapshot that is damaged costs only time.
	if err != nil || r.position == 0 || r.position+1 < extent.First {
		if r, err = restore(s, store.Base, machine); errors.Is(err, events.ErrNewerFormat) {
			return nil, err
		} else if err != nil {
			e.problems = append(e.problems, fmt.Sprintf("%v, so mail, seals and claims from before the log's start are lost", err))
		}
	}
	if r.replaced || r.position > extent.Last {
		e.problems = append(e.problems, "the log has lost its end; the last snapshot stands in for it, and mail that was stored after that is lost")
		if err := r.rebase(s, extent.Last); err != nil {
			return nil, err
		}
		s.Views.Published, s.Views.Empty = 0, true
	}
	e.saved = r.position
	err = r.replay(ctx, s.Log, extent.Last, func(at store.Position, changes projections.Changes) {
		if at > s.Views.Published && !s.Views.Empty {
			s.Views.Add(at, changes.Sessions, changes.Receipts)
		}
	})
	if err != nil {
		return nil, err
	}
	if lost := max(r.holes+int(max(extent.Last, s.Views.Published, r.position)-r.position), extent.Holes); lost > 0 {
		e.problems = append(e.problems, fmt.Sprintf("%d frames are missing from the log; what the transcripts show is read again, but mail that was only in them is lost", lost))
	}
	e.state, e.position = r.state, max(r.position, extent.Last)
	if extent.First > 1 {
		// No frame is purged before the receipts of its time have been pruned.
		if e.pruned, err = e.firstFrameAt(ctx); err != nil {
			return nil, err
		}
	}
	if s.Views.Empty || s.Views.Published > e.position {
		e.republish(ctx, everyView)
	}
	return e, nil
}

// replay is a fold of the log up to a position.
type replay struct {
	state    *projections.State
	position store.Position
	// holes counts the positions that it has found empty.
	holes int
	// replaced: it comes from a snapshot of another log.
	replaced bool
}

// restore starts a replay from a snapshot. With an error, it starts from nothing.
func restore(s *store.Store, name store.SnapshotName, machine events.Machine) (replay, error) {
	snapshot, err := s.Load(name)
	if err != nil || snapshot.State == nil {
		return replay{state: projections.New(machine)}, err
	}
	state, err := projections.Restore(machine, snapshot.State)
	if err != nil {
		return replay{state: projections.New(machine)}, fmt.Errorf("%s: %w", name, err)
	}
	return replay{state: state, position: snapshot.Through, replaced: snapshot.Log != events.At(s.Log.Created)}, nil
}

// rebase makes the state the one that the log goes on from.
func (r *replay) rebase(s *store.Store, last store.Position) error {
	r.position = last
	return errors.Join(r.save(s, store.Base), r.save(s, store.Latest))
}

func (r *replay) save(s *store.Store, name store.SnapshotName) error {
	data, err := r.state.Snapshot()
	if err != nil {
		return err
	}
	return s.Save(name, r.position, data)
}

// apply folds in one message of the log, unless it is no frame or a copy of one.
func (r *replay) apply(at store.Position, frame events.Frame) (changes projections.Changes) {
	r.holes += int(at - r.position - 1)
	if r.position = at; frame.Session != "" {
		changes, _ = r.state.Apply(frame)
	}
	return changes
}

// replay folds in the log up to a position.
func (r *replay) replay(ctx context.Context, log *store.Log, last store.Position, changed func(store.Position, projections.Changes)) error {
	return log.Read(ctx, "", r.position, func(at store.Position, frame events.Frame) bool {
		changed(at, r.apply(at, frame))
		return at < last
	})
}

// Rebuild derives the state again from the base and the log, and publishes it.
func (e *Engine) Rebuild(ctx context.Context) error {
	e.keeping.Lock()
	defer e.keeping.Unlock()
	e.writing.Lock()
	defer e.writing.Unlock()
	r, err := restore(e.store, store.Base, e.state.Machine())
	if err == nil {
		err = r.replay(ctx, e.store.Log, e.position, func(store.Position, projections.Changes) {})
	}
	if err == nil && (r.holes > 0 || r.position < e.position) {
		err = errors.New("the log has gaps, so the views as they stand know more than it does")
	}
	if err == nil {
		err = errors.Join(e.store.Views.Flush(), r.save(e.store, store.Latest))
	}
	if err != nil {
		return fmt.Errorf("rebuild the views: %w", err)
	}
	e.mu.Lock()
	e.state, e.position, e.saved = r.state, r.position, r.position
	e.announce()
	e.mu.Unlock()
	changes := e.republish(ctx, everyView)
	changes.Touched = e.state.Entities()
	for _, listener := range e.listeners {
		listener(changes)
	}
	return nil
}

// selection says which views are published again.
type selection bool

const (
	everyView selection = true
	// missingViews are those that matter now and that the stream does not hold.
	missingViews selection = false
)

// republish queues sessions and their pending receipts. The caller holds writing.
func (e *Engine) republish(ctx context.Context, which selection) (all projections.Changes) {
	wanted := func(subject string) bool { return which == everyView || !e.store.Views.Has(ctx, subject) }
	for s := range e.state.Views() {
		if which == missingViews && !projections.IsCurrent(s, time.Now()) {
			continue
		}
		if wanted(wire.SessionSubject(s.Machine, s.SessionID)) {
			all.Sessions = append(all.Sessions, *s)
		}
		for _, r := range e.state.PendingReceipts(s.SessionID) {
			if wanted(wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID)) {
				all.Receipts = append(all.Receipts, r)
			}
		}
	}
	e.store.Views.Add(e.position, all.Sessions, all.Receipts)
	return all
}
