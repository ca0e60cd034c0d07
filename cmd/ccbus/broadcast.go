package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newBroadcastCmd(a *app) *cobra.Command {
	var b bus.Broadcast
	cmd := &cobra.Command{
		Use:   "broadcast [TEXT]",
		Short: "Send one message to every session",
		Long: `Send a message to each session that is not gone, but the caller's own. The text
comes from stdin if TEXT is - or left out. A sealed or full inbox gives a
receipt that is already nacked.`,
		Example: `  ccbus broadcast "main has moved: rebase before you push" --repo .`,
		Args:    takes("[TEXT]"),
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			b.Body, err = a.body(cmd.Context(), args)
			return err
		},
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			receipts, err := client.Broadcast(ctx, b)
			if err != nil {
				return err
			}
			return printList(a, receipts, "There is no session to send to.", func(out *display.Screen) {
				receiptTable(out, receipts, time.Now())
			})
		}),
	}
	repoFlag(cmd, &b.Repo)
	mailFlags(cmd, &b.ID, &b.TTL, &b.NoRetry, &b.Steer, &b.Notify)
	return cmd
}
