package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
)

func newAckCmd(a *app) *cobra.Command {
	var request bus.AckRequest
	cmd := &cobra.Command{
		Use:   "ack ID",
		Short: "Say, as the receiving agent, that the work is done",
		Long: `Give the receiving agent's word that a message is dealt with. Only its session
can, while the message is processing. It counts when the turn completes.`,
		Example:           `  ccbus ack 3f9c01ab --reply "Merged as 4be1f07"`,
		Args:              takes("ID"),
		ValidArgsFunction: firstArg(completeProcessing),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.ID = bus.MessageID(args[0])
			return a.printOutcome(client.Ack(ctx, request))
		}),
	}
	textFlag(cmd, &request.Reply, "reply", "the reply, in place of the turn's last text")
	return cmd
}
