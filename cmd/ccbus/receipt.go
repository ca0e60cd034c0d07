package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newReceiptCmd(a *app) *cobra.Command {
	var request bus.ReceiptRequest
	cmd := &cobra.Command{
		Use:   "receipt ID...",
		Short: "Show how far messages have come, or wait for them",
		Long: `Show receipts. ID is a message id, a unique prefix of one, or the key of --id.

With --await-ack, exit 0 means that all are acked; 3 that one was nacked; 4 that
one is still pending.`,
		Example: `  ccbus receipt 3f9c01ab
  ccbus receipt 3f9c01ab 77d2e0c4 --await-ack --any`,
		Args:              takes("ID..."),
		ValidArgsFunction: completeMessages(func(bus.Receipt) bool { return true }),
		PreRunE:           onlyWith("await-ack", "any", "timeout", "return-on-waiting"),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			for _, id := range args {
				request.IDs = append(request.IDs, bus.MessageID(id))
			}
			if request.AwaitAck {
				ctx = bus.WithProgress(ctx, a.showChanges())
			}
			receipts, err := client.Lookup(ctx, request)
			if len(receipts) == 0 {
				return err
			}
			err = stillPending(err, receipts...)
			if len(args) == 1 || request.Any {
				r := receipts[0]
				return cmp.Or(err, a.print(r, func(out *display.Screen) { receiptFields(out, r, time.Now()) }))
			}
			return cmp.Or(err, a.print(receipts, func(out *display.Screen) { receiptTable(out, receipts, time.Now()) }))
		}),
	}
	awaitFlags(cmd, &request.AwaitAck, &request.ReturnOnWaiting, &request.Timeout)
	cmd.Flags().BoolVar(&request.Any, "any", false, "wait only for the first to settle, and print that one")
	return cmd
}
