package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
)

func newNackCmd(a *app) *cobra.Command {
	var request bus.NackRequest
	cmd := &cobra.Command{
		Use:   "nack ID (--reason TEXT | --question TEXT)",
		Short: "Say, as the receiving agent, that it will not be done",
		Long: `Give the receiving agent's word that it will not do what a message asks. Only
its session can, while the message is processing. It is final at once.`,
		Example: `  ccbus nack 3f9c01ab --reason "That branch is frozen"
  ccbus nack 3f9c01ab --question "Which of the two migrations?"`,
		Args:              takes("ID"),
		ValidArgsFunction: firstArg(completeProcessing),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.ID = bus.MessageID(args[0])
			return a.printOutcome(client.Nack(ctx, request))
		}),
	}
	textFlag(cmd, &request.Reason, "reason", "why not; the message ends declined")
	textFlag(cmd, &request.Question, "question", "what must be known first; the message ends needs_input")
	cmd.MarkFlagsOneRequired("reason", "question")
	cmd.MarkFlagsMutuallyExclusive("reason", "question")
	return cmd
}
