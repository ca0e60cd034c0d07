// Package alert takes an alert to a URL, the desktop or a command. It decides nothing.
package alert

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// Sender sends alerts from one daemon.
type Sender struct {
	// Env is the daemon's environment, and Marks are its variables that no program may get.
	Env   adapters.Environment
	Marks []string
	Helpers
}

// Helpers are the commands for what cannot be done in the daemon's own process.
type Helpers struct {
	// Desktop shows the line on its stdin as a notification. The library that does so can hang, and starts programs.
	Desktop []string
	// Post calls [Post]. Without it, a server that never answers can keep a connection open for each attempt.
	Post []string
	// Guard reads a JSON list of process ids, and ends those and their children when its stdin closes.
	// Without it, a command can outlive a daemon that is killed.
	Guard []string
}

// Failure says why an alert did not arrive.
type Failure struct {
	// Cause quotes neither the target's URL nor its answer.
	Cause string
	// Output is the end of what a command wrote to stderr.
	Output string
}

func (f *Failure) Error() string { return f.Cause }

// Send returns nil once an alert has arrived. It returns soon after ctx ends, whatever the
// target does. passEnv names the variables that a command gets besides the ordinary ones.
func (s Sender) Send(ctx context.Context, to config.Alert, passEnv []string, alert bus.Alert) (failure *Failure) {
	switch {
	case cannotBeInterrupted(to.URL) && len(s.Post) > 0:
		failure = s.postApart(ctx, to.URL, alert)
	case to.URL != "":
		failure = sendToURL(ctx, to.URL, alert)
	case to.Desktop:
		failure = s.show(ctx, alert.Text)
	default:
		failure = s.run(ctx, to.Command, s.Env.ForClient(passEnv, s.Marks), jsonOf(alert)+"\n")
	}
	if failure != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failure.Cause = "it did not answer in time"
	}
	return failure
}

const sessionBus = "DBUS_SESSION_BUS_ADDRESS"

func (s Sender) show(ctx context.Context, text string) *Failure {
	if len(s.Desktop) == 0 {
		return &Failure{Cause: "this daemon has no program that shows notifications"}
	}
	env := s.Env.ForClient([]string{sessionBus, "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"}, s.Marks)
	// A daemon that a service or a session has started may lack the variable. This is the address that systemd gives the bus.
	if dir := env.Get("XDG_RUNTIME_DIR"); runtime.GOOS == "linux" && dir != "" && env.Get(sessionBus) == "" {
		env = slices.Concat(env, []string{sessionBus + "=unix:path=" + filepath.Join(dir, "bus")})
	}
	failure := s.run(ctx, s.Desktop, env, inertOnDesktop(text))
	if failure != nil {
		failure.Cause = "no desktop took the notification"
	}
	return failure
}
