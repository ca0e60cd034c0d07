package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newLeaveCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "leave",
		Short:   "End this machine's membership of its hub",
		Long:    "Leave the hub, and delete this machine's keys. Its mail for other machines that is not final is nacked.",
		Example: "  ccbus leave",
		Args:    takes(),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			left, err := client.Leave(ctx)
			if err != nil {
				return err
			}
			return a.print(left, func(out *display.Screen) {
				if !left.Left {
					a.note("This machine is no member of a hub.")
					return
				}
				out.Printf("Left the hub.\n")
				if left.Abandoned > 0 {
					a.note("Nacked %s for other machines; see `ccbus unanswered`.", display.Count(left.Abandoned, "message"))
				}
				if !left.Announced {
					a.note("The hub was out of reach, so the others still wait for this machine; end that with `ccbus hub revoke`.")
				}
			})
		}),
	}
}
