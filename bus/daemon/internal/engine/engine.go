// Package engine is the log's one writer. It keeps the fold of the log in memory,
// so that a decision and the frames that record it are one step.
package engine

import (
	"cmp"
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

// Frame returns a frame for Commit, which gives it its number and time.
func Frame(session events.SessionID, list ...events.Event) events.Frame {
	return events.Frame{Session: session, Events: list}
}

// Decision says what to log, given a state that nobody changes meanwhile.
type Decision func(st *projections.State, now events.Time) ([]events.Frame, error)

// Commit returns once the frames of a decision are on disk and folded in.
func (e *Engine) Commit(decide Decision) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.broken != nil {
		return e.broken
	}
	now := Now()
	frames, err := decide(e.state, now)
	if err != nil || len(frames) == 0 {
		return err
	}
	ahead := map[events.SessionID]uint64{}
	for i := range frames {
		frame := &frames[i]
		ahead[frame.Session]++
		frame.Seq, frame.At = e.state.Seq(frame.Session)+ahead[frame.Session], cmp.Or(frame.At, now)
	}
	positions, err := e.store.Log.Append(frames)
	for i, position := range positions {
		e.fold(position, frames[i])
	}
	if err != nil {
		e.broken = fmt.Errorf("%w in %s: %w", ErrBroken, e.store.Dir(), err)
		close(e.failed)
	}
	return e.broken
}

// Log commits events that depend on no state.
func (e *Engine) Log(session events.SessionID, list ...events.Event) error {
	return e.Commit(func(*projections.State, events.Time) ([]events.Frame, error) {
		return []events.Frame{Frame(session, list...)}, nil
	})
}

func (e *Engine) fold(position store.Position, frame events.Frame) {
	e.mu.Lock()
	changes, _ := e.state.Apply(frame) // Commit has numbered it.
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

// Failed returns a channel that is closed when the log breaks. Commit then says why.
func (e *Engine) Failed() <-chan struct{} { return e.failed }

// Problems names what the store is known to have lost.
func (e *Engine) Problems() []string {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return append([]string{}, e.problems...)
}
