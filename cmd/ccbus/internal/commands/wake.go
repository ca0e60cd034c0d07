package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func wakeCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "wake SESSION"
	cmd.Short = "Resume a gone session for the mail that waits for it"
	cmd.Long = `Resume a gone session headlessly, as it was and with your PATH, to do the messages
that wait for it, in order. This returns at once; "ccbus receipt ID --await-ack" waits.
If the client cannot be started, the mail goes on waiting, and its receipts say why.

Exit 0 also means that there was nothing to do: the session is alive, or has no mail.
A session that is dormant, unknown or sealed exits 5. JSON: {isWaking, detail, receipts}.

Another machine uses its own PATH and profiles, and must name this one in "ccbus accept --tasks".`
	cmd.Example = `  ccbus wake worker
  ccbus wake worker --agent night`
	agent := agentFlag(cmd)
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) (bus.Waking, error) {
		return client.WakeAs(ctx, args[0], *agent)
	}, func(out *display.Screen, w bus.Waking) {
		if out.Line(display.Text(w.Detail + ".")); len(w.Receipts) > 0 {
			render.ReceiptTable(out, w.Receipts)
		}
	})
}

func agentFlag(cmd *cobra.Command) *bus.AgentName {
	return (*bus.AgentName)(cmd.Flags().String("agent", "", "wake the session with the command, args and env of the agent profile of this `name`"))
}
