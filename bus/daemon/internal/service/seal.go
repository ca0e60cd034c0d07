package service

import (
	"context"
	"fmt"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Seal answers seal.
func (s *Service) Seal(ctx context.Context, call Call, request bus.SessionRequest) (bus.Session, error) {
	return s.setSeal(ctx, call, request.Session, wire.Seal, events.Sealed{By: s.sender(ctx, call)})
}

// Unseal answers unseal.
func (s *Service) Unseal(ctx context.Context, call Call, request bus.SessionRequest) (bus.Session, error) {
	return s.setSeal(ctx, call, request.Session, wire.Unseal, events.Unsealed{})
}

func (s *Service) setSeal(ctx context.Context, call Call, query string, verb wire.Verb, e events.Event) (bus.Session, error) {
	view, err := s.resolve(ctx, call, query)
	if err != nil {
		return view, err
	}
	if s.elsewhere(view.Machine) {
		return s.sealThere(ctx, call, view, verb)
	}
	err = s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		return frames(st.Successor(view.SessionID), e), nil
	})
	return s.current(view.SessionID), err
}

// Admit answers a prompt hook.
func (s *Service) Admit(ctx context.Context, _ Call, request bus.AdmitRequest) (bus.Admission, error) {
	screener, asks := s.Observer.Adapter(request.Client).(adapters.Screener)
	if !asks {
		return bus.Admission{}, badRequest("%.40q is no client that has a prompt hook", request.Client)
	}
	// A session that /clear has just begun may not have inherited its seal yet.
	if view, _ := s.view(request.Session); !view.ExecutionState.Alive() && events.SubjectSafe(request.Session) {
		if err := s.sync(ctx, Call{}, adapters.Live); err != nil {
			return bus.Admission{}, err
		}
	}
	if !s.current(request.Session).IsSealed {
		return bus.Admission{Admit: true}, nil
	}
	prompt := screener.Screen(request.Prompt)
	return engine.Query(s.Engine, func(st *projections.State) bus.Admission {
		if st.Admits(request.Session, prompt) {
			return bus.Admission{Admit: true}
		}
		_, by := st.Obstruction(request.Session)
		return bus.Admission{Message: bus.Text(fmt.Sprintf(
			"This session was sealed by %s, and takes no new input. To open it again, run `ccbus unseal %s`.", by.Label(), request.Session))}
	}), nil
}
