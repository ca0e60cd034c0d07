package commands

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/process"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func barrierCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "barrier SESSION [flags] [-- COMMAND...]"
	cmd.Short = "Seal a session, wait until it is done, then run a command"
	cmd.Long = `Seal a session's inbox, wait until the session is drained, and check that nothing
failed or is unanswered, and that the agent has no open question. Then run COMMAND
in this folder, with the session's commit in CCBUS_HEAD, and check that no message
got in meanwhile. Exit 6 means that the barrier failed or was breached; 1 that
COMMAND failed. With the reason "unverified", exit 6 means that COMMAND ran and that
the last check could not be made, as when the link to the session's machine is cut.
The seal is kept then, and "ccbus barriers" has the verdict later.

The barrier's seal stays after success, until "ccbus unseal", and is lifted on any other
failure; a seal from "ccbus seal" stays. On SIGINT or SIGTERM, COMMAND and what it has
started get SIGTERM and 10 seconds, and the seal is lifted once all have ended. If
ccbus is killed outright, the seal is lifted at once, and they are ended likewise.

With --id, a script that was cut off can run the same line again. --final is then not
sent twice, and COMMAND is not run again if the barrier held through it and the session
has stayed sealed since. "ccbus barriers" shows how far each came.

JSON: the barrier's result, on failure too. COMMAND's stdout then goes to stderr.`
	cmd.Example = `  ccbus barrier worker --require-clean --require-pushed -- gh pr merge 42
  ccbus barrier worker --final "Make no further changes. Say READY." --expect READY`

	var request bus.BarrierRequest
	var action func(context.Context, bus.BarrierResult) error
	cli.TextFlag(cmd, &request.Final, "final", "a last message, sent once the session is drained, that must be acked")
	cli.TextFlag(cmd, &request.Expect, "expect", "a whole `line` that the reply to --final must have")
	cmd.Flags().BoolVar(&request.RequirePushed, "require-pushed", false, "fail if a commit in the session's folder is on no remote")
	cmd.Flags().BoolVar(&request.RequireClean, "require-clean", false, "fail if a change in the session's checkout is not committed")
	cli.TextFlag(cmd, (*string)(&request.ID), "id", "a `key` of your own for this barrier, by which it can be resumed")
	cli.TimeoutFlag(cmd, &request.Timeout, "the wait (not COMMAND)")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		command, err := cli.UserCommand(cmd, args)
		if len(command) > 0 {
			action = barrierAction(a, command)
		}
		return cmp.Or(err, cli.OnlyWith("final", "expect")(cmd, args))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Session = args[0]
		began := time.Now()
		var result bus.BarrierResult
		var sealed bus.SessionDetail
		err := a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) (err error) {
			if result, err = client.Barrier(ctx, request, action); err == nil && !a.JSON {
				sealed, _ = client.Get(ctx, string(result.SessionID)+"@"+string(result.Machine)) // It is only for a note.
			}
			return err
		})(cmd, args)
		if err != nil && result.Reason == "" {
			failure := cli.Coded(err)
			if cli.ExitCodes[failure.Code] == cli.ExitCodes[bus.CodeBadRequest] {
				return err
			}
			result.Reason, result.Detail = bus.BarrierReason(failure.Code), bus.Text(failure.Message)
		}
		return cmp.Or(err, a.Print(result, func(out *display.Screen) {
			if !result.OK {
				return
			}
			out.Line(display.Green.Of("The barrier held"), display.Plain.Format(" at generation %d, after %s.", result.Generation, display.Period(time.Since(began))))
			if result.Repeated {
				a.Note("It had already held through its command, so that was not run again.")
			}
			if s := sealed.Session; s.SessionID != "" && (s.IsRemote || !s.ExecutionState.Alive()) {
				a.Note("The session is %s, which is %s.", render.SessionLabel(s), s.ExecutionState)
			}
			if !result.QueueIsExact {
				a.Note("This client can hide queued messages from ccbus.")
			}
			if !result.Enforced {
				a.Note("No hook enforces the seal: typed prompts and the client's own messages can still get in.")
			}
			a.Note("The inbox stays sealed until: ccbus unseal %s", result.SessionID)
		}))
	}
}

// barrierAction returns the action that runs the user's command once the barrier's checks have passed.
func barrierAction(a *cli.App, command []string) func(context.Context, bus.BarrierResult) error {
	return func(ctx context.Context, passed bus.BarrierResult) error {
		child := a.Child(command)
		child.Stdin = a.Stdin
		child.Env = append(child.Environ(), "CCBUS_HEAD="+string(passed.Head))
		if a.JSON {
			child.Stdout = a.Stderr.Raw
		}
		if err := process.RunGuarded(ctx, child); err != nil {
			return fmt.Errorf("%s: %w", command[0], err)
		}
		return nil
	}
}

// guardCommand is what a barrier starts beside its command, and the daemon beside an alert's.
func guardCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: process.GuardCommand, Short: "End a barrier's or an alert's command if ccbus is killed", Hidden: true, Args: cli.Takes(),
		RunE: func(*cobra.Command, []string) error { return process.Guard(a.Stdin) },
	}
}

func barriersCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "barriers"
	cmd.Short = "List the barriers that stand, and how earlier ones ended"
	cmd.Long = `List the barriers on this machine's sessions and those raised from here, oldest first,
with who holds each and how it ended. JSON: an array of barriers.`
	cmd.Example = `  ccbus barriers
  ccbus barriers --since 1h --json`

	var request bus.BarriersRequest
	cli.DurationFlag(cmd, &request.Since, "since", "how far back to look for those that have ended (default 7d)")
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, _ []string) ([]bus.Barrier, error) {
		return client.Barriers(ctx, request)
	}, cli.OrNote(a, render.BarrierTable, "No barrier stands, or has ended in that time."))
}
