package engine

import (
	"context"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/projections"
)

// RelayTasks publishes what has changed of the other machines' tasks. removed are tombstones. Nothing is written to the log.
func (e *Engine) RelayTasks(ctx context.Context, f projections.Fleet, removed []bus.Task) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if err := e.followTasks(ctx); err != nil {
		return err
	}
	e.store.Views.Add(e.position, store.Changed{Tasks: e.taskRelay.Update(e.state, f, removed, Now())}, false)
	return nil
}

// WithdrawTasks turns the tasks unknown that RelayTasks has published and that could go out of date.
func (e *Engine) WithdrawTasks() {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.store.Views.Add(e.position, store.Changed{Tasks: e.taskRelay.End(e.state, Now())}, false)
}

// withdrawEarlierTasks is WithdrawTasks for what an earlier run has published. It leaves that to a relay that has begun.
func (e *Engine) withdrawEarlierTasks(ctx context.Context) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.taskRelay.Follows() {
		return nil
	}
	err := e.followTasks(ctx)
	e.store.Views.Add(e.position, store.Changed{Tasks: e.taskRelay.End(e.state, Now())}, false)
	return err
}

// followTasks has the relay go on from what the stream holds. The caller holds writing.
func (e *Engine) followTasks(ctx context.Context) error {
	if e.taskRelay.Follows() {
		return nil
	}
	if err := e.store.Views.Flush(); err != nil {
		return err
	}
	last, err := e.store.Views.LastTasks(ctx)
	if err == nil {
		e.taskRelay.Begin(last)
	}
	return err
}
