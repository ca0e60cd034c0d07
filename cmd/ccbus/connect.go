package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config/paths"
)

// scanBarAfter keeps the progress bar from flashing up in a short scan.
const scanBarAfter = 300 * time.Millisecond

// connect reaches the daemon, and starts it with this executable if none runs.
func (a *app) connect(ctx context.Context) (*bus.Client, error) {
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

// withClient returns the RunE of a command that needs the daemon.
func (a *app) withClient(run func(ctx context.Context, client *bus.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		defer client.Close()
		return run(bus.WithProgress(cmd.Context(), a.progress()), client, args)
	}
}

// progress returns a reporter of first scans and of the steps of a wait.
func (a *app) progress() func(bus.Progress) {
	began := time.Now()
	return func(p bus.Progress) {
		switch {
		case p.Scan != nil && time.Since(began) > scanBarAfter:
			a.stderr.Status("Reading sessions " + display.Bar(p.Scan.Done, p.Scan.Total))
		case p.Step != "":
			a.note("%s", p.Step)
		}
	}
}
