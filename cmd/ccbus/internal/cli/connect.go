package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config/paths"
)

const (
	// answerWithin is how long a daemon that holds the lock gets to start answering.
	answerWithin = 30 * time.Second
	retryEvery   = 20 * time.Millisecond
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
func (a *App) Connect(ctx context.Context) (*bus.Client, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find the ccbus executable: %w", err)
	}
	p, err := paths.Default()
	if err == nil {
		err = a.stopOlderDaemon(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	return bus.Connect(ctx, bus.Options{Command: self})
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
