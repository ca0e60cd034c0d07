package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newReleaseCmd(a *app) *cobra.Command {
	var request bus.ReleaseRequest
	cmd := &cobra.Command{
		Use:   "release NAME",
		Short: "Free a named lock",
		Example: `  ccbus release deploy
  ccbus release deploy --force`,
		Args:              takes("NAME"),
		ValidArgsFunction: firstArg(completeClaims),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.Name = bus.ClaimName(args[0])
			result, err := client.Release(ctx, request)
			if err != nil {
				return err
			}
			return a.print(result, func(out *display.Screen) {
				if result.Released {
					out.Printf("Released %q.\n", result.Name)
				} else {
					out.Printf("Nobody holds %q.\n", result.Name)
				}
			})
		}),
	}
	sessionFlag(cmd, &request.Session)
	cmd.Flags().BoolVar(&request.Force, "force", false, "free it whoever holds it")
	return cmd
}
