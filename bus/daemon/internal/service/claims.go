package service

import (
	"cmp"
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
	handle("release", (*request).release)
	handle("claims", (*request).claims)
}

// attempt tries to take a claim. If another holds it, it returns that one's claim with ErrClaimed. after
// is nil, or what the last attempt returned: the attempt then waits until it has other news.
type attempt func(ctx context.Context, after *bus.Claim) (bus.Claim, error)

func (r *request) claim(ctx context.Context, request bus.ClaimRequest) (bus.Claim, error) {
	if r.isHome(request.On) {
		return r.untilTaken(ctx, request, r.attemptHere(request))
	}
	return r.claimElsewhere(ctx, request)
}

func (s *Service) isHome(on bus.Machine) bool { return on == "" || on == s.machine() }

// untilTaken makes one attempt, or for a request that waits as many as it takes.
func (r *request) untilTaken(ctx context.Context, request bus.ClaimRequest, try attempt) (bus.Claim, error) {
	limited, cancel := within(ctx, request.Timeout)
	defer cancel()
	claim, err := try(ctx, nil)
	for request.Wait && errors.Is(err, bus.ErrClaimed) {
		refusal := err
		r.report(bus.Progress{Step: "waiting: " + refusal.Error()})
		if claim, err = r.waitForHolder(ctx, limited, claim, try); err != nil && limited.Err() != nil {
			return claim, timedOut(context.Cause(limited), refusal)
		}
	}
	return claim, err
}

// waitForHolder makes the next attempt, during which the caller counts as waiting for the claim's holder.
func (r *request) waitForHolder(ctx, limited context.Context, held bus.Claim, try attempt) (bus.Claim, error) {
	if held.SessionID != "" && r.sender(ctx).Session != "" {
		if l := r.link(); l != nil && held.Machine != r.machine() {
			defer l.Follow(limited, held.Machine)() // Its heartbeat says what the holder waits for.
		}
		if err := r.beginWait(ctx, held.SessionID); err != nil {
			return held, err
		}
		defer r.endWait()
	}
	return try(limited, &held)
}

func (r *request) attemptHere(request bus.ClaimRequest) attempt {
	var command projections.Command = projections.TakeClaim{Name: request.Name, Session: r.session.SessionID}
	holder, ancestors := holdingProcess(request)
	if request.Process != nil {
		command = projections.TakeClaimForProcess{Request: request, Process: events.Process(holder), Ancestors: ancestors}
	}
	return func(ctx context.Context, after *bus.Claim) (bus.Claim, error) {
		claim, err := r.take(ctx, request.Name, command, after)
		if err == nil {
			r.callers.Add(holder)
		}
		return claim, err
	}
}

// holdingProcess returns the live process that a request names, if any. The rules refuse one that is not found.
func holdingProcess(request bus.ClaimRequest) (holder proc.ID, ancestors []int) {
	if request.Process == nil {
		return holder, nil
	}
	if holder, _ = proc.Identify(request.Process.PID); proc.Check(holder).State == proc.Ended {
		return proc.ID{}, nil
	}
	return holder, proc.Ancestors(holder.PID)
}

// take is an attempt at a claim whose home is this machine.
func (r *request) take(ctx context.Context, name bus.ClaimName, command projections.Command, after *bus.Claim) (bus.Claim, error) {
	for seen := after; ; {
		if seen != nil {
			if err := r.awaitHolder(ctx, *seen, command); err != nil {
				return *seen, err
			}
		}
		claim, err := r.takeNow(ctx, name, command)
		if after == nil || !errors.Is(err, bus.ErrClaimed) || projections.IsNews(*after, claim) {
			return claim, err
		}
		seen = &claim
	}
}

// takeNow commits a command that takes a claim, with fresh news of the claim's holder.
func (r *request) takeNow(ctx context.Context, name bus.ClaimName, command projections.Command) (claim bus.Claim, err error) {
	for heard := []projections.HoldersHeard(nil); ; {
		if err := r.readHolders(ctx, query(r.Service, (*projections.State).Claim, name)); err != nil {
			return claim, err
		}
		var asked bool
		err = r.Engine.CommitAndRead(command, func(st *projections.State) { claim, asked = st.ClaimAsHeard(name, heard) })
		if !errors.Is(err, bus.ErrClaimed) {
			return claim, err
		} else if asked {
			return claim, projections.Claimed(claim)
		}
		if heard, err = r.askHolders(ctx, projections.HolderQuestion{Wanted: true}, claim); err != nil {
			return claim, err
		}
	}
}

// readHolders looks at the claims' holders on this machine. A session may have been resumed, in a process that has not been seen yet.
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

func (r *request) release(ctx context.Context, request bus.ReleaseRequest) (bus.Released, error) {
	if !r.isHome(request.On) {
		return r.releaseElsewhere(ctx, request)
	}
	answer, err := r.decide(ctx)
	if errors.Is(err, bus.ErrClaimed) {
		held, err := r.claimsHere(ctx, request.Name) // The evidence may be with another machine.
		return bus.Released{Name: request.Name}, cmp.Or(err, projections.CheckFree(held))
	}
	released, _ := answer.(bus.Released)
	return released, err
}

func (r *request) claims(ctx context.Context, request bus.ClaimsRequest) ([]bus.Claim, error) {
	if !r.isHome(request.On) {
		return r.claimsOn(ctx, request.On, listRequest{})
	}
	all, err := r.claimsHere(ctx, "")
	if request.On == "" && err == nil {
		var elsewhere []bus.Claim
		elsewhere, err = r.claimsElsewhere(ctx)
		all = append(all, elsewhere...)
	}
	return all, err
}

// claimsHere returns the claims whose home is this machine, or the one with a name, with fresh news of their holders.
func (r *request) claimsHere(ctx context.Context, name bus.ClaimName) ([]bus.Claim, error) {
	before := query(r.Service, (*projections.State).ClaimsNamed, name)
	heard, err := r.askHolders(ctx, projections.HolderQuestion{}, before...)
	err = cmp.Or(err, r.readHolders(ctx, before...))
	return engine.Query(r.Engine, func(st *projections.State) []bus.Claim {
		claims := st.ClaimsNamed(name)
		for i, c := range claims {
			claims[i], _ = st.ClaimAsHeard(c.Name, heard)
		}
		return claims
	}), err
}
