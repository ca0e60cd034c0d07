package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	// checkpointFrames bounds what a start after a crash has to replay.
	checkpointFrames = 10_000
	compactEvery     = 6 * time.Hour
)

// Keep writes checkpoints and compacts the store, until ctx ends.
func (e *Engine) Keep(ctx context.Context, retention time.Duration, log *slog.Logger) {
	tick := time.NewTicker(min(retention, 30*time.Second))
	defer tick.Stop()
	var compacted events.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		err := e.Checkpoint(checkpointFrames)
		if now := Now(); now.Sub(compacted).Abs() >= min(retention, compactEvery) {
			compacted, err = now, errors.Join(err, e.Compact(ctx, now, retention))
			debug.FreeOSMemory()
		}
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot compact the store", "cause", err)
		}
	}
}

// Checkpoint saves the state as the latest snapshot, if the log has grown by so many frames since the last one.
func (e *Engine) Checkpoint(frames store.Position) error {
	e.keeping.Lock()
	defer e.keeping.Unlock()
	return e.checkpoint(frames)
}

func (e *Engine) checkpoint(frames store.Position) error {
	e.writing.Lock()
	unlock := sync.OnceFunc(e.writing.Unlock)
	defer unlock()
	position := e.position
	if position < e.saved+frames {
		return nil
	}
	err := e.store.Save(store.Latest, position, func(w io.Writer) error {
		err := e.state.Snapshot(w)
		unlock()
		// The views are flushed before the snapshot counts, because a start looks for unpublished views only in the frames after it.
		return errors.Join(err, e.store.Views.Flush())
	})
	if err == nil {
		e.saved = position
	}
	// An idle daemon would hold the garbage of the work so far for minutes.
	time.AfterFunc(time.Second, debug.FreeOSMemory)
	return err
}

// Compact forgets the settled history that was logged more than retention before
// now. The store is whole after each step, so a kill between two steps loses nothing.
func (e *Engine) Compact(ctx context.Context, now events.Time, retention time.Duration) error {
	e.keeping.Lock()
	defer e.keeping.Unlock()
	before := now.Add(-retention)
	first, err := e.firstFrameAt(ctx)
	if err != nil || first == 0 || first >= before {
		return err
	}
	_, err = e.Commit(projections.Prune{Before: before, At: now})
	if err == nil {
		err = e.checkpoint(1)
	}
	if err != nil {
		return err
	}
	through, err := e.advanceBase(ctx, before)
	if err == nil {
		err = e.store.Log.Purge(ctx, through)
	}
	if err == nil {
		err = e.store.Views.Purge(ctx, through)
	}
	if err != nil {
		return fmt.Errorf("purge the log: %w", err)
	}
	e.writing.Lock()
	defer e.writing.Unlock()
	e.republish(ctx, missingViews)
	return nil
}

// firstFrameAt returns the time of the log's first frame, or zero if it has none.
func (e *Engine) firstFrameAt(ctx context.Context) (at events.Time, err error) {
	err = e.store.Log.Read(ctx, "", 0, func(_ store.Position, frame events.Frame) bool {
		at = frame.At
		return at == 0
	})
	return at, err
}

// advanceBase applies the frames from before a time to the base snapshot, and returns the snapshot's new position.
func (e *Engine) advanceBase(ctx context.Context, before events.Time) (store.Position, error) {
	r, damage := restore(e.store, store.Base, Query(e, (*projections.State).Machine))
	err := e.store.Log.Read(ctx, "", r.position, func(at store.Position, frame events.Frame) bool {
		if frame.At >= before {
			return false
		}
		r.apply(at, frame)
		return true
	})
	if err != nil {
		return 0, err
	}
	if damage != nil || r.holes > 0 {
		// The latest snapshot still has what the base or the log has lost, so it becomes the base.
		if r, err = restore(e.store, store.Latest, r.state.Machine()); err != nil {
			return 0, err
		}
	}
	r.state.PruneAhead(before)
	return r.position, r.save(e.store, store.Base)
}
