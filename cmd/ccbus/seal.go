package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newSealCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "seal SESSION",
		Short:             "Close a session's inbox",
		Long:              "Close a session's inbox: from now on a send exits 5. Mail sent before is still delivered.",
		Example:           "  ccbus seal worker",
		Args:              takes("SESSION"),
		ValidArgsFunction: firstArg(completeSessions),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			s, err := client.Seal(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(s, func(out *display.Screen) { out.Line(plain("Sealed " + sessionLabel(s) + ".")) })
		}),
	}
}
