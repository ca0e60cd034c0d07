// Package service serves the verbs of the API, and runs effects for the dispatcher. For
// each it gathers facts (files, git, other machines), and has the projections decide.
package service

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/alert"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/daemon/internal/observer"
	"github.com/ccbus/ccbus/bus/daemon/internal/runs"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/bus/daemon/internal/taskgit"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/projections"
)

// Service is safe for concurrent use, once Open has returned.
type Service struct {
	Store    *store.Store
	Engine   *engine.Engine
	Observer *observer.Observer
	Git      git.Git
	Alerts   alert.Sender
	Runs     *runs.Host
	Paths    paths.Paths
	// Env is the daemon's environment. Nil is this process's.
	Env []string
	// Announce tells clients of the endpoint, when that has changed.
	Announce func(bus.Env) error
	// Stop ends the daemon.
	Stop func()
	// User is who runs the daemon.
	Version, User string
	Settings      Settings
	Logger        *slog.Logger

	config    configuration
	started   time.Time
	waits     waits
	bookmarks bookmarks
	// callers watches the processes whose end gives a barrier up, or frees a claim.
	callers    *proc.Watcher
	membership membership
	guests     guests
	taskGit    taskgit.Effects
	tally      tally
}

// ErrStopping is the cause with which requests and effects end when the daemon does.
// Such a request leaves all as it is, since its caller will repeat it.
var ErrStopping = errors.New("the daemon is stopping")

func stopping(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrStopping) }

// Open takes up where the last run left off, and connects to the hub. It takes the settings, and what
// link.Load returned: a machine whose membership is damaged works alone, and says so.
func (s *Service) Open(c config.Config, m *link.Membership, damage error) error {
	s.config.current.Store(&c)
	s.Engine.Listen(s.tally.add)
	if err := errors.Join(s.configure(m), s.commit(projections.Restarted{})); err != nil {
		return err
	}
	// A log that has been restored gives the ids of later runs again, and must not find their verdicts.
	if err := errors.Join(s.Runs.Recover(s.openRuns()), s.PruneRuns(context.Background())); err != nil {
		s.Logger.Warn("cannot prepare the folder of the tasks' runs", "cause", err)
	}
	s.started = time.Now()
	s.Engine.Listen(s.share)
	s.callers = proc.NewWatcher(func(caller proc.ID) {
		_ = s.commit(projections.CallerEnded(caller)) // If the log is broken, the next start does it.
	})
	for _, caller := range engine.Query(s.Engine, (*projections.State).Callers) {
		s.callers.Add(proc.ID(caller))
	}
	s.membership.changing.Lock()
	defer s.membership.changing.Unlock()
	if damage != nil {
		s.Logger.Warn("cannot join the hub", "cause", damage)
		s.membership.damage.Store(&damage)
	} else if m != nil {
		if err := s.commit(projections.AwaitRoster{}); err != nil {
			s.callers.Close()
			return err
		}
		s.startLink(m, false)
	}
	return nil
}

// Close tells the other machines that this one stops, ends their requests, and stops watching callers.
func (s *Service) Close() {
	s.membership.changing.Lock()
	defer s.membership.changing.Unlock()
	s.stopLink()
	if err := s.saveAddresses(); err != nil {
		s.Logger.Warn("cannot save the hub's addresses", "cause", err)
	}
	s.callers.Close()
}

func (s *Service) commit(c projections.Command) error {
	_, err := s.Engine.Commit(c)
	return err
}

// query calls a method of the state that takes one argument.
func query[In, Out any](s *Service, method func(*projections.State, In) Out, in In) (out Out) {
	s.Engine.Read(func(st *projections.State) { out = method(st, in) })
	return out
}

// await returns once the state meets a condition, or when ctx ends.
func (s *Service) await(ctx context.Context, met func(*projections.State) bool) error {
	return s.Engine.Await(ctx, func() bool { return engine.Query(s.Engine, met) })
}

func (s *Service) machine() bus.Machine { return engine.Query(s.Engine, (*projections.State).Machine) }

func (s *Service) disk() projections.Disk {
	free, err := s.Store.Free()
	if err != nil {
		return projections.Disk{}
	}
	return projections.Disk{Dir: s.Store.Dir, Free: free}
}

var errTimedOut = errors.New("timed out")

// within ends a context with errTimedOut after a time, unless that is zero.
func within(ctx context.Context, timeout bus.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(timeout), errTimedOut)
}

// timedOut gives the end of a request's own time its code, and says what was still pending.
func timedOut(cause, pending error) error {
	if errors.Is(cause, errTimedOut) {
		return projections.TimedOut(pending)
	}
	return cause
}
