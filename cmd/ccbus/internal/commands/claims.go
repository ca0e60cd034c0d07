package commands

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/process"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

const homeUsage = "the machine that keeps the lock (default: this one)"

func claimCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "claim NAME [flags] [-- COMMAND...]"
	cmd.Short = "Take a named lock for a session, or while a command runs"
	cmd.Long = `Take a named lock for a session, with a token higher than every earlier holder's.
The lock passes on only by "ccbus release", or when its holder is gone. While
another holds it, this exits 5. JSON: the claim.

With COMMAND, the lock is held for as long as that command's process lives, and the
token is in CCBUS_CLAIM_TOKEN. The output and the exit code are then the command's own.

With --on, that machine keeps the lock, so the holders on every machine that it accepts
exclude each other. While that machine is out of reach, this exits 1.`
	cmd.Example = `  ccbus claim deploy
  ccbus claim deploy --session worker --wait --timeout 10m
  ccbus claim db --wait -- ./migrate.sh
  ccbus claim db --on desk --wait -- ./migrate.sh`

	var request bus.ClaimRequest
	cli.SessionFlag(cmd, &request.Session)
	cli.HomeFlag(cmd, &request.On, homeUsage)
	cmd.Flags().BoolVar(&request.Wait, "wait", false, "wait until the lock is free")
	cli.TimeoutFlag(cmd, &request.Timeout, "--wait")
	cmd.ValidArgsFunction = cli.CompleteClaims
	var command []string
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if command, err = cli.UserCommand(cmd, args); err == nil && len(command) > 0 {
			var self proc.ID
			self, err = proc.Identify(os.Getpid())
			request.Process = &bus.Process{PID: self.PID, Start: self.Start, Program: filepath.Base(command[0])}
		}
		return cmp.Or(err, cli.OnlyWith("wait", "timeout")(cmd, args))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Name = bus.ClaimName(args[0])
		var claim bus.Claim
		err := a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) (err error) {
			claim, err = client.Claim(ctx, request)
			return err
		})(cmd, args)
		if err == nil && len(command) > 0 {
			child := a.Child(command)
			child.Stdin, child.Env = a.Stdin, append(child.Environ(), fmt.Sprint("CCBUS_CLAIM_TOKEN=", claim.Token))
			return fmt.Errorf("%s: %w", command[0], process.Become(cmd.Context(), child))
		}
		return cli.Show(a, claim, err, func(out *display.Screen, claim bus.Claim) {
			out.Line(display.Plain.Format("%s holds %q, with token %d.", render.HolderLabel(claim), claim.Name, claim.Token))
		})
	}
}

func releaseCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "release NAME"
	cmd.Short = "Free a named lock"
	cmd.Long = "Free a named lock. If another holds it, this exits 5. JSON: {name, released}."
	cmd.Example = `  ccbus release deploy
  ccbus release deploy --force
  ccbus release db --on desk`

	var request bus.ReleaseRequest
	cli.SessionFlag(cmd, &request.Session)
	cli.HomeFlag(cmd, &request.On, homeUsage)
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
	cmd.Long = `List the locks that are held, with each holder's machine and state: those that this
machine keeps, and those that it holds on others. JSON: an array of claims.`
	cmd.Example = `  ccbus claims
  ccbus claims --on desk`

	var home bus.Machine
	cli.HomeFlag(cmd, &home, "list only the locks that this machine keeps")
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, _ []string) ([]bus.Claim, error) {
		return client.ClaimsOn(ctx, home)
	}, cli.OrNote(a, render.ClaimTable, "Nothing is claimed."))
}
