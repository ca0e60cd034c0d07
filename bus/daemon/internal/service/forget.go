package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("forget", (*request).forget) }

func (r *request) forget(ctx context.Context, request bus.ForgetRequest) ([]bus.Receipt, error) {
	var forget projections.Forget
	err := projections.CheckForget(request)
	if err == nil {
		// A copy of the text that no reader has reached yet would be logged afterwards.
		err = r.sync(ctx, adapters.All)
	}
	if err == nil && request.Session != "" {
		forget.Session, err = r.resolve(ctx, request.Session)
	}
	forget.Receipts = make([]bus.Receipt, len(request.IDs))
	for i := 0; i < len(request.IDs) && err == nil; i++ {
		forget.Receipts[i], err = r.find(ctx, request.IDs[i])
	}
	if err == nil {
		err = r.commit(forget)
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(r.Engine.Erase(), r.PruneRuns(ctx), r.EraseCopies(engine.Now().Add(time.Millisecond))); err != nil {
		return nil, fmt.Errorf("the text is gone from the receipts, but not yet from the disk: %w", err)
	}
	return query(r.Service, (*projections.State).Forgets, forget), nil
}
