package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Open derives the state from a store's snapshot and log, and queues the views that the last run did not publish.
func Open(ctx context.Context, s *store.Store, machine events.Machine) (*Engine, error) {
	e := &Engine{store: s, changed: make(chan struct{})}
	e.Writable, e.fail = context.WithCancelCause(context.Background())
	extent, err := s.Log.Extent(ctx)
	if err != nil {
		return nil, err
	}
	r, err := restore(s, store.Latest, machine)
	if errors.Is(err, events.ErrNewerFormat) {
		return nil, err
	}
	// The base snapshot and the log hold all that the latest snapshot does, so damage to the latest costs only time.
	if err != nil || r.position == 0 || r.position+1 < extent.First {
		if r, err = restore(s, store.Base, machine); errors.Is(err, events.ErrNewerFormat) {
			return nil, err
		} else if err != nil {
			e.Problems = append(e.Problems, fmt.Sprintf("%v, so messages, seals and claims from before the log's start are lost", err))
		}
	}
	if r.replaced || r.position > extent.Last {
		e.Problems = append(e.Problems, "the log has lost its end; the last snapshot stands in for it, and messages that were stored after that are lost")
		r.position = extent.Last // The log goes on from the snapshot's state.
		if err := errors.Join(r.save(s, store.Base), r.save(s, store.Latest)); err != nil {
			return nil, err
		}
		s.Views.Published, s.Views.Empty = 0, true
	}
	e.saved = r.position
	err = r.replay(ctx, s.Log, extent.Last, func(at store.Position, changes projections.Changes) {
		if at > s.Views.Published && !s.Views.Empty {
			s.Views.Add(at, changes.Sessions, changes.Receipts, false)
		}
	})
	if err != nil {
		return nil, err
	}
	if lost := max(r.holes+int(max(extent.Last, s.Views.Published, r.position)-r.position), extent.Holes); lost > 0 {
		e.Problems = append(e.Problems, fmt.Sprintf("%d frames are missing from the log; what the transcripts show is read again, but messages that were only in them are lost", lost))
	}
	e.state, e.position = r.state, max(r.position, extent.Last)
	if extent.First > 1 {
		// No frame is purged before the receipts of its time have been pruned.
		if e.PrunedBefore, err = e.firstFrameAt(ctx); err != nil {
			return nil, err
		}
	}
	if s.Views.Empty || s.Views.Published > e.position {
		e.republish(ctx, everyView)
	}
	return e, nil
}

// replay is the state that the log gives up to a position.
type replay struct {
	state    *projections.State
	position store.Position
	// holes counts the positions at which the log held nothing.
	holes int
	// replaced says that the snapshot belongs to an earlier log, which has been lost.
	replaced bool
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
	return replay{state: state, position: snapshot.Through, replaced: snapshot.Log != events.At(s.Log.Created)}, nil
}

func (r *replay) save(s *store.Store, name store.SnapshotName) error {
	return s.Save(name, r.position, r.state.Snapshot)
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
	e.update(func() { e.state, e.position, e.saved = r.state, r.position, r.position })
	changes := e.republish(ctx, everyView)
	changes.Touched = e.state.Entities()
	e.tellListeners(changes)
	return nil
}

// selection says which views are published again.
type selection bool

const (
	everyView selection = true
	// missingViews are the views of current sessions, and of their pending receipts, that the stream does not hold.
	missingViews selection = false
)

// republish queues the views of sessions and of their pending receipts, and returns them. The caller holds writing.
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
	e.store.Views.Add(e.position, all.Sessions, all.Receipts, false)
	return all
}
