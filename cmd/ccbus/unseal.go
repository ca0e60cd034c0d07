package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newUnsealCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "unseal SESSION",
		Short:             "Open a session's inbox again",
		Long:              "Open a session's inbox again. A barrier that is in progress then fails.",
		Example:           "  ccbus unseal worker",
		Args:              takes("SESSION"),
		ValidArgsFunction: firstArg(completeSessions),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			s, err := client.Unseal(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(s, func(out *display.Screen) { out.Line(plain("Unsealed " + sessionLabel(s) + ".")) })
		}),
	}
}
