package service

import (
	"context"
	"errors"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("seek", (*request).seek) }

// seek answers once the stream has the views of all that was on disk, so that a reader at its end is up to date.
func (r *request) seek(ctx context.Context, place bus.Place) (sequel bus.Sequel, err error) {
	if err := r.sync(ctx, adapters.All); err != nil {
		return sequel, err
	}
	unpublished := r.Store.Views.Flush()
	views, unsought := r.Store.Views.Seek(ctx, place)
	log, err := r.Store.Log.Extent(ctx)
	if err = errors.Join(unpublished, unsought, err); err == nil {
		r.Engine.Read(func(st *projections.State) {
			sequel, err = st.Sequel(projections.Seek{
				Place: place, StreamCreated: views.Created, Next: views.Next, NextIsGone: views.Gone, LogFirst: uint64(log.First), LogLast: uint64(log.Last),
			})
		})
	}
	return sequel, err
}
