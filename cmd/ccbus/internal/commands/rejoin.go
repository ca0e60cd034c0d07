package commands

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func rejoinCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "rejoin URL..."
	cmd.Short = "Reach this machine's hub at other addresses"
	cmd.Long = `Replace the addresses of this machine's hub. It needs no token, and nothing changes
unless the same hub answers at each address. Another hub there exits 2, and no answer
exits 1. JSON: the hub link.`
	cmd.Example = "  ccbus rejoin tls://new.example.com:7411"
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) (bus.HubStatus, error) {
		return client.Rejoin(ctx, cli.CommaSeparated[string](args...)...)
	}, func(out *display.Screen, link bus.HubStatus) {
		out.Printf("%s reaches its hub at %s.\n", link.Machine, strings.Join(link.URLs, ", "))
	})
}
