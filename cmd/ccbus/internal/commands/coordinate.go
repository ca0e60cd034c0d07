package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

var coordinationCommands = group{waitCommand, barrierCommand, barriersCommand, sealCommand, unsealCommand, claimCommand, releaseCommand, claimsCommand}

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
