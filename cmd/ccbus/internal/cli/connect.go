package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/launch"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/userservice"
	"github.com/ccbus/ccbus/config/paths"
)

const (
	// answerWithin is how long a daemon that holds the lock gets to start answering.
	answerWithin = 30 * time.Second
	retryEvery   = 20 * time.Millisecond
	// replaceWithin is how long a command that has a timeout tries to stop a daemon of an earlier version.
	replaceWithin = 3 * time.Second
)

// RunningDaemon connects without starting a daemon, and returns nil if none holds
// the lock. It waits for a daemon that is starting or stopping.
func RunningDaemon(ctx context.Context, p paths.Paths) (*bus.Client, error) {
	for deadline := time.Now().Add(answerWithin); ; time.Sleep(retryEvery) {
		client, err := bus.Connect(ctx, bus.Options{NoStart: true})
		switch {
		case !errors.Is(err, bus.ErrUnavailable):
			return client, err
		case !paths.Locked(p.Lock()):
			return nil, nil
		case time.Now().After(deadline):
			return nil, bus.Errorf(bus.CodeUnavailable, "a daemon holds %s but does not answer (%v); see %s", p.Lock(), err, p.DaemonLog())
		}
	}
}

// scanBarAfter keeps the progress bar from flashing up in a short scan.
const scanBarAfter = 300 * time.Millisecond

// Connect reaches the daemon, and starts it with this executable if none runs.
func (a *App) Connect(ctx context.Context) (*bus.Client, error) { return a.connect(ctx, false) }

// connect is Connect, but for a command that has a timeout it leaves all waiting to the command's call, which keeps that time.
func (a *App) connect(ctx context.Context, timed bool) (*bus.Client, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find the ccbus executable: %w", err)
	}
	p, err := paths.Default()
	if err != nil {
		return nil, err
	}
	if inWorker() {
		return connectFromWorker(ctx, p, timed)
	}
	replacing := ctx
	if timed {
		var cancel context.CancelFunc
		replacing, cancel = context.WithTimeout(ctx, replaceWithin)
		defer cancel()
	}
	if err := a.stopOlderDaemon(replacing, p); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	return bus.Connect(ctx, bus.Options{Command: self, Env: a.daemonEnv, Lazy: timed})
}

// connectFromWorker neither starts a daemon nor replaces one.
func connectFromWorker(ctx context.Context, p paths.Paths, timed bool) (*bus.Client, error) {
	if timed && paths.Locked(p.Lock()) {
		return bus.Connect(ctx, bus.Options{NoStart: true, Lazy: true})
	}
	client, err := RunningDaemon(ctx, p)
	if client == nil && err == nil {
		err = bus.Errorf(bus.CodeUnavailable, "no daemon runs, and a task's worker starts none; try again later")
	}
	return client, err
}

// Progress returns a function that shows, on stderr, the daemon's first scan and the steps of a wait.
func (a *App) Progress() func(bus.Progress) {
	began := time.Now()
	return func(p bus.Progress) {
		switch {
		case p.Scan != nil && time.Since(began) > scanBarAfter:
			a.Stderr.Status("Reading sessions " + display.Bar(p.Scan.Done, p.Scan.Total))
		case p.Step != "":
			a.Note("%s", p.Step)
		}
	}
}

// RestartAdvice tells a user how to replace a daemon of another version.
const RestartAdvice = "run `ccbus stop`, and start it again with the newer binary; no message is lost"

// older reports whether version a is known to come before b.
func older(a, b string) bool {
	a, b = "v"+strings.TrimPrefix(a, "v"), "v"+strings.TrimPrefix(b, "v")
	return semver.IsValid(a) && semver.IsValid(b) && semver.Compare(a, b) < 0
}

// daemonVersion returns the version in the last daemon's endpoint file, or "".
func daemonVersion(p paths.Paths) string {
	var endpoint struct {
		Version string `json:"version"`
	}
	data, err := os.ReadFile(p.Endpoint())
	if err != nil || json.Unmarshal(data, &endpoint) != nil {
		return ""
	}
	return endpoint.Version
}

// stopOlderDaemon stops a daemon of an earlier version, so that this binary can start
// its own. Nothing is lost, since messages are on disk and waits resume. A newer daemon
// is left running, or two binaries would keep replacing each other's daemon.
func (a *App) stopOlderDaemon(ctx context.Context, p paths.Paths) error {
	if !older(daemonVersion(p), a.Build.Version) {
		return nil
	}
	client, err := RunningDaemon(ctx, p)
	if client == nil {
		return err
	}
	defer client.Close()
	status, err := client.Status(ctx)
	if err != nil || !older(status.Version, a.Build.Version) {
		return nil // Another command is replacing the daemon, or has replaced it.
	}
	if !startedAlike(p, status) {
		a.Note("The daemon is %s and this is %s: %s.", status.Version, a.Build.Version, RestartAdvice)
		return nil
	}
	a.Note("Restarting the daemon: it is %s and this is %s.", status.Version, a.Build.Version)
	return client.Stop(ctx)
}

// IsDetached reports whether a command started the daemon that has this pid in the background.
func IsDetached(p paths.Paths, pid int) bool {
	last, _ := os.ReadFile(p.DetachedPID())
	return string(last) == strconv.Itoa(pid)
}

// startedAlike reports whether this process may replace the running daemon: the service would start this very
// program, or the daemon is detached, has the machine name that the settings give, and reads every folder in them.
func startedAlike(p paths.Paths, status bus.Status) bool {
	if s, _ := userservice.Installed(p); s != nil && userservice.IsServing(p) {
		return launch.IsThisProgram(s.Program)
	}
	settings, err := daemon.Schema().Load(p, nil)
	if err != nil || !IsDetached(p, status.PID) || status.Hub == nil && settings.Machine != string(status.Machine) {
		return false
	}
	for _, c := range status.Clients {
		for _, dir := range settings.Dirs(string(c.Client)) {
			if !slices.Contains(c.Folders, dir) {
				return false
			}
		}
	}
	return true
}
