package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newDismissCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "dismiss ID",
		Short:             "Strike an input off the unanswered list",
		Example:           "  ccbus dismiss 3f9c01ab",
		Args:              takes("ID"),
		ValidArgsFunction: firstArg(completeUnanswered),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			receipt, err := client.Dismiss(ctx, bus.MessageID(args[0]))
			if err != nil {
				return err
			}
			return a.print(receipt, func(out *display.Screen) { out.Printf("Dismissed %s.\n", receipt.MessageID) })
		}),
	}
}
