package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/launch"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

var daemonCommands = group{serveCommand, serviceCommand, statusCommand, stopCommand, envCommand, rebuildCommand, versionCommand}

func serveCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "serve"
	cmd.Short = "Run the daemon in the foreground"
	cmd.Long = `Run the daemon in the foreground, as under a service manager, or exit 1 if one runs.
The flags outrank the settings of those names. It logs to stderr, and prints one
line when it is ready. JSON: as for "ccbus env".

Other commands start the daemon with --detach, which starts the service instead if one
is installed and no other flag is given. A newer binary restarts such a daemon;
no message is lost, and waits go on. It leaves a daemon that runs in the foreground or
reads other folders, and says what to do. An older binary never restarts a newer daemon.`
	cmd.Example = "  ccbus serve --log-level debug"

	cmd.Flags().String("machine", "", "this machine's `name`")
	cmd.Flags().String("port", "", "listen on this loopback `port`")
	cmd.Flags().String("log-level", "", "log from this `level` on: debug, info, warn or error")
	detach := cmd.Flags().Bool("detach", false, "run in the background, log to daemon.log in the state folder, and return when ready")
	cmd.RunE = cli.WithPaths(func(ctx context.Context, p paths.Paths, _ []string) error {
		if err := launch.ShedSession(p); err != nil {
			return err
		}
		settings, err := daemon.Schema().Follow(p, cmd.Flags())
		switch {
		case err != nil:
			return err
		case *detach:
			return startDetached(ctx, p, cmd.Flags())
		}
		return serve(ctx, a, p, settings, a.Stderr.Raw, func(env bus.Env) {
			_ = a.Print(env, func(out *display.Screen) { out.Printf("ccbus is serving %s at %s\n", env.Machine, env.NatsURL) })
		})
	})
}

func statusCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "status"
	cmd.Short = "Describe the daemon, or exit 1 if none runs"
	cmd.Long = `Describe the daemon, its store, where it looks, and the damage in each file. This
exits 1 if no daemon runs, and never starts one. JSON: the status.`
	cmd.Example = "  ccbus status"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := bus.Connect(cmd.Context(), bus.Options{NoStart: true})
		if err != nil {
			return err
		}
		defer client.Close()
		status, err := client.Status(cmd.Context())
		return cli.Show(a, status, err, render.StatusFields)
	}
}

func stopCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "stop"
	cmd.Short = "End the daemon"
	cmd.Long = `End the daemon, and exit 0 if none ran. Pending messages stay on disk, but are not
delivered until a command starts the daemon again. A command that is waiting or
watching does so at once, and so does a client that is set up, at its next session or
prompt. The service too stays stopped until then, or until its next login or boot. JSON: {stopped}.`
	cmd.Example = "  ccbus stop"
	cmd.RunE = cli.WithPaths(func(ctx context.Context, p paths.Paths, _ []string) error {
		if err := endServicesWait(ctx, p); err != nil {
			a.Note("The service may start the daemon again: %v", err)
		}
		client, err := cli.RunningDaemon(ctx, p)
		said := "No daemon is running."
		if client != nil {
			defer client.Close()
			said, err = "Stopped the daemon.", client.Stop(ctx)
		}
		if err != nil {
			return err
		}
		return a.Print(map[string]bool{"stopped": client != nil}, func(out *display.Screen) { out.Line(display.Text(said)) })
	})
}

func envCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "env"
	cmd.Short = "Print what a NATS client needs to connect"
	cmd.Long = `Start the daemon if need be, and print "NATS_URL", "NATS_NKEY" and "CCBUS_MACHINE" for a
shell to evaluate, so that the stock "nats" CLI connects. JSON: {natsUrl, nkeyFile, machine}.`
	cmd.Example = `  eval "$(ccbus env)" && nats sub 'ccbus.session.>'
  ccbus env --json`

	cmd.RunE = cli.CallWithoutArgs(a, (*bus.Client).Env, func(out *display.Screen, env bus.Env) {
		out.Printf("export NATS_URL=%s\nexport NATS_NKEY=%s\nexport CCBUS_MACHINE=%s\n",
			events.ShellQuote(env.NatsURL), events.ShellQuote(env.NkeyFile), events.ShellQuote(string(env.Machine)))
	})
}

func rebuildCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "rebuild"
	cmd.Short = "Derive the views again from the log"
	cmd.Long = `Derive the views again from the log. With --rescan, bus messages stay, no generation
falls, and nothing is sent again. JSON: the status.

The daemon mends a damaged store by itself, and "ccbus status" and "ccbus doctor" then
report the damage until you run this with --dismiss-damage.`
	cmd.Example = "  ccbus rebuild --rescan"

	var request bus.RebuildRequest
	cmd.Flags().BoolVar(&request.Rescan, "rescan", false, "read the transcripts again too, as after an adapter is corrected")
	cmd.Flags().BoolVar(&request.DismissDamage, "dismiss-damage", false, "say that you have seen to the store's damage, which ends its report")
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, _ []string) (bus.Status, error) {
		return client.Rebuild(ctx, request)
	}, func(out *display.Screen, status bus.Status) {
		out.Printf("Rebuilt the views of %s.\n", display.Count(status.Sessions, "session"))
	})
}

func versionCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "version"
	cmd.Short = "Print this binary's version"
	cmd.Long = `Print the version that the build's "-X main.version=…" gave in "-ldflags", else the one
that Go derived from git. JSON: {version, go, platform}.`
	cmd.Example = "  ccbus version"
	cmd.RunE = func(*cobra.Command, []string) error {
		return cli.Show(a, a.Build, nil, func(out *display.Screen, b cli.Build) { out.Printf("ccbus %s (%s, %s)\n", b.Version, b.Go, b.Platform) })
	}
}
