// Package engine is the log's one writer. It keeps the fold of the log in memory,
// so that a decision and the frames that record it are one step.
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// ErrBroken marks every commit from the first that could not be written. Only a
// start finds out how much of that reached the disk.
var ErrBroken = errors.New("the log cannot be written")

// Engine is safe for concurrent use.
type Engine struct {
	store *store.Store
	// pruned is when the log began at the start, if it had been purged by then.
	pruned events.Time

	// writing is held from a decision until its frames are folded in.
	writing   sync.Mutex
	listeners []func(projections.Changes)
	broken    error
	failed    chan struct{}
	// saved is the position of the latest snapshot.
	saved store.Position
	// keeping is held by whoever writes snapshots.
	keeping sync.Mutex

	mu       sync.RWMutex
	state    *projections.State
	position store.Position
	problems []string
	changed  chan struct{}
}

// Now is the time as the log has it.
func Now() events.Time { return events.At(time.Now()) }

// Listen has each later change passed to a function, in order. It must not block or commit.
func (e *Engine) Listen(listener func(projections.Changes)) {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.listeners = append(e.listeners, listener)
}

// Read calls a function with the state, which it must neither change nor keep.
func (e *Engine) Read(read func(*projections.State)) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	read(e.state)
}

// Query is Read for a result.
func Query[T any](e *Engine, query func(*projections.State) T) (result T) {
	e.Read(func(st *projections.State) { result = query(st) })
	return result
}

// Changed returns a channel that is closed at the next commit.
func (e *Engine) Changed() <-chan struct{} {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.changed
}

// Await calls done now and after each commit, until it returns true or ctx ends.
func (e *Engine) Await(ctx context.Context, done func() bool) error {
	for {
		changed := e.Changed()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Commit decides a command, and returns its frames once they are on disk and folded in.
// The state does not change between the decision and the fold.
func (e *Engine) Commit(c projections.Command) ([]events.Frame, error) {
	e.writing.Lock()
	defer e.writing.Unlock()
	return e.commit(c)
}

// CommitAndRead is Commit, and then Read with no other commit in between. It reads after a refusal too.
func (e *Engine) CommitAndRead(c projections.Command, read func(*projections.State)) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	_, err := e.commit(c)
	read(e.state)
	return err
}

func (e *Engine) commit(c projections.Command) ([]events.Frame, error) {
	if e.broken != nil {
		return nil, e.broken
	}
	frames, err := e.state.Decide(c, Now())
	if err != nil || len(frames) == 0 {
		return nil, err
	}
	positions, err := e.store.Log.Append(frames)
	if err != nil {
		e.broken = fmt.Errorf("%w in %s: %w", ErrBroken, e.store.Dir(), err)
		close(e.failed)
		return nil, e.broken
	}
	for i, position := range positions {
		e.fold(position, frames[i])
	}
	return frames, nil
}

func (e *Engine) fold(position store.Position, frame events.Frame) {
	e.mu.Lock()
	changes, _ := e.state.Apply(frame) // Decide has numbered it.
	e.position = position
	e.announce()
	e.mu.Unlock()
	publish := e.store.Views.Add
	if frame.History {
		publish = e.store.Views.AddHistory
	}
	publish(position, changes.Sessions, changes.Receipts)
	for _, listener := range e.listeners {
		listener(changes)
	}
}

// announce wakes those who wait. The caller holds mu.
func (e *Engine) announce() {
	close(e.changed)
	e.changed = make(chan struct{})
}

// Failed returns a channel that is closed when the log breaks.
func (e *Engine) Failed() <-chan struct{} { return e.failed }

// Failure says why the log is broken. Call it only once Failed is closed.
func (e *Engine) Failure() error { return e.broken }

// Problems names what the store is known to have lost.
func (e *Engine) Problems() []string {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return append([]string{}, e.problems...)
}
