package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
)

func newResendCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "resend ID",
		Short: "Send an unanswered input again",
		Long: `Send a nacked input again as bus mail, and print the new receipt. The whole text
is read from the transcript; if it is no longer there, nothing is sent.`,
		Example:           "  ccbus resend 3f9c01ab",
		Args:              takes("ID"),
		ValidArgsFunction: firstArg(completeUnanswered),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			return a.printOutcome(client.Resend(ctx, bus.MessageID(args[0])))
		}),
	}
}
