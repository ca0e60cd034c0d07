package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
)

// mostSalvages bounds the tries of one write, while something keeps deleting the store's files.
const mostSalvages = 5

// Mend checks the store's files. If any is damaged or has gone, it writes a sound store from the state in memory.
func (e *Engine) Mend(depth store.Depth) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	return e.mend(depth)
}

func (e *Engine) mend(depth store.Depth) (err error) {
	for range mostSalvages {
		if err = e.store.Check(depth); !e.store.Damage.Any() || errors.Is(err, store.ErrNotHeld) {
			break
		}
		if err = e.salvage(); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("the store in %s cannot be made sure of: %w", e.store.Dir, err)
	}
	return nil
}

// salvage rewrites a store that has been found damaged. The caller holds writing.
func (e *Engine) salvage() error {
	damage := e.store.Damage
	if !damage.Any() {
		return nil
	}
	if err := e.rewrite(store.Rewrite{}); err != nil {
		return err
	}
	if damage.Views {
		e.republish(context.Background(), finalReceiptsToo)
	}
	return nil
}

// rewrite has the store hold the state, and of its streams what r keeps. The caller holds writing.
func (e *Engine) rewrite(r store.Rewrite) error {
	r.State, r.Position = e.state.Snapshot, e.position
	err := e.store.Rewrite(context.Background(), r)
	if errors.Is(err, store.ErrStreamsDown) {
		e.fail(fmt.Errorf("the store in %s cannot be written: %w", e.store.Dir, err))
	}
	return err
}

// append returns once the frames are in a file that the next start will find. The server also confirms
// a write to a file that has been deleted, so the files are checked before the write and after it.
func (e *Engine) append(frames []events.Frame) ([]store.Position, error) {
	for range mostSalvages {
		if err := e.mend(store.LogOnly); err != nil {
			return nil, err
		}
		positions, err := e.store.Log.Append(frames)
		depth := store.LogOnly
		if err != nil {
			depth = store.WithViews
		}
		unsure := e.store.Check(depth)
		switch {
		case e.store.Damage.Any():
			// The salvage drops what is on disk of this append.
		case err != nil || errors.Is(unsure, store.ErrNotHeld):
			e.fail(fmt.Errorf("the log cannot be written in %s: %w", e.store.Dir, cmp.Or(unsure, err)))
			return nil, context.Cause(e.Writable)
		default:
			return positions, nil
		}
	}
	return nil, fmt.Errorf("the store in %s is damaged again as soon as it is written", e.store.Dir)
}

// Publish publishes views until ctx ends, or a write to a sound store fails.
func (e *Engine) Publish(ctx context.Context) error {
	for e.store.Views.Run(ctx) != nil {
		e.writing.Lock()
		err := cmp.Or(e.mend(store.WithViews), e.store.Views.Flush())
		e.writing.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}
