package service

import (
	"context"
	"errors"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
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
	take, holder := r.taker(request)
	for {
		if err := r.readHolders(ctx, query(r.Service, (*projections.State).Claim, request.Name)); err != nil {
			return bus.Claim{}, err
		}
		var claim bus.Claim
		refusal := r.Engine.CommitAndRead(take, func(st *projections.State) { claim = st.Claim(request.Name) })
		if refusal == nil {
			r.callers.Add(holder)
		}
		if !request.Wait || !errors.Is(refusal, bus.ErrClaimed) {
			return claim, refusal
		}
		r.report(bus.Progress{Step: "waiting: " + refusal.Error()})
		if claim.SessionID != "" {
			if err := r.beginWait(ctx, claim.SessionID); err != nil {
				return claim, err
			}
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

// taker returns the command that takes a claim, and the process that is to hold it, if any.
func (r *request) taker(request bus.ClaimRequest) (projections.Command, proc.ID) {
	if request.Process == nil {
		return projections.TakeClaim{Name: request.Name, Session: r.session.SessionID}, proc.ID{}
	}
	holder, _ := proc.Identify(request.Process.PID) // The rule refuses a process that is not found.
	return projections.TakeClaimForProcess{Request: request, Process: events.Process(holder), Ancestors: proc.Ancestors(holder.PID)}, holder
}

// readHolders looks at the claims' holders. A session may have been resumed, in a process that has not been seen yet.
func (r *request) readHolders(ctx context.Context, claims ...bus.Claim) error {
	if err := r.checkCallers(); err != nil {
		return err
	}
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
