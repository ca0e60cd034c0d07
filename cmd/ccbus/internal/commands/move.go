package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func moveCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "move [ID...] --to SESSION"
	cmd.Short = "Give waiting messages to another session"
	cmd.Long = `Give the messages that you name, or with --from all that wait for a session, to
another session: all of them in their order, or none. Each old
receipt ends "nacked" with the reason "moved", and --await-ack follows it.

If the client may still run one of them, as when it is set to continue after a
limit, this exits 5: press Esc there, or exit it. JSON: an array of the new receipts.

From one machine to another, a message moves only at the command of the machine that
sent it. If its owner goes out of reach meanwhile, this exits 1, and the message either
stays or moves by itself once the owner is back.`
	cmd.Example = `  ccbus move --from worker --to spare
  ccbus move 3f9c01ab 77d2e0c4 --to spare`

	var request bus.MoveRequest
	cli.OtherSessionFlag(cmd, &request.From, "from", "move all that waits for this `session`")
	cli.OtherSessionFlag(cmd, &request.To, "to", "the `session` that gets the messages")
	cmd.ValidArgsFunction = cli.CompleteMessages(func(r bus.Receipt) bool { return r.Source == bus.FromBus && !r.State.Final() })
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) ([]bus.Receipt, error) {
		for _, id := range args {
			request.IDs = append(request.IDs, bus.MessageID(id))
		}
		return client.Move(ctx, request)
	}, cli.OrNote(a, render.ReceiptTable, "No message waits for that session."))
}
