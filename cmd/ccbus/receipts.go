package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newReceiptsCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "receipts SESSION",
		Short:             "List what became of each input to a session",
		Long:              "List a session's receipts, oldest first: bus mail, the client's own messages, and typed prompts.",
		Example:           "  ccbus receipts worker",
		Args:              takes("SESSION"),
		ValidArgsFunction: firstArg(completeSessions),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			receipts, err := client.Receipts(ctx, args[0])
			if err != nil {
				return err
			}
			return printList(a, receipts, "The session has had no input.", func(out *display.Screen) {
				receiptTable(out, receipts, time.Now())
			})
		}),
	}
}
