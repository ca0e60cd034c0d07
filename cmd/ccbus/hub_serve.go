package main

import (
	"context"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newHubServeCmd(a *app) (*cobra.Command, hubRun) {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a hub, or one node of it, in the foreground",
		Long: `Run a hub with a store of its own, and TLS from a CA that it makes. For three
nodes, give the first --cluster, and each other a copy of the first one's
identity.json. A node remembers its flags.`,
		Example: `  ccbus hub serve --listen :7411 --advertise hub.example.com:7411
  ccbus hub serve --advertise one:7411 --cluster one:7411,two:7411,three:7411
  ccbus hub serve --advertise two:7411 --identity identity.json`,
		Args: takes(),
	}
	var opts hub.Options
	cmd.Flags().StringVar(&opts.Listen, "listen", "", "listen on this `host:port` (default "+hub.DefaultListen+")")
	cmd.Flags().StringVar(&opts.Advertise, "advertise", "", "the `host:port` that members connect to (default: that of --listen, or this host's name)")
	cmd.Flags().StringVar(&opts.Identity, "identity", "", "a copy of the first node's identity `file`")
	cluster := cmd.Flags().String("cluster", "", "every node of a new cluster, as `host:port[/routeport],...`")
	return cmd, func(ctx context.Context, dir hub.Dir, _ []string) error {
		for _, text := range commaSeparated[string](*cluster) {
			node, err := hub.ParseNode(text)
			if err != nil {
				return err
			}
			opts.Cluster = append(opts.Cluster, node)
		}
		opts.Dir, opts.Logger = dir, slog.New(slog.NewTextHandler(a.stderr.Raw, nil))
		opts.Ready = func(s hub.Serving) {
			_ = a.print(s, func(out *display.Screen) {
				out.Printf("ccbus is serving the hub %s on %s\n", strings.Join(s.URLs, ", "), s.Listen)
				a.note("Back up %s and %s.", dir.IdentityFile(), dir.MembersFile())
			})
		}
		return hub.Serve(ctx, opts)
	}
}
