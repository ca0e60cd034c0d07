package service

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func checkClaimName(name bus.ClaimName) error {
	if strings.TrimSpace(string(name)) == "" || len(name) > maxName {
		return badRequest("a claim's name has 1 to %d bytes", maxName)
	}
	return nil
}

func (s *Service) claim(name bus.ClaimName) (claim bus.Claim, held bool) {
	s.Engine.Read(func(st *projections.State) { claim, held = st.Claim(name) })
	return claim, held
}

func claimed(c bus.Claim) error {
	return bus.Errorf(bus.CodeClaimed, "%q is held by %s, which is %s: %s",
		c.Name, strings.TrimSpace(string(c.Holder)+" "+string(c.SessionID)), c.ExecutionState, c.StateReason)
}

// Claim answers claim.
func (s *Service) Claim(ctx context.Context, call Call, request bus.ClaimRequest) (bus.Claim, error) {
	if err := checkClaimName(request.Name); err != nil {
		return bus.Claim{}, err
	}
	view, err := s.resolveHere(ctx, call, cmp.Or(request.Session, bus.Self), "a claim")
	if err != nil {
		return bus.Claim{}, err
	}
	limited, cancel := within(ctx, request.Timeout)
	defer cancel()
	for {
		claim, err := s.take(ctx, request.Name, view.SessionID)
		if !request.Wait || !errors.Is(err, bus.ErrClaimed) {
			return claim, err
		}
		call.report(bus.Progress{Step: "waiting: " + err.Error()})
		done, err := s.waits.begin(s.identify(ctx, call.Caller), claim.SessionID)
		if err != nil {
			return claim, err
		}
		err = s.Engine.Await(limited, func() bool {
			now, _ := s.claim(request.Name)
			return now.Token != claim.Token || now.ExecutionState == bus.Gone
		})
		if done(); err != nil {
			return claim, timedOut(err, "%v", claimed(claim))
		}
	}
}

// take gives a session a claim that is free, or whose holder is gone. Otherwise it returns the claim as it is held.
func (s *Service) take(ctx context.Context, name bus.ClaimName, session events.SessionID) (claim bus.Claim, err error) {
	before, held := s.claim(name)
	if held {
		// The holder may have been resumed, in a process that has not been seen yet.
		if err := errors.Join(s.sync(ctx, Call{}, adapters.Live), s.Observer.Refresh(ctx, before.SessionID)); err != nil {
			return before, err
		}
	}
	err = s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		session = st.Successor(session)
		claim, held = st.Claim(name)
		switch view, _ := st.Session(session); {
		case view.ExecutionState == bus.Gone:
			return nil, conflict("%s is gone, so it cannot hold a claim", label(view))
		case held && claim.SessionID == session:
			return nil, nil
		case held && claim.ExecutionState != bus.Gone:
			return nil, claimed(claim)
		}
		claim = bus.Claim{Name: name, Token: st.NextToken()}
		return frames(session, events.Claimed{Name: name, Token: claim.Token}), nil
	})
	if now, _ := s.claim(name); now.Token == claim.Token {
		claim = now
	}
	return claim, err
}

// Release answers release.
func (s *Service) Release(ctx context.Context, call Call, request bus.ReleaseRequest) (bus.Released, error) {
	result := bus.Released{Name: request.Name}
	err := checkClaimName(request.Name)
	var view bus.Session
	if err == nil && !request.Force {
		view, err = s.resolveHere(ctx, call, cmp.Or(request.Session, bus.Self), "a claim")
	}
	if err != nil {
		return result, err
	}
	err = s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		claim, held := st.Claim(request.Name)
		switch {
		case !held:
			return nil, nil
		case !request.Force && claim.SessionID != st.Successor(view.SessionID):
			return nil, claimed(claim)
		}
		result.Released = true
		return frames(claim.SessionID, events.Released{Name: request.Name}), nil
	})
	return result, err
}

// Claims answers claims.
func (s *Service) Claims(ctx context.Context, call Call, _ struct{}) ([]bus.Claim, error) {
	err := s.sync(ctx, call, adapters.Live)
	return engine.Query(s.Engine, (*projections.State).Claims), err
}
