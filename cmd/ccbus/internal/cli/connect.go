package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config/paths"
)

const (
	// answerWithin is how long a daemon that holds the lock gets to start answering.
	answerWithin = 30 * time.Second
	knockEvery   = 20 * time.Millisecond
)

// RunningDaemon connects without starting a daemon, and returns nil if none holds
// the lock. One that is starting or stopping is waited for.
func RunningDaemon(ctx context.Context) (*bus.Client, error) {
	p, err := paths.Default()
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(answerWithin); ; time.Sleep(knockEvery) {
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
		err = a.retireOlderDaemon(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	return bus.Connect(ctx, bus.Options{Command: self})
}

// WithClient returns the RunE of a command that needs the daemon.
func (a *App) WithClient(run func(ctx context.Context, client *bus.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.Connect(cmd.Context())
		if err != nil {
			return err
		}
		defer client.Close()
		return run(bus.WithProgress(cmd.Context(), a.Progress()), client, args)
	}
}

// Progress returns a reporter of first scans and of the steps of a wait.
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
