package engine

import (
	"context"
	"fmt"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Relay publishes views of other machines among this one's, and wakes those who wait.
// They are no part of the log.
func (e *Engine) Relay(sessions []bus.Session, receipts []bus.Receipt) {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.store.Views.Add(e.position, sessions, receipts)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.announce()
}

// Rename gives the machine another name, and publishes its views under that.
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
	e.mu.Lock()
	e.state.Rename(machine)
	e.announce()
	e.mu.Unlock()
	e.republish(ctx, everyView)
	return nil
}
