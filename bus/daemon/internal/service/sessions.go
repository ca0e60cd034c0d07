package service

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

var states = []bus.ExecutionState{"", bus.Running, bus.Waiting, bus.Idle, bus.Dormant, bus.Gone, bus.Unknown}

// List answers ls.
func (s *Service) List(ctx context.Context, call Call, filter bus.Filter) ([]bus.Session, error) {
	if err := s.sync(ctx, call, adapters.All); err != nil {
		return nil, err
	}
	return s.list(filter, s.sees(ctx, call))
}

// list takes a repository for this machine's, since a path says nothing about another.
func (s *Service) list(filter bus.Filter, everywhere bool) ([]bus.Session, error) {
	switch {
	case !slices.Contains(states, filter.State):
		return nil, badRequest("%.40q is no state; use one of %v", filter.State, states[1:])
	case filter.Repo != "" && !filepath.IsAbs(filter.Repo):
		return nil, badRequest("repo must be a folder's full path")
	case filter.Limit < 0:
		return nil, badRequest("limit must not be negative")
	}
	list, now := []bus.Session{}, time.Now()
	selects := func(v *bus.Session) bool {
		return v.ExecutionState == filter.State || filter.State == "" && (filter.All || projections.IsCurrent(v, now))
	}
	s.Engine.Read(func(st *projections.State) {
		for v := range st.Views() {
			if selects(v) {
				list = append(list, *v)
			}
		}
	})
	if filter.Repo != "" {
		inRepo := git.Within(filter.Repo)
		list = slices.DeleteFunc(list, func(v bus.Session) bool { return !inRepo(string(v.Cwd)) })
	} else if everywhere {
		list = append(list, slices.DeleteFunc(s.remoteSessions(true), func(v bus.Session) bool { return !selects(&v) })...)
	}
	projections.SortByRecency(list)
	if filter.Limit > 0 {
		list = list[:min(len(list), filter.Limit)]
	}
	return list, nil
}

// Show answers show.
func (s *Service) Show(ctx context.Context, call Call, request bus.SessionRequest) (bus.SessionDetail, error) {
	view, err := s.resolve(ctx, call, request.Session)
	if err != nil {
		return bus.SessionDetail{}, err
	}
	if s.elsewhere(view.Machine) {
		return s.showThere(ctx, call, view), nil
	}
	return bus.SessionDetail{Session: view, UnpushedCommits: s.Git.Unpushed(ctx, string(view.Cwd))}, nil
}

// Log answers log.
func (s *Service) Log(ctx context.Context, call Call, request bus.PageRequest) ([]bus.LogEntry, error) {
	view, err := s.resolveHere(ctx, call, request.Session, "the log, which holds message text,")
	if err != nil {
		return nil, err
	}
	entries, last, count := []bus.LogEntry{}, request.After, 0
	err = s.Store.Log.Read(ctx, view.SessionID, 0, func(_ store.Position, frame events.Frame) bool {
		if frame.Seq <= last || len(frame.Events) == 0 {
			return true
		}
		for _, e := range frame.Events {
			data, _ := json.Marshal(e) // An event always encodes.
			entries = append(entries, bus.LogEntry{Seq: frame.Seq, At: projections.TimeOf(frame.At), Kind: string(events.KindOf(e)), Event: data})
		}
		last, count = frame.Seq, count+1
		return count != request.Limit
	})
	return entries, err
}

// lookEvery paces the search for a session that has not been seen, whose folder may not even exist yet.
const lookEvery = 200 * time.Millisecond

var conditions = map[bus.Condition]func(bus.Session) bool{
	bus.UntilAlive:   func(v bus.Session) bool { return v.ExecutionState.Alive() },
	bus.UntilIdle:    func(v bus.Session) bool { return v.ExecutionState == bus.Idle },
	bus.UntilDrained: func(v bus.Session) bool { return v.IsDrained },
	bus.UntilGone:    func(v bus.Session) bool { return v.ExecutionState == bus.Gone },
}

// Wait answers wait.
func (s *Service) Wait(ctx context.Context, call Call, request bus.WaitRequest) (bus.Session, error) {
	if conditions[request.Until] == nil {
		return bus.Session{}, badRequest("until must be alive, idle, drained or gone")
	}
	limited, cancel := within(ctx, request.Timeout)
	defer cancel()
	view, err := s.resolve(ctx, call, request.Session)
	if request.Until == bus.UntilAlive {
		// The name may be that of a dead session, and of the one that is starting too.
		for err == nil && !s.goesOnAs(view).ExecutionState.Alive() || errors.Is(err, bus.ErrUnknownSession) && request.Session != bus.Self {
			select {
			case <-limited.Done():
				return view, timedOut(context.Cause(limited), "no session %q is alive", request.Session)
			case <-time.After(lookEvery):
			}
			view, err = s.resolve(ctx, call, request.Session)
		}
		return s.goesOnAs(view), err
	}
	if err != nil {
		return view, err
	}
	id, met := view.SessionID, conditions[request.Until]
	done, err := s.waits.begin(s.identify(ctx, call.Caller), s.goesOnAs(view).SessionID)
	if err != nil {
		return view, err
	}
	defer done()
	if s.elsewhere(view.Machine) {
		return s.waitThere(limited, call, view, request.Until)
	}
	for {
		if view, err = s.freshCurrent(ctx, id); err != nil || met(view) {
			return view, err
		}
		if err := s.Engine.Await(limited, func() bool { return met(s.current(id)) }); err != nil {
			view = s.current(id)
			return view, timedOut(err, "%s is %s, and not %s", label(view), view.ExecutionState, request.Until)
		}
	}
}

// timedOut gives the end of a request's own time its code.
func timedOut(cause error, format string, args ...any) error {
	if errors.Is(cause, errTimedOut) {
		return bus.Errorf(bus.CodeTimeout, "timed out: "+format, args...)
	}
	return cause
}
