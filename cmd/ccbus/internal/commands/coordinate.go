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
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func newWaitCmd(a *cli.App) *cobra.Command {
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
		Args:              cli.Takes("SESSION"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteSessions),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.Session = args[0]
			s, err := client.Wait(ctx, request)
			if err != nil {
				return err
			}
			return a.Print(s, func(out *display.Screen) { out.Line(render.SessionLine(s, time.Now())...) })
		}),
	}
	cli.ChoiceFlag(cmd, &request.Until, "until", "what to wait for", bus.UntilAlive, bus.UntilIdle, bus.UntilDrained, bus.UntilGone)
	_ = cmd.MarkFlagRequired("until") // It fails only for an unknown flag.
	cli.TimeoutFlag(cmd, &request.Timeout)
	return cmd
}

func newBarrierCmd(a *cli.App) *cobra.Command {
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
		Args:              cli.ThenCommand(cli.Takes("SESSION")),
		ValidArgsFunction: cli.FirstArg(cli.CompleteSessions),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if _, command := cli.SplitAtDash(cmd, args); len(command) > 0 {
				if err := checkCommand(command); err != nil {
					return err
				}
				action = guarded(a, command)
			}
			return cli.OnlyWith("final", "expect")(cmd, args)
		},
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.Session = args[0]
			began := time.Now()
			result, err := client.Barrier(ctx, request, action)
			if !result.OK && result.Reason == "" {
				return err
			}
			return cmp.Or(err, a.Print(result, func(out *display.Screen) {
				if result.OK {
					sayPassed(a, out, result, time.Since(began))
				}
			}))
		}),
	}
	cli.TextFlag(cmd, &request.Final, "final", "a last message, sent once the session is drained, that must be acked")
	cli.TextFlag(cmd, &request.Expect, "expect", "a whole `line` that the reply to --final must have")
	cmd.Flags().BoolVar(&request.RequirePushed, "require-pushed", false, "fail if a commit in the session's folder is on no remote")
	cli.TimeoutFlag(cmd, &request.Timeout)
	return cmd
}

// guarded returns the action that runs command behind a barrier.
func guarded(a *cli.App, command []string) func(context.Context, bus.BarrierResult) error {
	return func(ctx context.Context, passed bus.BarrierResult) error {
		child := child(ctx, a, command)
		child.Stdin = a.Stdin
		child.Env = append(child.Environ(), "CCBUS_HEAD="+string(passed.Head))
		if a.JSON {
			child.Stdout = a.Stderr.Raw
		}
		if err := child.Run(); err != nil {
			return fmt.Errorf("%s: %w", command[0], err)
		}
		return nil
	}
}

func sayPassed(a *cli.App, out *display.Screen, result bus.BarrierResult, took time.Duration) {
	out.Line(display.Green.Of("The barrier held"), display.Plain.Format(" at generation %d, after %s.", result.Generation, display.Period(took)))
	if !result.QueueIsExact {
		a.Note("This client can hide queued input from ccbus.")
	}
	if !result.Enforced {
		a.Note("No hook enforces the seal: typed and native input can still get in.")
	}
	a.Note("The inbox stays sealed until: ccbus unseal %s", result.SessionID)
}

func newSealCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "seal SESSION",
		Short:             "Close a session's inbox",
		Long:              "Close a session's inbox: from now on a send exits 5. Mail sent before is still delivered.",
		Example:           "  ccbus seal worker",
		Args:              cli.Takes("SESSION"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteSessions),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			s, err := client.Seal(ctx, args[0])
			if err != nil {
				return err
			}
			return a.Print(s, func(out *display.Screen) { out.Line(display.Text("Sealed " + render.SessionLabel(s) + ".")) })
		}),
	}
}

func newUnsealCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "unseal SESSION",
		Short:             "Open a session's inbox again",
		Long:              "Open a session's inbox again. A barrier that is in progress then fails.",
		Example:           "  ccbus unseal worker",
		Args:              cli.Takes("SESSION"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteSessions),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			s, err := client.Unseal(ctx, args[0])
			if err != nil {
				return err
			}
			return a.Print(s, func(out *display.Screen) { out.Line(display.Text("Unsealed " + render.SessionLabel(s) + ".")) })
		}),
	}
}

func newClaimCmd(a *cli.App) *cobra.Command {
	var request bus.ClaimRequest
	cmd := &cobra.Command{
		Use:   "claim NAME",
		Short: "Take a named lock for a session",
		Long: `Take a named lock for a session, with a token higher than every earlier holder's.
It passes on only by ` + "`ccbus release`" + `, or when the holder is gone. While another
session holds it, this exits 5.`,
		Example: `  ccbus claim deploy
  ccbus claim deploy --session worker --wait --timeout 10m`,
		Args:              cli.Takes("NAME"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteClaims),
		PreRunE:           cli.OnlyWith("wait", "timeout"),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.Name = bus.ClaimName(args[0])
			claim, err := client.Claim(ctx, request)
			if err != nil {
				return err
			}
			return a.Print(claim, func(out *display.Screen) {
				out.Line(display.Plain.Format("%s holds %q, with token %d.", render.HolderLabel(claim), claim.Name, claim.Token))
			})
		}),
	}
	cli.SessionFlag(cmd, &request.Session)
	cmd.Flags().BoolVar(&request.Wait, "wait", false, "wait until it is free")
	cli.TimeoutFlag(cmd, &request.Timeout)
	return cmd
}

func newReleaseCmd(a *cli.App) *cobra.Command {
	var request bus.ReleaseRequest
	cmd := &cobra.Command{
		Use:   "release NAME",
		Short: "Free a named lock",
		Example: `  ccbus release deploy
  ccbus release deploy --force`,
		Args:              cli.Takes("NAME"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteClaims),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.Name = bus.ClaimName(args[0])
			result, err := client.Release(ctx, request)
			if err != nil {
				return err
			}
			return a.Print(result, func(out *display.Screen) {
				if result.Released {
					out.Printf("Released %q.\n", result.Name)
				} else {
					out.Printf("Nobody holds %q.\n", result.Name)
				}
			})
		}),
	}
	cli.SessionFlag(cmd, &request.Session)
	cmd.Flags().BoolVar(&request.Force, "force", false, "free it whoever holds it")
	return cmd
}

func newClaimsCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "claims",
		Short:   "List the locks that are held",
		Example: "  ccbus claims",
		Args:    cli.Takes(),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			claims, err := client.Claims(ctx)
			if err != nil {
				return err
			}
			return cli.PrintList(a, claims, "Nothing is claimed.", func(out *display.Screen) { render.ClaimTable(out, claims, time.Now()) })
		}),
	}
}
