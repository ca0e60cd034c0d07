package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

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
	if err := e.mend(store.LogOnly); err != nil {
		return err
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

// Compact forgets the settled history that was logged more than retention before now, and erases it from the store.
func (e *Engine) Compact(ctx context.Context, now events.Time, retention time.Duration) error {
	e.keeping.Lock()
	defer e.keeping.Unlock()
	before := now.Add(-retention)
	var purge store.Position
	var due bool
	err := e.store.Log.Read(ctx, "", 0, func(at store.Position, frame events.Frame) bool {
		if frame.At < before {
			purge, due = at, due || !projections.IsUpkeep(frame)
		}
		// A frame from a clock that was ahead must not keep the older frames after it.
		return frame.At < before || frame.At > now
	})
	if err != nil {
		return err
	}
	e.writing.Lock()
	defer e.writing.Unlock()
	if !due && !e.state.HasHistoryBefore(before) && !e.store.Views.HasReceiptBefore(ctx, before) {
		return e.eraseForgotten()
	}
	if _, err := e.commit(projections.Prune{Before: before, At: now}); err != nil {
		return err
	}
	if err := e.erase(purge, before); err != nil {
		return fmt.Errorf("purge the log: %w", err)
	}
	e.republish(ctx, missingViews)
	return nil
}

// Erase returns once no text that the state has forgotten is in the store.
func (e *Engine) Erase() error {
	e.keeping.Lock()
	defer e.keeping.Unlock()
	e.writing.Lock()
	defer e.writing.Unlock()
	return e.eraseForgotten()
}

func (e *Engine) eraseForgotten() error {
	if len(e.state.Unerased) == 0 {
		return nil
	}
	return e.erase(0, 0)
}

// erase rewrites the store without the forgotten text, the frames up to purge and the views from before a time.
// The log says what is still to be erased, so a start finishes what a crash has cut short. The caller holds both locks.
func (e *Engine) erase(purge store.Position, before events.Time) error {
	// The views that replace those with the text must be in the stream first.
	err := e.mend(store.WithViews)
	if err == nil {
		err = e.store.Views.Flush()
	}
	if err == nil {
		err = e.rewrite(store.Rewrite{Purge: purge, Before: before, Sessions: e.state.Unerased, Strip: e.state.Strip, Pending: e.state.PendingIDs(), Tasks: e.state.TaskIDs()})
	}
	if err == nil {
		e.saved = e.position
		e.store.Views.Add(e.position, store.Changed{Tasks: e.taskRelay.FromHub()}, false)
		_, err = e.commit(projections.NoteErased{})
	}
	time.AfterFunc(time.Second, debug.FreeOSMemory)
	return err
}

// firstFrameAt returns the time of the log's first frame, or zero if it has none.
func (e *Engine) firstFrameAt(ctx context.Context) (at events.Time, err error) {
	err = e.store.Log.Read(ctx, "", 0, func(_ store.Position, frame events.Frame) bool {
		at = frame.At
		return at == 0
	})
	return at, err
}
