package service

import (
	"context"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("sent", (*request).sent)
	handle("find", (*request).findEach)
}

func (r *request) sent(ctx context.Context, request bus.SentRequest) (page bus.SentPage, err error) {
	from, plain, err := projections.PlainSender(request.From, r.sender(ctx), r.User)
	if err == nil && !plain {
		session, unresolved := r.resolve(ctx, request.From)
		r.Engine.Read(func(st *projections.State) { from, err = st.SessionOrName(from, session, unresolved) })
	}
	// The first page's look at the files serves the later ones too.
	if err == nil && request.After == "" {
		err = r.sync(ctx, adapters.All)
	}
	if err == nil {
		r.Engine.Read(func(st *projections.State) { page, err = st.Sent(from, r.session, request) })
	}
	return page, err
}

func (r *request) findEach(ctx context.Context, request bus.FindRequest) ([]bus.Finding, error) {
	err := projections.CheckFind(request)
	if err == nil {
		err = r.sync(ctx, adapters.All)
	}
	if err != nil {
		return nil, err
	}
	return query(r.Service, (*projections.State).FindEach, request.Keys), nil
}
