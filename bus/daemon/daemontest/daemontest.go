// Package daemontest runs a real daemon inside a test, where it sees only a sandbox.
//
// It is not a stable API.
package daemontest

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

// Daemon is a running daemon, which is stopped when its test ends. Call its methods from one goroutine.
type Daemon struct {
	// Client reconnects after a Restart, and never starts a daemon.
	Client *bus.Client
	Env    bus.Env
	// Options are used by the next Restart.
	Options daemon.Options

	t    testing.TB
	stop func()
	// settings are those that the running daemon finds when it looks.
	settings atomic.Pointer[config.Config]
}

// Start runs a daemon on the machine "here", which looks for clients in box alone.
func Start(t testing.TB, box *sandbox.Sandbox, tweak ...func(*config.Config)) *Daemon {
	t.Helper()
	clients := map[string]*config.Client{}
	for _, c := range daemon.Schema() {
		clients[c.Name] = &config.Client{Dirs: []string{box.Path(c.Dir)}, Command: box.Path("bin", c.Command)}
		if c.DesktopApp != "" {
			clients[c.Name].DesktopDirs = []string{box.Path(".config", c.DesktopApp+"*")}
		}
	}
	d := &Daemon{t: t, Options: daemon.Options{
		Paths: paths.Under(box.BusHome), Version: "v0.0.0-test", Env: box.Env(),
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Config: config.Config{
			Machine: "here", TTL: 8 * 24 * time.Hour, Retention: 30 * 24 * time.Hour, Clients: clients,
		},
	}}
	for _, change := range tweak {
		change(&d.Options.Config)
	}
	t.Cleanup(d.Stop)
	d.Restart()
	var err error
	if d.Client, err = bus.Connect(t.Context(), bus.Options{Home: box.BusHome, NoStart: true}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Client.Close)
	return d
}

// WaitingClient returns a client whose calls wait for a Restart that is under way, as calls
// wait for a daemon that another program is starting. Client's calls fail during a slow one.
func (d *Daemon) WaitingClient() *bus.Client {
	d.t.Helper()
	client, err := bus.Connect(d.t.Context(), bus.Options{Home: d.Options.Paths.State, Command: filepath.Join(d.Options.Paths.State, "no-such-program")})
	livetest.Must(d.t, err)
	d.t.Cleanup(client.Close)
	return client
}

// Reconfigure changes the settings under the running daemon, as an edit of config.yaml does.
func (d *Daemon) Reconfigure(change func(*config.Config)) {
	next := d.Options.Config
	next.Clients = map[string]*config.Client{}
	for name, section := range d.Options.Config.Clients {
		next.Clients[name] = new(*section)
	}
	change(&next)
	d.Options.Config = next
	d.settings.Store(&next)
}

// Stop ends the daemon, if it runs.
func (d *Daemon) Stop() {
	if d.stop != nil {
		d.stop()
		d.stop = nil
	}
}

// Restart stops the daemon if it runs, and starts it on the same store.
func (d *Daemon) Restart() {
	d.t.Helper()
	starting := flock.New(d.Options.Paths.StartLock())
	livetest.Must(d.t, errors.Join(d.Options.Paths.Ensure(), starting.Lock()))
	defer starting.Close()
	d.Stop()
	ready, ended := make(chan bus.Env, 1), make(chan error, 1)
	opts := d.Options
	d.settings.Store(new(opts.Config))
	if opts.Reread == nil {
		opts.Reread = func() config.Reading { return config.Reading{Config: d.settings.Load()} }
	}
	opts.Ready = func(env bus.Env) { ready <- env }
	ctx, cancel := context.WithCancel(context.Background())
	go func() { ended <- daemon.Run(ctx, opts) }()
	select {
	case err := <-ended:
		cancel()
		d.t.Fatalf("start the daemon: %v", err)
	case d.Env = <-ready:
	}
	d.stop = func() {
		cancel()
		if err := <-ended; err != nil {
			d.t.Errorf("the daemon: %v", err)
		}
	}
}
