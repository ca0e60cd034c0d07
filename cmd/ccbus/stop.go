package main

import (
	"context"
	"errors"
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

type stopped struct {
	// Stopped is false if no daemon ran.
	Stopped bool `json:"stopped"`
}

func newStopCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "End the daemon",
		Long: `End the daemon, if one runs. Pending mail stays on disk, but is not delivered
until a command starts the daemon again. One that is waiting or watching does so at once.`,
		Example: "  ccbus stop",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := runningDaemon(cmd.Context())
			if err != nil {
				return err
			}
			if client == nil {
				return a.print(stopped{false}, func(out *display.Screen) { out.Printf("No daemon is running.\n") })
			}
			defer client.Close()
			if err := client.Stop(cmd.Context()); err != nil {
				return err
			}
			return a.print(stopped{true}, func(out *display.Screen) { out.Printf("Stopped the daemon.\n") })
		},
	}
}

// runningDaemon connects without starting a daemon, and returns nil if none holds
// the lock. One that is starting or stopping is waited for.
func runningDaemon(ctx context.Context) (*bus.Client, error) {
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
