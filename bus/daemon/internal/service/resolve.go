package service

import (
	"cmp"
	"context"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	maxName       = 256
	maxCandidates = 20
)

// resolve returns the one session that a query means: one of this machine with its
// files just read, or one of another as it was last heard of. It waits for no more
// of a first scan than could change the answer.
func (s *Service) resolve(ctx context.Context, call Call, query string) (bus.Session, error) {
	switch {
	case query == "" || len(query) > maxName:
		return bus.Session{}, badRequest("name a session by its id or name, of at most %d bytes", maxName)
	case query == bus.Self:
		id := s.identify(ctx, call.Caller)
		if id == "" {
			return bus.Session{}, bus.Errorf(bus.CodeUnknownSession, "this command does not run in an agent's session, so name one")
		}
		return s.fresh(ctx, id)
	}
	if _, known := s.view(events.SessionID(query)); known {
		return s.fresh(ctx, events.SessionID(query))
	}
	everywhere := s.sees(ctx, call)
	if everywhere {
		if view, named, err := s.resolveThere(ctx, call, query); named {
			return view, err
		}
	}
	if err := s.sync(ctx, call, adapters.Live); err != nil {
		return bus.Session{}, err
	}
	found := s.matches(query, everywhere)
	if len(found) == 1 && (found[0].ExecutionState.Alive() && string(found[0].Name) == query || string(found[0].SessionID) == query) {
		return found[0], nil
	}
	if id := events.SessionID(query); events.SubjectSafe(id) && s.Observer.Scan() != nil {
		if view, err := s.fresh(ctx, id); err == nil && view.SessionID == id {
			return view, nil
		}
	}
	if err := s.sync(ctx, call, adapters.All); err != nil {
		return bus.Session{}, err
	}
	return s.only(ctx, call, query, s.matches(query, everywhere))
}

// resolveHere is resolve for what stays within one machine.
func (s *Service) resolveHere(ctx context.Context, call Call, query, what string) (bus.Session, error) {
	view, err := s.resolve(ctx, call, query)
	if err == nil && s.elsewhere(view.Machine) {
		err = badRequest("%s stays within one machine, and %s is on %s", what, label(view), view.Machine)
	}
	return view, err
}

func (s *Service) only(ctx context.Context, call Call, query string, found []bus.Session) (bus.Session, error) {
	switch len(found) {
	case 0:
		current, _ := s.list(bus.Filter{}, s.sees(ctx, call))
		return bus.Session{}, among(current, bus.Errorf(bus.CodeUnknownSession, "no session matches %q", query))
	case 1:
		return found[0], nil
	}
	return bus.Session{}, among(found, bus.Errorf(bus.CodeAmbiguousSession, "%d sessions match %q; use an id", len(found), query))
}

func (s *Service) matches(query string, everywhere bool) []bus.Session {
	found := engine.Query(s.Engine, func(st *projections.State) []bus.Session { return projections.Resolve(st.Views(), query) })
	l := s.link()
	if l == nil || !everywhere {
		return found
	}
	found = append(found, l.Matching(query)...)
	return projections.Resolve(func(yield func(*bus.Session) bool) {
		for i := 0; i < len(found) && yield(&found[i]); i++ {
			continue
		}
	}, query)
}

func among(sessions []bus.Session, err *bus.Error) error {
	for _, v := range sessions[:min(len(sessions), maxCandidates)] {
		err.Candidates = append(err.Candidates, bus.Candidate{
			SessionID: v.SessionID, Machine: v.Machine, Name: v.Name, ExecutionState: v.ExecutionState, Cwd: v.Cwd,
		})
	}
	return err
}

func (s *Service) view(id events.SessionID) (view bus.Session, known bool) {
	s.Engine.Read(func(st *projections.State) { view, known = st.Session(id) })
	return view, known
}

// current returns the view of the session that goes on for id after any /clear.
func (s *Service) current(id events.SessionID) (view bus.Session) {
	s.Engine.Read(func(st *projections.State) { view, _ = st.Session(st.Successor(id)) })
	return view
}

// goesOnAs is current for a session of any machine.
func (s *Service) goesOnAs(view bus.Session) bus.Session {
	if !s.elsewhere(view.Machine) {
		return s.current(view.SessionID)
	}
	if current, err := s.mirrored(addressOf(view)); err == nil {
		return current
	}
	return view
}

// fresh returns a session's view once its files have been read to their end.
func (s *Service) fresh(ctx context.Context, id events.SessionID) (bus.Session, error) {
	err := s.Observer.Refresh(ctx, id)
	view, _ := s.view(id)
	return view, err
}

// freshCurrent is fresh for the session that goes on for id.
func (s *Service) freshCurrent(ctx context.Context, id events.SessionID) (bus.Session, error) {
	for {
		view, err := s.fresh(ctx, id)
		if err != nil || view.SupersededBy == "" {
			return view, err
		}
		id = view.SupersededBy
	}
}

// identify returns the session that a caller runs in, or "". One client may run inside
// another, whose variables it inherits, so the nearest process counts first.
func (s *Service) identify(ctx context.Context, caller bus.Caller) events.SessionID {
	if s.exists(ctx, caller.SessionID) {
		return caller.SessionID
	}
	var candidates []adapters.Caller
	if caller.PID > 0 {
		for _, pid := range append([]int{caller.PID}, proc.Ancestors(caller.PID)...) {
			candidates = append(candidates, adapters.Caller{Ancestors: []int{pid}})
		}
	}
	candidates = append(candidates, adapters.Caller{Env: caller.Env})
	for _, candidate := range candidates {
		for _, adapter := range s.Observer.Adapters {
			if id := adapter.Identify(candidate); s.exists(ctx, id) {
				return s.current(id).SessionID
			}
		}
	}
	return ""
}

func (s *Service) exists(ctx context.Context, id events.SessionID) bool {
	if !events.SubjectSafe(id) {
		return false
	}
	view, known := s.view(id)
	if !known {
		view, _ = s.fresh(ctx, id)
	}
	return view.SessionID == id
}

// sender says who a caller is: its session, or else a person.
func (s *Service) sender(ctx context.Context, call Call) events.Party {
	if call.Remote.Remote {
		return call.Remote
	}
	party := events.Party{Session: s.identify(ctx, call.Caller), Machine: s.machine()}
	if view, known := s.view(party.Session); known {
		party.Name = string(view.Name)
	} else {
		party.Name = cmp.Or(events.Preview(call.Caller.Name), s.User+"@"+string(party.Machine))
	}
	return party
}

func label(v bus.Session) string { return cmp.Or(string(v.Name), string(v.SessionID)) }
