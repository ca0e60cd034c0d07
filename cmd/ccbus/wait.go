package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newWaitCmd(a *app) *cobra.Command {
	var request bus.WaitRequest
	cmd := &cobra.Command{
		Use:   "wait SESSION --until alive|idle|drained|gone",
		Short: "Wait until a session is alive, idle, drained or gone",
		Long: `Wait for a session, and print it.

  alive    a process hosts it; the name need not be known yet
  idle     it is between turns; mail may still be on its way
  drained  nothing is left that would wake it; its last turn may have failed
  gone     every process known for it has ended`,
		Example:           "  ccbus wait worker --until drained --timeout 30m",
		Args:              takes("SESSION"),
		ValidArgsFunction: firstArg(completeSessions),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.Session = args[0]
			s, err := client.Wait(ctx, request)
			if err != nil {
				return err
			}
			return a.print(s, func(out *display.Screen) { out.Line(sessionLine(s, time.Now())...) })
		}),
	}
	choiceFlag(cmd, &request.Until, "until", "what to wait for", bus.UntilAlive, bus.UntilIdle, bus.UntilDrained, bus.UntilGone)
	_ = cmd.MarkFlagRequired("until") // It fails only for an unknown flag.
	timeoutFlag(cmd, &request.Timeout)
	return cmd
}
