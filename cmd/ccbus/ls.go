package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newLsCmd(a *app) *cobra.Command {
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
		Args: takes(),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			if watch {
				return a.watchList(ctx, client, filter)
			}
			sessions, err := client.List(ctx, filter)
			if err != nil {
				return err
			}
			if len(sessions) == 0 && !a.json {
				return a.explainEmptyList(ctx, client, filter)
			}
			return a.print(sessions, func(out *display.Screen) { sessionTable(out, sessions, time.Now()) })
		}),
	}
	cmd.Flags().BoolVarP(&filter.All, "all", "a", false, "old and archived sessions too")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep the list up to date")
	repoFlag(cmd, &filter.Repo)
	choiceFlag(cmd, &filter.State, "state", "only sessions in this state",
		bus.Running, bus.Waiting, bus.Idle, bus.Dormant, bus.Gone, bus.Unknown)
	return cmd
}

func (a *app) explainEmptyList(ctx context.Context, client *bus.Client, filter bus.Filter) error {
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	switch known := display.Count(status.Sessions, "session"); {
	case status.Sessions == 0:
		a.stderr.Printf("No sessions found. ccbus looked in:\n")
		a.stderr.Fields(clientFolders(status.Clients)...)
		a.note("To look elsewhere: ccbus config set claude.dirs DIR")
	case filter.Repo != "" || filter.State != "":
		a.note("No session matches. `ccbus ls --all` lists the %s known.", known)
	default:
		a.note("No session is alive or was active in the last day. `ccbus ls --all` lists the %s known.", known)
	}
	return nil
}

// clientFolders says where the daemon looks for each client.
func clientFolders(clients []bus.ClientStatus) []display.Field {
	var fields []display.Field
	for _, c := range clients {
		found := map[string]bool{}
		for _, folder := range c.Found {
			found[folder] = true
		}
		var lines []string
		for _, folder := range c.Folders {
			if !found[folder] {
				folder += " (not found)"
			}
			lines = append(lines, folder)
		}
		fields = append(fields, field(string(c.Client), strings.Join(lines, "\n")))
	}
	return fields
}
