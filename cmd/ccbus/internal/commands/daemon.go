package commands

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
	"github.com/ccbus/ccbus/config/paths"
)

func newServeCmd(a *cli.App) *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Run the daemon in the foreground",
		Long:    "Run the daemon in the foreground, as under a service manager. Other commands start one by themselves.",
		Example: "  ccbus serve --log-level debug",
		Args:    cli.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := paths.Default()
			if err != nil {
				return err
			}
			settings, err := daemon.Schema().Load(p, cmd.Flags())
			switch {
			case err != nil:
				return err
			case detach:
				return startDetached(cmd.Context(), p, cmd.Flags())
			}
			return serve(cmd.Context(), a, p, settings)
		},
	}
	cmd.Flags().String("machine", "", "this machine's `name`")
	cmd.Flags().String("port", "", "listen on this loopback `port`")
	cmd.Flags().String("log-level", "", "log from this `level` on: debug, info, warn or error")
	cmd.Flags().BoolVar(&detach, "detach", false, "run it in the background, and return when it is ready")
	return cmd
}

func newStatusCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Describe the daemon, or exit 1 if none runs",
		Long:    "Describe the daemon, its store and the files that it found damaged. This never starts one.",
		Example: "  ccbus status",
		Args:    cli.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := bus.Connect(cmd.Context(), bus.Options{NoStart: true})
			if err != nil {
				return err
			}
			defer client.Close()
			status, err := client.Status(cmd.Context())
			if err != nil {
				return err
			}
			return a.Print(status, func(out *display.Screen) { render.StatusFields(out, status, time.Now()) })
		},
	}
}

type stopped struct {
	// Stopped is false if no daemon ran.
	Stopped bool `json:"stopped"`
}

func newStopCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "End the daemon",
		Long: `End the daemon, if one runs. Pending mail stays on disk, but is not delivered
until a command starts the daemon again. One that is waiting or watching does so at once.`,
		Example: "  ccbus stop",
		Args:    cli.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := cli.RunningDaemon(cmd.Context())
			if err != nil {
				return err
			}
			if client == nil {
				return a.Print(stopped{false}, func(out *display.Screen) { out.Printf("No daemon is running.\n") })
			}
			defer client.Close()
			if err := client.Stop(cmd.Context()); err != nil {
				return err
			}
			return a.Print(stopped{true}, func(out *display.Screen) { out.Printf("Stopped the daemon.\n") })
		},
	}
}

func newEnvCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "env",
		Short: "Print what a NATS client needs to connect",
		Long:  "Start the daemon if need be, and print its address and key file as the variables of the nats CLI.",
		Example: `  eval "$(ccbus env)" && nats sub 'ccbus.session.>'
  ccbus env --json`,
		Args: cli.Takes(),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			env, err := client.Env(ctx)
			if err != nil {
				return err
			}
			return a.Print(env, func(out *display.Screen) {
				out.Printf("export NATS_URL=%s\nexport NATS_NKEY=%s\nexport CCBUS_MACHINE=%s\n",
					singleQuoted(env.NatsURL), singleQuoted(env.NkeyFile), singleQuoted(string(env.Machine)))
			})
		}),
	}
}

// singleQuoted makes text one word to a POSIX shell.
func singleQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func newRebuildCmd(a *cli.App) *cobra.Command {
	var request bus.RebuildRequest
	cmd := &cobra.Command{
		Use:   "rebuild",
		Short: "Derive the views again from the log",
		Long: `Derive the views again from the log. With --rescan, read the transcripts again too:
bus mail stays, no generation falls, and nothing is sent again.`,
		Example: "  ccbus rebuild --rescan",
		Args:    cli.Takes(),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			status, err := client.Rebuild(ctx, request)
			if err != nil {
				return err
			}
			return a.Print(status, func(out *display.Screen) {
				out.Printf("Rebuilt the views of %s.\n", display.Count(status.Sessions, "session"))
			})
		}),
	}
	cmd.Flags().BoolVar(&request.Rescan, "rescan", false, "read the transcripts again too")
	return cmd
}

func newVersionCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this binary's version",
		Example: "  ccbus version",
		Args:    cli.Takes(),
		RunE: func(*cobra.Command, []string) error {
			b := a.Build
			return a.Print(b, func(out *display.Screen) {
				out.Printf("ccbus %s (%s, %s)\n", b.Version, b.Go, b.Platform)
			})
		},
	}
}
