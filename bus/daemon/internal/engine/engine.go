// Package engine is the log's one writer. It keeps in memory the state that the log gives,
// so that deciding a command, storing its frames and applying them are one step.
package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Engine is safe for concurrent use.
type Engine struct {
	// PrunedBefore is a time before which receipts had been pruned when the store was opened, or zero.
	PrunedBefore events.Time
	// Writable ends, with the cause, when an append to a sound store fails. Every later commit fails
	// too, because only the next start can tell how much of that append is on disk.
	Writable context.Context
	fail     context.CancelCauseFunc
	store    *store.Store

	// writing is held from a decision until its frames are applied.
	writing   sync.Mutex
	listeners []func(projections.Changes)
	taskRelay projections.TaskRelay
	// saved is the position of the latest snapshot.
	saved store.Position
	// keeping is held while snapshots are written. It is taken before writing.
	keeping sync.Mutex

	// mu guards the fields below. A holder of writing may read them without it.
	mu       sync.RWMutex
	state    *projections.State
	position store.Position
	// changed is closed and replaced at each update.
	changed chan struct{}
}

// Now returns the present in the log's form of time.
func Now() events.Time { return events.At(time.Now()) }

// Listen passes each later change to listener, in order. The listener must not block or commit.
func (e *Engine) Listen(listener func(projections.Changes)) {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.listeners = append(e.listeners, listener)
}

// Read passes the state to read, which must neither change nor keep it.
func (e *Engine) Read(read func(*projections.State)) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	read(e.state)
}

// Query is Read for a function that returns a result.
func Query[T any](e *Engine, query func(*projections.State) T) (result T) {
	e.Read(func(st *projections.State) { result = query(st) })
	return result
}

// Await calls done now and after each commit, until done returns true or ctx ends.
func (e *Engine) Await(ctx context.Context, done func() bool) error {
	for {
		e.mu.RLock()
		changed := e.changed
		e.mu.RUnlock()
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

// Commit decides a command, and returns its frames once they are on disk and applied.
// No other commit comes between the decision and its frames.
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
	if err := context.Cause(e.Writable); err != nil {
		return nil, err
	}
	frames, err := e.state.Decide(c, Now())
	if err != nil || len(frames) == 0 {
		return nil, err
	}
	positions, err := e.append(frames)
	if err != nil {
		return nil, err
	}
	for i, position := range positions {
		var changes projections.Changes
		e.update(func() {
			changes, _ = e.state.Apply(frames[i]) // Apply refuses only a stale frame, and Decide has just numbered this one.
			e.position = position
		})
		e.store.Views.Add(position, e.viewsIn(changes, e.state.Machine()), frames[i].History)
		e.tellListeners(changes)
	}
	return frames, nil
}

// viewsIn returns what is published of some changes. The caller holds writing.
func (e *Engine) viewsIn(c projections.Changes, self events.Machine) store.Changed {
	return store.Changed{Sessions: c.Sessions, Receipts: c.Receipts, Tasks: e.taskRelay.Pass(c.Tasks, self, Now()), RemovedTasks: c.RemovedTasks}
}

// update runs change with the readers locked out, and wakes the callers of Await. The caller holds writing.
func (e *Engine) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	close(e.changed)
	e.changed = make(chan struct{})
}

func (e *Engine) tellListeners(changes projections.Changes) {
	for _, listener := range e.listeners {
		listener(changes)
	}
}

// Relay publishes other machines' views beside this machine's own, and wakes the callers
// of Await. The relayed views are not written to the log.
func (e *Engine) Relay(sessions []bus.Session, receipts []bus.Receipt) {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.store.Views.Add(e.position, store.Changed{Sessions: sessions, Receipts: receipts}, false)
	e.update(func() {})
}

// Rename gives the machine another name, and publishes its views again under the new name.
func (e *Engine) Rename(ctx context.Context, machine events.Machine) error {
	e.keeping.Lock()
	defer e.keeping.Unlock()
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.state.Machine() == machine {
		return nil
	}
	if err := e.store.Views.Rename(ctx, machine); err != nil {
		return fmt.Errorf("rename the machine: %w", err)
	}
	e.update(func() { e.state.Rename(machine) })
	e.republish(ctx, everyView)
	return nil
}
