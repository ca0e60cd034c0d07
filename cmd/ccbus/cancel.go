package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
)

func newCancelCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "cancel ID",
		Short:   "Withdraw mail that no turn has taken",
		Long:    "Withdraw mail. Once the client has it and cannot give it back, this exits 5.",
		Example: "  ccbus cancel 3f9c01ab",
		Args:    takes("ID"),
		ValidArgsFunction: firstArg(completeMessages(func(r bus.Receipt) bool {
			return r.Source == bus.FromBus && !r.State.Final()
		})),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			return a.printOutcome(client.Cancel(ctx, bus.MessageID(args[0])))
		}),
	}
}
