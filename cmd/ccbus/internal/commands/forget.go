package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func forgetCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "forget [ID...]"
	cmd.Short = "Erase the text of messages from this machine's disk"
	cmd.Long = `Erase the text of final messages, or with --session all of a session's, from every file
in the state folder. Their receipts stay, without preview, reply or detail. Resends,
notices and a broadcast's other copies lose the text too, and so does a title or a name
that the client made from it. If one of the messages is pending, this erases nothing
and exits 5. A task loses its copies of its workers' text; see docs/security.md.

The client's own transcript still has the text, and so may another machine that sent or
got the message. JSON: an array of receipts.`
	cmd.Example = `  ccbus forget 3f9c01ab
  ccbus forget --session worker`

	var request bus.ForgetRequest
	cmd.Flags().StringVar(&request.Session, "session", "", "erase all that this `session` has had, and its title")
	cmd.ValidArgsFunction = cli.CompleteMessages(func(r bus.Receipt) bool { return r.State.Final() })
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) ([]bus.Receipt, error) {
		for _, id := range args {
			request.IDs = append(request.IDs, bus.MessageID(id))
		}
		return client.Forget(ctx, request)
	}, func(out *display.Screen, receipts []bus.Receipt) {
		out.Printf("Erased the text of %s.\n", display.Count(len(receipts), "message"))
	})
}
