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

var coordinationCommands = group{waitCommand, barrierCommand, sealCommand, unsealCommand, claimCommand, releaseCommand, claimsCommand}

func waitCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "wait SESSION --until alive|idle|drained|gone"
	cmd.Short = "Wait until a session is alive, idle, drained or gone"
	cmd.Long = `Wait for a session, and print it. JSON: the session.

  alive    a process hosts it; the name need not be known yet
  idle     it is between turns; a message may still be on its way
  drained  nothing is left that would wake it; its last turn may have failed
  gone     every process known for it has ended`
	cmd.Example = "  ccbus wait worker --until drained --timeout 30m"

	var request bus.WaitRequest
	cli.ChoiceFlag(cmd, &request.Until, "until", "what to wait for", bus.UntilAlive, bus.UntilIdle, bus.UntilDrained, bus.UntilGone)
	_ = cmd.MarkFlagRequired("until") // It fails only for an unknown flag.
	cli.TimeoutFlag(cmd, &request.Timeout, "the wait")
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) (bus.Session, error) {
		request.Session = args[0]
		return client.Wait(ctx, request)
	}, func(out *display.Screen, s bus.Session) { out.Line(render.SessionSpans(s)...) })
}

func barrierCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "barrier SESSION [flags] [-- COMMAND...]"
	cmd.Short = "Seal a session, wait until it is done, then run a command"
	cmd.Long = `Seal a session's inbox, wait until the session is drained, and check that nothing
failed or is unanswered, and that the agent has no open question. Then run COMMAND
in this folder, with the session's commit in CCBUS_HEAD, and check that no message
got in meanwhile. Exit 6 means that the barrier failed or was breached; 1 that
COMMAND failed.

The barrier's seal stays after success, until "ccbus unseal", and is lifted on any
failure; a seal from "ccbus seal" stays. On SIGINT or SIGTERM, COMMAND and what it has
started get SIGTERM and 10 seconds, and the seal is lifted once all have ended. If
ccbus is killed outright, the seal is lifted at once, and they are ended likewise.

JSON: the barrier's result, on failure too. COMMAND's stdout then goes to stderr.`
	cmd.Example = `  ccbus barrier worker --require-pushed -- gh pr merge 42
  ccbus barrier worker --final "Make no further changes. Say READY." --expect READY`

	var request bus.BarrierRequest
	var action func(context.Context, bus.BarrierResult) error
	cli.TextFlag(cmd, &request.Final, "final", "a last message, sent once the session is drained, that must be acked")
	cli.TextFlag(cmd, &request.Expect, "expect", "a whole `line` that the reply to --final must have")
	cmd.Flags().BoolVar(&request.RequirePushed, "require-pushed", false, "fail if a commit in the session's folder is on no remote")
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

// guardCommand is what a barrier starts beside its command.
func guardCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: process.GuardCommand, Short: "End a barrier's command if the barrier is killed", Hidden: true, Args: cli.Takes(),
		RunE: func(*cobra.Command, []string) error { return process.Guard(a.Stdin) },
	}
}

func sealCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "seal SESSION"
	cmd.Short = "Close a session's inbox"
	cmd.Long = `Close a session's inbox: from now on a send exits 5. Messages that were sent before
are still delivered. JSON: the session.`
	cmd.Example = "  ccbus seal worker"
	cmd.RunE = cli.CallWithArg(a, (*bus.Client).Seal, func(out *display.Screen, s bus.Session) {
		out.Line(display.Plain.Format("Sealed %s.", render.SessionLabel(s)))
	})
}

func unsealCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "unseal SESSION"
	cmd.Short = "Open a session's inbox again"
	cmd.Long = "Open a session's inbox again. A barrier that is in progress then fails. JSON: the session."
	cmd.Example = "  ccbus unseal worker"
	cmd.RunE = cli.CallWithArg(a, (*bus.Client).Unseal, func(out *display.Screen, s bus.Session) {
		out.Line(display.Plain.Format("Unsealed %s.", render.SessionLabel(s)))
	})
}

func claimCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "claim NAME"
	cmd.Short = "Take a named lock for a session"
	cmd.Long = `Take a named lock for a session, with a token higher than every earlier holder's.
The lock passes on only by "ccbus release", or when its holder is gone. While
another session holds it, this exits 5. JSON: the claim.`
	cmd.Example = `  ccbus claim deploy
  ccbus claim deploy --session worker --wait --timeout 10m`

	var request bus.ClaimRequest
	cli.SessionFlag(cmd, &request.Session)
	cmd.Flags().BoolVar(&request.Wait, "wait", false, "wait until the lock is free")
	cli.TimeoutFlag(cmd, &request.Timeout, "--wait")
	cmd.ValidArgsFunction = cli.CompleteClaims
	cmd.PreRunE = cli.OnlyWith("wait", "timeout")
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) (bus.Claim, error) {
		request.Name = bus.ClaimName(args[0])
		return client.Claim(ctx, request)
	}, func(out *display.Screen, claim bus.Claim) {
		out.Line(display.Plain.Format("%s holds %q, with token %d.", render.HolderLabel(claim), claim.Name, claim.Token))
	})
}

func releaseCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "release NAME"
	cmd.Short = "Free a named lock"
	cmd.Long = "Free a named lock. If another session holds it, this exits 5. JSON: {name, released}."
	cmd.Example = `  ccbus release deploy
  ccbus release deploy --force`

	var request bus.ReleaseRequest
	cli.SessionFlag(cmd, &request.Session)
	cmd.Flags().BoolVar(&request.Force, "force", false, "free the lock whoever holds it")
	cmd.ValidArgsFunction = cli.CompleteClaims
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) (bus.Released, error) {
		request.Name = bus.ClaimName(args[0])
		return client.Release(ctx, request)
	}, func(out *display.Screen, result bus.Released) {
		if result.Released {
			out.Printf("Released %q.\n", result.Name)
		} else {
			out.Printf("Nobody holds %q.\n", result.Name)
		}
	})
}

func claimsCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "claims"
	cmd.Short = "List the locks that are held"
	cmd.Long = "List the locks that are held, with each holder's state. JSON: an array of claims."
	cmd.Example = "  ccbus claims"
	cmd.RunE = cli.CallWithoutArgs(a, (*bus.Client).Claims, cli.OrNote(a, render.ClaimTable, "Nothing is claimed."))
}
