package service

import (
	"context"
	"errors"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("claim", (*request).claim)
	handle("claims", (*request).claims)
}

func (r *request) claim(ctx context.Context, request bus.ClaimRequest) (bus.Claim, error) {
	limited, cancel := within(ctx, request.Timeout)
	defer cancel()
	for {
		if err := r.readHolders(ctx, query(r.Service, (*projections.State).Claim, request.Name)); err != nil {
			return bus.Claim{}, err
		}
		var claim bus.Claim
		take := projections.TakeClaim{Name: request.Name, Session: r.session.SessionID}
		refusal := r.Engine.CommitAndRead(take, func(st *projections.State) { claim = st.Claim(request.Name) })
		if !request.Wait || !errors.Is(refusal, bus.ErrClaimed) {
			return claim, refusal
		}
		r.report(bus.Progress{Step: "waiting: " + refusal.Error()})
		if err := r.beginWait(ctx, claim.SessionID); err != nil {
			return claim, err
		}
		err := r.await(limited, func(st *projections.State) bool {
			now := st.Claim(request.Name)
			return now.Token != claim.Token || projections.CanBeTaken(now)
		})
		if r.endWait(); err != nil {
			return claim, timedOut(err, refusal)
		}
	}
}

// readHolders reads the files of the claims' holders. A holder may have been resumed, in a process that has not been seen yet.
func (r *request) readHolders(ctx context.Context, claims ...bus.Claim) error {
	var clients []events.Client
	for _, c := range claims {
		if holder, held := r.view(c.SessionID); held {
			clients = append(clients, holder.Client)
		}
	}
	if len(clients) == 0 {
		return nil
	}
	err := r.sync(ctx, adapters.Live, clients...)
	if len(claims) == 1 && err == nil {
		_, err = r.fresh(ctx, claims[0].SessionID)
	}
	return err
}

func (r *request) claims(ctx context.Context, _ struct{}) ([]bus.Claim, error) {
	err := r.readHolders(ctx, engine.Query(r.Engine, (*projections.State).Claims)...)
	return engine.Query(r.Engine, (*projections.State).Claims), err
}
