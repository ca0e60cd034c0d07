package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/projections"
)

// Withdraw leaves nothing in the stream that Relay has published of some machines, or of bus.Everyone, and that could go out of date.
// Their sessions turn unknown. Their pending receipts have no such state, and so are removed.
func (e *Engine) Withdraw(ctx context.Context, machines []bus.Machine) error {
	views := e.store.Views
	err := views.Flush()
	if err == nil && slices.Contains(machines, bus.Everyone) {
		machines, err = views.Machines(ctx)
		err = errors.Join(err, e.withdrawEarlierTasks(ctx))
	}
	if err != nil {
		return err
	}
	for _, machine := range machines {
		if machine == Query(e, (*projections.State).Machine) {
			continue
		}
		sessions, receipts, err := views.Last(ctx, machine)
		if err != nil {
			return err
		}
		var withdrawn store.Changed
		for _, s := range sessions {
			if projections.NeedsFollowing(s) {
				withdrawn.Sessions = append(withdrawn.Sessions, projections.Unfollowed(s))
			}
		}
		e.writing.Lock()
		withdrawn.RemovedReceipts = slices.DeleteFunc(receipts, func(r bus.Receipt) bool { return !e.state.KnownOnlyToHub(r) })
		views.Add(e.position, withdrawn, false)
		e.writing.Unlock()
	}
	return views.Flush()
}
