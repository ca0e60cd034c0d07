package commands

import (
	"context"
	"io"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/dashboard"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

var sessionCommands = group{lsCommand, showCommand, reportCommand, alertsCommand, accountsCommand, uiCommand, watchCommand, logCommand}

func lsCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "ls"
	cmd.Aliases = []string{"list"}
	cmd.Short = "List sessions"
	cmd.Long = `List the sessions that are alive, have messages waiting or were active in the last
day, the latest first. If ccbus knows of none, it says where it looked.

In a pipe or with --json, --watch prints a line per change, including the change
by which a session leaves the selection. JSON: an array of sessions.`
	cmd.Example = `  ccbus ls
  ccbus ls --repo . --state waiting
  ccbus ls --watch`

	var filter bus.Filter
	cmd.Flags().BoolVarP(&filter.All, "all", "a", false, "old and archived sessions too")
	watch := cmd.Flags().BoolP("watch", "w", false, "keep the list up to date, with the sessions that need a person on top")
	cli.RepoFlag(cmd, &filter.Repo)
	machineFlag(cmd, &filter.Machine)
	cli.ChoiceFlag(cmd, &filter.State, "state", "only sessions in this state, however old",
		bus.Running, bus.Waiting, bus.Idle, bus.Dormant, bus.Gone, bus.Unknown)
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		if *watch {
			return watchList(ctx, a, client, filter)
		}
		sessions, err := client.List(ctx, filter)
		if err == nil && len(sessions) == 0 && !a.JSON {
			return explainEmptyList(ctx, a, client, filter)
		}
		return cli.Show(a, sessions, err, render.SessionTable)
	})
}

func explainEmptyList(ctx context.Context, a *cli.App, client *bus.Client, filter bus.Filter) error {
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	switch known := display.Count(status.Sessions, "session"); {
	case status.Sessions == 0 && filter.Machine == "":
		a.Stderr.Printf("No sessions found. ccbus looked in:\n")
		a.Stderr.Fields(render.ClientFolders(status.Clients)...)
		a.Note("To look elsewhere: ccbus config set CLIENT.dirs DIR")
	case filter.Repo != "" || filter.State != "" || filter.Machine != "":
		a.Note("No session matches. `ccbus ls --all` lists the %s known.", known)
	default:
		a.Note("No session is alive or was active in the last day. `ccbus ls --all` lists the %s known.", known)
	}
	return nil
}

func showCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "show SESSION"
	cmd.Short = "Show one session, and the evidence for its state"
	cmd.Long = `Show one session, the evidence for its state, and its unpushed commits.

SESSION is an id, a unique id prefix, an alias or a name, with @machine where
needed. "self" is the session that the command runs in. "branch:NAME" or a folder, such
as "." or "./web", is the one live session that is at work there.
JSON: the session, with "unpushedCommits", which is null outside a repository.`
	cmd.Example = `  ccbus show worker
  ccbus show self --json`
	cmd.RunE = cli.CallWithArg(a, (*bus.Client).Get, render.SessionFields)
}

func uiCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "ui"
	cmd.Short = "Open the dashboard in a browser"
	cmd.Long = `Serve the dashboard on loopback until Ctrl-C. Its link holds a token: whoever has
the link can send messages to your sessions. See docs/dashboard.md. JSON: {url}.`
	cmd.Example = `  ccbus ui
  ccbus ui --no-open --port 7420`

	var flags dashboardFlags
	flags.addTo(cmd)
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		server, err := openDashboard(a, client, flags, "")
		if err != nil {
			return err
		}
		return server.Serve(ctx)
	})
}

type dashboardFlags struct {
	port   uint16
	noOpen bool
}

func (f *dashboardFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Uint16Var(&f.port, "port", 0, "the dashboard's loopback `port` (default: any free one)")
	cmd.Flags().BoolVar(&f.noOpen, "no-open", false, "print the dashboard's link, and open no browser")
}

// openDashboard listens on the port, prints the link and opens it in a browser.
func openDashboard(a *cli.App, client *bus.Client, flags dashboardFlags, subtitle string) (*dashboard.Server, error) {
	server, err := dashboard.Listen(client, flags.port, subtitle)
	if err != nil {
		return nil, err
	}
	if !flags.noOpen {
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		// OpenURL may block until the browser is closed. If it fails, the user still has the link.
		go func() { _ = browser.OpenURL(server.LaunchURL) }()
	}
	return server, a.Print(map[string]string{"url": server.URL}, func(out *display.Screen) {
		out.Line(display.Text("Dashboard: "), display.Cyan.Of(server.URL), display.Dim.Of("  (Ctrl-C ends it)"))
	})
}

func watchCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "watch [SESSION] [flags] [-- COMMAND...]"
	cmd.Short = "Follow sessions and tasks as they change"
	cmd.Long = `Print the sessions as they stand, and then each change, across restarts of the
daemon too. JSON: a session per line; the lines with a "messageId" are receipts,
and those with a "repo" are tasks. JSON and COMMAND get tasks only with --tasks.

COMMAND runs once for each line, in place of printing it, with the JSON on stdin.
If it fails, that is reported and the watch goes on. With --cursor-file the watch then
exits 1, and the next one begins with that line.

Each JSON line has a "cursor". With --cursor, the watch prints what has changed since
that line, in place of the sessions as they stand. --cursor-file saves and reads it for
you. A line may then come twice. Exit 2 means that the cursor cannot be gone on from.`
	cmd.Example = `  ccbus watch worker --receipts
  ccbus watch --attention -- notify-send "An agent needs you"
  ccbus watch --receipts --cursor-file jobs.cursor -- ./on-change`

	var opts bus.WatchOptions
	var command []string
	attention := cmd.Flags().Bool("attention", false, "only when a session comes to need a person, once for each need")
	cmd.Flags().BoolVar(&opts.Receipts, "receipts", false, "pending receipts and their changes too; not with --attention")
	cmd.Flags().BoolVar(&opts.Tasks, "tasks", false, "tasks and their changes too, or SESSION's task; the default for text")
	var cursorFile string
	cli.TextFlag(cmd, (*string)(&opts.Cursor), "cursor", "go on after the line that had this `cursor`")
	cli.FileFlag(cmd, &cursorFile, "cursor-file", "go on from the cursor in this file, if it exists, and keep it up to date")
	cmd.MarkFlagsMutuallyExclusive("attention", "receipts")
	cmd.MarkFlagsMutuallyExclusive("cursor", "cursor-file")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if command, err = cli.UserCommand(cmd, args); len(args) > len(command) {
			opts.Session = args[0]
		}
		return err
	}
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		if !cmd.Flags().Changed("tasks") {
			opts.Tasks = !a.JSON && len(command) == 0
		}
		handle := changePrinter(a)
		if len(command) > 0 {
			handle = func(update bus.Update) error {
				err := runOnUpdate(ctx, a, update, command)
				if err != nil && cursorFile == "" {
					a.Report(cli.Coded(err))
					return nil
				}
				return err
			}
		}
		if *attention {
			handle = onAttention(handle)
		}
		if cursorFile != "" {
			return stream(a, watchWithCursorFile(ctx, client, opts, cursorFile), handle)
		}
		return stream(a, client.Watch(ctx, opts), handle)
	})
}

func logCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "log SESSION"
	cmd.Short = "List the events that a session's view is made from"
	cmd.Long = `List a session's events, oldest first. Their kinds and fields may change between
versions. JSON: an array of {seq, at, kind, event}.`
	cmd.Example = "  ccbus log worker | less -S"
	cmd.RunE = cli.CallWithArg(a, (*bus.Client).Log, cli.OrNote(a, render.LogTable, "The session has no events."))
}
