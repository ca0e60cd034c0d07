// Package daemon runs the bus of one user on one machine. The packages below it are
// its parts: store keeps the log, engine writes and folds it, observer feeds it from
// the clients' files, dispatcher takes the steps that are due, api and service answer
// requests, and link talks to a hub. None of them holds a rule.
//
// It is not a stable API; use package bus.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"sync"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/dispatcher"
	"github.com/ccbus/ccbus/bus/daemon/internal/alert"
	"github.com/ccbus/ccbus/bus/daemon/internal/api"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/daemon/internal/observer"
	"github.com/ccbus/ccbus/bus/daemon/internal/service"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/projections"
)

// Options configure a daemon.
type Options struct {
	Paths paths.Paths
	// Config is the settings at the start. A part of the daemon gets the present ones from [service.Service.Config].
	Config config.Config
	// Reread, if set, gives the settings as their files have them now. The daemon calls it before each request, and twice a second.
	Reread  func() config.Reading
	Version string
	// Env is its environment, of which a client that it starts gets a part. Default: this process's.
	Env []string
	// AlertHelpers are the commands that it runs for alerts. Without them, alerts to the desktop fail.
	AlertHelpers AlertHelpers
	// RunHelpers are the commands that host the workers and the commands of tasks. Without them, none can start.
	RunHelpers RunHelpers
	// Logger defaults to none.
	Logger *slog.Logger
	// LogLevel, if set, is kept to the setting logLevel.
	LogLevel *slog.LevelVar
	// Ready, if set, is called once requests are answered.
	Ready func(bus.Env)
}

// AlertHelpers are the commands for what cannot be done in the daemon's own process.
type AlertHelpers = alert.Helpers

// PostAlert is the work of the command AlertHelpers.Post, given its stdin. That command must print the error to stderr.
func PostAlert(ctx context.Context, stdin io.Reader) error { return alert.Post(ctx, stdin) }

// Run serves until ctx ends, a client stops it, or the store cannot be written.
func Run(ctx context.Context, opts Options) error {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	home, err := claim(ctx, opts.Paths)
	if err != nil {
		return err
	}
	defer home.release()
	machine := bus.Machine(opts.Config.Machine)
	membership, damage := link.Load(opts.Paths)
	if membership != nil {
		machine = membership.Name
	}
	st, err := store.Open(ctx, store.Options{
		Paths: opts.Paths, Machine: machine, Port: opts.Config.Port, Preferred: retireEndpoint(opts.Paths), Logger: opts.Logger, Hold: home.hold,
	})
	if err != nil {
		return err
	}
	defer st.Close()
	eng, err := engine.Open(ctx, st, machine)
	if err != nil {
		return err
	}
	if findings, _ := st.Report.Findings(); len(findings) > 0 {
		opts.Logger.Warn("the store has been damaged", "findings", findings)
	}
	svc := &service.Service{
		Store: st, Engine: eng, Git: git.Git{Env: opts.Env}, Version: opts.Version, User: userName(), Logger: opts.Logger,
		Paths: opts.Paths, Env: opts.Env,
		Alerts:   alert.Sender{Env: opts.Env, Marks: catalog.SessionVariables(), Helpers: opts.AlertHelpers},
		Announce: func(env bus.Env) error { return home.announce(env, opts.Version) },
	}
	if svc.Runs, err = runHost(opts); err != nil {
		return err
	}
	settings := newReloader(opts, svc)
	svc.Settings = settings
	svc.Observer = observer.Open(observer.Options{Engine: eng, Adapters: clients(opts), Born: st.Log.Created, Reply: svc.Reply, Logger: opts.Logger})
	if err = svc.Open(opts.Config, membership, damage); err == nil {
		err = serve(ctx, opts, svc, home, settings)
	}
	svc.Observer.Close()
	if err == nil {
		err = eng.Mend(store.WithViews)
	}
	if errors.Is(err, errDisplaced) {
		return errors.Join(err, reportDisplaced(st, eng))
	}
	if err == nil {
		// Neither is needed for the next start to be right, so a full disk does not fail a stop.
		if err := errors.Join(st.Views.Flush(), eng.Checkpoint(1)); err != nil {
			opts.Logger.Warn("cannot write a last checkpoint", "cause", err)
		}
	}
	return err
}

// serve runs the daemon's chores, and returns when all have ended.
func serve(ctx context.Context, opts Options, svc *service.Service, home *home, settings *reloader) error {
	ctx, stop := context.WithCancel(ctx)
	chores, end := context.WithCancelCause(context.Background())
	var running sync.WaitGroup
	defer running.Wait()
	defer end(service.ErrStopping)
	defer svc.Close()
	defer stop()
	svc.Stop = stop
	steps := dispatcher.New(svc.Engine, svc, opts.Logger)
	svc.Engine.Listen(func(changes projections.Changes) { steps.Touch(changes.Touched...) })
	home.keepMembership(svc.RestoreMembership)
	keeper := &keeper{svc: svc, home: home, settings: settings}
	keeper.begin(ctx)
	running.Go(func() { svc.Observer.Run(chores) })
	running.Go(func() { steps.Run(chores) })
	running.Go(func() { keeper.compactInTurn(chores) })
	running.Go(func() { end(keeper.watch(chores)) })
	running.Go(func() {
		if err := svc.Engine.Publish(chores); err != nil {
			end(fmt.Errorf("the views cannot be written: %w", err))
		}
	})
	requests, err := api.Serve(svc)
	if err != nil {
		return err
	}
	defer requests.Close()
	settings.monitor.serve(settings.measure)
	defer settings.monitor.serve(nil)
	env := svc.Endpoint()
	if err := svc.Announce(env); err != nil {
		return err
	}
	opts.Logger.Info("serving", "machine", env.Machine, "url", env.NatsURL, "version", opts.Version, "pid", os.Getpid())
	if opts.Ready != nil {
		opts.Ready(env)
	}
	select {
	case <-ctx.Done():
		opts.Logger.Info("stopping")
		return nil
	case <-chores.Done():
		return context.Cause(chores)
	case <-svc.Engine.Writable.Done():
		return context.Cause(svc.Engine.Writable)
	}
}

func userName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "user"
}
