package commands

import (
	"context"
	"io"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/dashboard"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func newLsCmd(a *cli.App) *cobra.Command {
	var filter bus.Filter
	var watch bool
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List sessions",
		Long:    "List the sessions that are alive, have mail waiting or were active in the last day.",
		Example: `  ccbus ls
  ccbus ls --repo . --state waiting
  ccbus ls --watch`,
		Args: cli.Takes(),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			if watch {
				return watchList(ctx, a, client, filter)
			}
			sessions, err := client.List(ctx, filter)
			if err != nil {
				return err
			}
			if len(sessions) == 0 && !a.JSON {
				return explainEmptyList(ctx, a, client, filter)
			}
			return a.Print(sessions, func(out *display.Screen) { render.SessionTable(out, sessions, time.Now()) })
		}),
	}
	cmd.Flags().BoolVarP(&filter.All, "all", "a", false, "old and archived sessions too")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep the list up to date")
	cli.RepoFlag(cmd, &filter.Repo)
	cli.ChoiceFlag(cmd, &filter.State, "state", "only sessions in this state",
		bus.Running, bus.Waiting, bus.Idle, bus.Dormant, bus.Gone, bus.Unknown)
	return cmd
}

func explainEmptyList(ctx context.Context, a *cli.App, client *bus.Client, filter bus.Filter) error {
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	switch known := display.Count(status.Sessions, "session"); {
	case status.Sessions == 0:
		a.Stderr.Printf("No sessions found. ccbus looked in:\n")
		a.Stderr.Fields(render.ClientFolders(status.Clients)...)
		a.Note("To look elsewhere: ccbus config set claude.dirs DIR")
	case filter.Repo != "" || filter.State != "":
		a.Note("No session matches. `ccbus ls --all` lists the %s known.", known)
	default:
		a.Note("No session is alive or was active in the last day. `ccbus ls --all` lists the %s known.", known)
	}
	return nil
}

func newShowCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "show SESSION",
		Short: "Show one session, and the evidence for its state",
		Long: `Show one session, the evidence for its state, and its unpushed commits.

SESSION is an id, a unique id prefix, an alias or a name, with @machine where
needed. "self" is the session that the command runs in.`,
		Example: `  ccbus show worker
  ccbus show self --json`,
		Args:              cli.Takes("SESSION"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteSessions),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			s, err := client.Get(ctx, args[0])
			if err != nil {
				return err
			}
			return a.Print(s, func(out *display.Screen) { render.SessionFields(out, s, time.Now()) })
		}),
	}
}

func newUICmd(a *cli.App) *cobra.Command {
	var flags dashboardFlags
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the dashboard in a browser",
		Long: `Serves the dashboard on loopback until Ctrl-C. The link that it prints holds a
token: whoever has it can send messages to your sessions.`,
		Example: `  ccbus ui
  ccbus ui --no-open --port 7420`,
		Args: cli.Takes(),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			server, err := openDashboard(a, client, flags, "")
			if err != nil {
				return err
			}
			return server.Serve(ctx)
		}),
	}
	flags.addTo(cmd)
	return cmd
}

type dashboardFlags struct {
	port   uint16
	noOpen bool
}

func (f *dashboardFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Uint16Var(&f.port, "port", 0, "the dashboard's loopback `port` (default: any free one)")
	cmd.Flags().BoolVar(&f.noOpen, "no-open", false, "print the dashboard's link, and open no browser")
}

// openDashboard takes the port, prints the link and points a browser at it.
func openDashboard(a *cli.App, client *bus.Client, flags dashboardFlags, notice string) (*dashboard.Server, error) {
	server, err := dashboard.Listen(client, dashboard.Options{Port: flags.port, Notice: notice})
	if err != nil {
		return nil, err
	}
	if !flags.noOpen {
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		// It may not return until the browser is closed. If it fails, there is the link.
		go func() { _ = browser.OpenURL(server.LaunchURL()) }()
	}
	link := struct {
		URL string `json:"url"`
	}{server.URL()}
	return server, a.Print(link, func(out *display.Screen) {
		out.Line(display.Text("Dashboard: "), display.Cyan.Of(link.URL), display.Dim.Of("  (Ctrl-C ends it)"))
	})
}

func newLogCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "log SESSION",
		Short:             "List the events that a session's view is made from",
		Long:              "List a session's events, oldest first. Their kinds and fields may change between versions.",
		Example:           "  ccbus log worker | less -S",
		Args:              cli.Takes("SESSION"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteSessions),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			entries, err := client.Log(ctx, args[0])
			if err != nil {
				return err
			}
			return cli.PrintList(a, entries, "The session has no events.", func(out *display.Screen) { render.LogTable(out, entries) })
		}),
	}
}
