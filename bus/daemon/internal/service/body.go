package service

import (
	"context"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("body", (*request).body) }

func (r *request) body(ctx context.Context, _ bus.MessageRequest) (_ bus.Body, err error) {
	var source projections.BodySource
	r.Engine.Read(func(st *projections.State) { source, err = st.BodySource(r.receipt) })
	for _, session := range source.Logs {
		if err == nil && source.Text == "" {
			err = r.Store.Log.Read(ctx, session, 0, func(_ store.Position, frame events.Frame) bool { return !source.Take(frame) })
		}
	}
	if err != nil {
		return bus.Body{}, err
	}
	var recalled projections.Recalled
	if source.Recall != nil {
		recalled = r.recall(*source.Recall)
	}
	return source.Body(recalled)
}
