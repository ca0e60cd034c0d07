package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newBarrierCmd(a *app) *cobra.Command {
	var request bus.BarrierRequest
	var action func(context.Context, bus.BarrierResult) error
	cmd := &cobra.Command{
		Use:   "barrier SESSION [flags] [-- COMMAND...]",
		Short: "Seal a session, wait until it is done, then run a command",
		Long: `Seal a session's inbox, wait until all that was sent before is done, and check
that nothing failed or is unanswered. Then run COMMAND, with the session's commit
in CCBUS_HEAD, and check that no input got in meanwhile.

The seal stays after success, until ` + "`ccbus unseal`" + `, and is lifted on failure.
Exit 6 means that the barrier failed or was breached; 1 that COMMAND failed.`,
		Example: `  ccbus barrier worker --require-pushed -- gh pr merge 42
  ccbus barrier worker --final "Make no further changes. Say READY." --expect READY`,
		Args:              thenCommand(takes("SESSION")),
		ValidArgsFunction: firstArg(completeSessions),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if _, command := splitAtDash(cmd, args); len(command) > 0 {
				if err := checkCommand(command); err != nil {
					return err
				}
				action = a.guarded(command)
			}
			return onlyWith("final", "expect")(cmd, args)
		},
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.Session = args[0]
			began := time.Now()
			result, err := client.Barrier(ctx, request, action)
			if !result.OK && result.Reason == "" {
				return err
			}
			return cmp.Or(err, a.print(result, func(out *display.Screen) {
				if result.OK {
					a.sayPassed(out, result, time.Since(began))
				}
			}))
		}),
	}
	textFlag(cmd, &request.Final, "final", "a last message, sent once the session is drained, that must be acked")
	textFlag(cmd, &request.Expect, "expect", "a whole `line` that the reply to --final must have")
	cmd.Flags().BoolVar(&request.RequirePushed, "require-pushed", false, "fail if a commit in the session's folder is on no remote")
	timeoutFlag(cmd, &request.Timeout)
	return cmd
}

// guarded returns the action that runs command behind a barrier.
func (a *app) guarded(command []string) func(context.Context, bus.BarrierResult) error {
	return func(ctx context.Context, passed bus.BarrierResult) error {
		child := a.child(ctx, command)
		child.Stdin = a.stdin
		child.Env = append(child.Environ(), "CCBUS_HEAD="+string(passed.Head))
		if a.json {
			child.Stdout = a.stderr.Raw
		}
		if err := child.Run(); err != nil {
			return fmt.Errorf("%s: %w", command[0], err)
		}
		return nil
	}
}

func (a *app) sayPassed(out *display.Screen, result bus.BarrierResult, took time.Duration) {
	out.Line(display.Green.Of("The barrier held"), display.Plain.Format(" at generation %d, after %s.", result.Generation, display.Period(took)))
	if !result.QueueIsExact {
		a.note("This client can hide queued input from ccbus.")
	}
	if !result.Enforced {
		a.note("No hook enforces the seal: typed and native input can still get in.")
	}
	a.note("The inbox stays sealed until: ccbus unseal %s", result.SessionID)
}
