package commands

import (
	"context"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config/paths"
)

func hubCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "hub"
	cmd.Short = "Run the hub that machines join, and say who may"
	cmd.Long = `A hub carries views and messages between machines. Run one with "hub serve", or use
your team's NATS cluster with "hub attach". Each machine works alone without it, and
none of these commands needs the daemon. See docs/machines.md.`
	cmd.Example = `  ccbus hub serve
  ccbus hub invite laptop`

	cmd.PersistentFlags().String("dir", "", "the hub's `folder` (default: hub in ccbus's state folder)")
	group{hubServeCommand, hubAttachCommand, hubInviteCommand, hubRevokeCommand, hubStatusCommand, hubAnnounceCommand}.addTo(a, cmd, "")
	cmd.Args = cli.Takes()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

// withHubDir returns the RunE of a subcommand of hub.
func withHubDir(run func(ctx context.Context, dir hub.Dir, args []string) error) cli.RunE {
	inStateFolder := cli.WithPaths(func(ctx context.Context, p paths.Paths, args []string) error { return run(ctx, hub.DirIn(p), args) })
	return func(cmd *cobra.Command, args []string) error {
		if dir := cmd.Flag("dir").Value.String(); dir != "" {
			return run(cmd.Context(), hub.Dir(dir), args)
		}
		return inStateFolder(cmd, args)
	}
}

func hubServeCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "serve"
	cmd.Short = "Run a hub, or one node of it, in the foreground"
	cmd.Long = `Run a hub with a store of its own, and TLS from a CA that it makes. For three
nodes, give the first --cluster, and each other a copy of the first one's
identity.json. A node remembers its flags. JSON: {listen, urls, dir, metrics}, once it listens.`
	cmd.Example = `  ccbus hub serve --listen :7411 --advertise hub.example.com:7411
  ccbus hub serve --advertise one:7411 --cluster one:7411,two:7411,three:7411
  ccbus hub serve --advertise two:7411 --identity identity.json`

	var opts hub.Options
	cmd.Flags().StringVar(&opts.Listen, "listen", "", "listen on this `host:port` (default "+hub.DefaultListen+")")
	cmd.Flags().StringVar(&opts.Advertise, "advertise", "", "the `host:port` that tokens tell members to connect to (default: that of --listen, or this host's name)")
	cli.FileFlag(cmd, &opts.Identity, "identity", "a copy of the first node's identity `file`")
	cmd.Flags().StringVar(&opts.Metrics, "metrics", "", "serve /metrics and /healthz at this `address`: a loopback port, IP:PORT or off (default off)")
	cluster := cmd.Flags().String("cluster", "", "every node of a new cluster, as `host:port[/routeport],...`")
	cmd.RunE = withHubDir(func(ctx context.Context, dir hub.Dir, _ []string) error {
		for _, text := range cli.CommaSeparated[string](*cluster) {
			node, err := hub.ParseNode(text)
			if err != nil {
				return err
			}
			opts.Cluster = append(opts.Cluster, node)
		}
		opts.Dir, opts.Logger = dir, slog.New(slog.NewTextHandler(a.Stderr.Raw, nil))
		opts.Ready = func(s hub.Serving) {
			_ = a.Print(s, func(out *display.Screen) {
				out.Printf("ccbus is serving the hub %s on %s\n", strings.Join(s.URLs, ", "), s.Listen)
				if s.Metrics != "" {
					out.Printf("Its metrics are at %s\n", s.Metrics)
				}
				a.Note("Back up %s and %s.", dir.IdentityFile(), dir.MembersFile())
			})
		}
		return hub.Serve(ctx, opts)
	})
}

func hubAttachCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "attach [URL...]"
	cmd.Short = "Make a NATS cluster that your team runs the hub"
	cmd.Long = `Create the streams that your team's NATS cluster lacks. Run this again, with no
arguments, if the cluster has lost them, and after an upgrade. It prints the permissions
that each member needs on stderr. JSON: {urls, streams, replicas, dir, users}.`
	cmd.Example = "  ccbus hub attach tls://nats.example.com:4222 --creds admin.creds"

	var team hub.Team
	cli.FileFlag(cmd, &team.CredsFile, "creds", "the credentials `file` of a user who may manage streams")
	cli.FileFlag(cmd, &team.NkeyFile, "nkey", "or that user's nkey seed `file`")
	cli.FileFlag(cmd, &team.CAFile, "ca", "the `file` of the servers' CA (default: the system's)")
	cmd.Flags().IntVar(&team.Replicas, "replicas", 0, "the `number` of copies of each stream (default: 3 in a cluster, else 1)")
	cmd.RunE = withHubDir(func(ctx context.Context, dir hub.Dir, args []string) error {
		team.URLs = cli.CommaSeparated[string](args...)
		attached, err := dir.Attach(ctx, team)
		return cli.Show(a, attached, err, func(out *display.Screen, attached hub.Attached) {
			out.Printf("The hub is %s, with %s.\n", strings.Join(attached.URLs, ", "), display.Count(len(attached.Streams), "stream"))
			a.Note("Back up %s. `ccbus hub invite NAME` prints a machine's token, and the permissions that it needs.", attached.Dir)
			for _, user := range attached.Users {
				a.Note("The user that %s logs in as needs these permissions:", user.Name)
				_, _ = a.Stderr.Raw.Write([]byte(user.Entry() + "\n"))
			}
		})
	})
}

func hubInviteCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "invite NAME"
	cmd.Short = "Print the token with which a machine joins"
	cmd.Long = `Print one machine's token, alone on stdout. It is a secret, and the hub keeps no copy.
With --observer, write a key that only reads the views, for any NATS client.
JSON: {name, token, nkey, urls, permissions, team, warnings, nkeyFile, caFile, serverName}.`
	cmd.Example = `  ccbus hub invite laptop
  ccbus hub invite orchestrator --observer .`

	var observer string
	cli.FolderFlag(cmd, &observer, "observer", "write a read-only key and the CA into this `folder`")
	cmd.RunE = withHubDir(func(ctx context.Context, dir hub.Dir, args []string) (err error) {
		var invitation hub.Invitation
		if name := bus.Machine(args[0]); observer != "" {
			invitation, err = dir.InviteObserver(ctx, name, observer)
		} else {
			invitation, err = dir.Invite(ctx, name)
		}
		return cli.Show(a, invitation, err, func(out *display.Screen, invitation hub.Invitation) {
			if invitation.Token != "" {
				_, _ = out.Raw.Write([]byte(invitation.Token + "\n"))
			} else {
				out.Fields(display.Labelled("urls", strings.Join(invitation.URLs, ",")), display.Labelled("nkey", invitation.NkeyFile), display.Labelled("ca", invitation.CAFile),
					display.Labelled("server name", invitation.ServerName))
			}
			if invitation.Team {
				a.Note("Add this user to the cluster, or give these permissions to the user that %s logs in as:", invitation.Name)
				_, _ = a.Stderr.Raw.Write([]byte(invitation.UserEntry() + "\n"))
			}
			noteWarnings(a, invitation.Change)
		})
	})
}

func hubRevokeCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "revoke NAME"
	cmd.Short = "Cut a machine off, and free its name"
	cmd.Long = `Cut a machine off on every node, and free its name. As each member hears of it, the
machine's waiting messages there are nacked "refused", its tasks fail, and its barriers
and seals are lifted. Messages that wait for the machine are nacked "unconfirmed".
JSON: {name, nkey, team, warnings}.`
	cmd.Example = "  ccbus hub revoke laptop"
	cmd.RunE = withHubDir(func(ctx context.Context, dir hub.Dir, args []string) error {
		change, err := dir.Revoke(ctx, bus.Machine(args[0]))
		return cli.Show(a, change, err, func(out *display.Screen, change hub.Change) {
			out.Printf("Revoked %s.\n", change.Name)
			if change.Team {
				a.Note("The members no longer hear it. To keep it from reading the views, remove its user (%s) from the cluster.", change.Nkey)
			}
			noteWarnings(a, change)
		})
	})
}

func noteWarnings(a *cli.App, change hub.Change) {
	for _, warning := range change.Warnings {
		a.Note("Warning: %s.", warning)
	}
}
