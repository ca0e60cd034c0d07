package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newRebuildCmd(a *app) *cobra.Command {
	var request bus.RebuildRequest
	cmd := &cobra.Command{
		Use:   "rebuild",
		Short: "Derive the views again from the log",
		Long: `Derive the views again from the log. With --rescan, read the transcripts again too:
bus mail stays, no generation falls, and nothing is sent again.`,
		Example: "  ccbus rebuild --rescan",
		Args:    takes(),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			status, err := client.Rebuild(ctx, request)
			if err != nil {
				return err
			}
			return a.print(status, func(out *display.Screen) {
				out.Printf("Rebuilt the views of %s.\n", display.Count(status.Sessions, "session"))
			})
		}),
	}
	cmd.Flags().BoolVar(&request.Rescan, "rescan", false, "read the transcripts again too")
	return cmd
}
