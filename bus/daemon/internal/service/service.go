// Package service is what the daemon does for each verb of the API, apart from how a
// request reaches it. Each method takes and returns the types of package bus.
package service

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/bus/daemon/internal/observer"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Service is safe for concurrent use, once Open has returned.
type Service struct {
	Store    *store.Store
	Engine   *engine.Engine
	Observer *observer.Observer
	Git      git.Git
	Paths    paths.Paths
	// OwnName is the machine's while it is no member of a hub.
	OwnName bus.Machine
	// Announce tells clients of the endpoint, when that has changed.
	Announce func(bus.Env) error
	// User is who runs the daemon.
	Version, User string
	// TTL is the default for mail.
	TTL time.Duration
	// PassEnv says what becomes of each name in the setting passEnv.
	PassEnv []bus.PassedVariable
	Logger  *slog.Logger

	started    time.Time
	waits      waits
	callers    *proc.Watcher
	runs       runs
	member     membership
	errandsDue chan struct{}
}

// ErrStopping is the cause with which a request's context ends when the daemon does.
// Such a request leaves all as it is, since its caller will repeat it.
var ErrStopping = errors.New("the daemon is stopping")

// Open takes up the barriers that the last run left standing.
func (s *Service) Open() {
	s.started, s.errandsDue, s.waits.link = time.Now(), make(chan struct{}, 1), s.link
	s.Engine.Listen(s.share)
	s.callers = proc.NewWatcher(s.callerEnded)
	for _, b := range engine.Query(s.Engine, (*projections.State).Barriers) {
		s.callers.Add(proc.ID(b.Caller))
	}
	for _, b := range s.askedBarriers() {
		s.callers.Add(proc.ID(b.Caller))
	}
}

// Close stops what Open began.
func (s *Service) Close() { s.callers.Close() }

// Call is what a request brings besides its fields.
type Call struct {
	Caller bus.Caller
	// Remote stands in for Caller in a request from another machine.
	Remote events.Party
	// Report is told how a long request goes on. It may be nil.
	Report func(bus.Progress)
}

func (c Call) report(p bus.Progress) {
	if c.Report != nil {
		c.Report(p)
	}
}

// stepper returns a function that reports a step unless that was the last one too.
func (c Call) stepper() func(string) {
	var last string
	return func(step string) {
		if step != last {
			last = step
			c.report(bus.Progress{Step: step})
		}
	}
}

func (s *Service) sync(ctx context.Context, call Call, depth adapters.Depth) error {
	return s.Observer.Sync(ctx, depth, func(scan bus.Scan) { call.report(bus.Progress{Scan: &scan}) })
}

var errTimedOut = errors.New("timed out")

// within ends a context with errTimedOut after a time, unless that is zero.
func within(ctx context.Context, timeout bus.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(timeout), errTimedOut)
}

func badRequest(format string, args ...any) error {
	return bus.Errorf(bus.CodeBadRequest, format, args...)
}

func conflict(format string, args ...any) error { return bus.Errorf(bus.CodeConflict, format, args...) }

func frames(session events.SessionID, list ...events.Event) []events.Frame {
	return []events.Frame{engine.Frame(session, list...)}
}
