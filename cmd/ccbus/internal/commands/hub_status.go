package commands

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func hubStatusCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "status"
	cmd.Short = "Show the hub's health and its members"
	cmd.Long = `Show the hub's health, its nodes and its members, and say who must upgrade. The health
is healthy, degraded (a node or a replica is away) or failing (messages cannot pass), and
only healthy exits 0. JSON: {health, problems, nodes, members, observers}.`
	cmd.Example = "  ccbus hub status"
	cmd.RunE = withHubDir(func(ctx context.Context, dir hub.Dir, _ []string) error {
		status, err := dir.Status(ctx, a.Build.Version)
		if err = cli.Show(a, status, err, showHubStatus); err == nil && len(status.Problems) > 0 {
			return fmt.Errorf("the hub is %s", status.Health)
		}
		return err
	})
}

func showHubStatus(out *display.Screen, status hub.Status) {
	fields := []display.Field{display.Labelled("health", status.Health)}
	for _, node := range status.Nodes {
		fields = append(fields, display.Labelled("node", node.Address+map[bool]string{true: " is up", false: " is down"}[node.IsUp]))
	}
	for _, problem := range status.Problems {
		fields = append(fields, display.Field{Label: "problem", Value: display.Yellow.Of(problem)})
	}
	out.Fields(append(fields, display.Labelled("observers", display.Join(", ", status.Observers...)))...)

	var rows [][]display.Span
	for _, m := range status.Members {
		style, heard := display.Yellow, ""
		if m.State == bus.MachineOnline {
			style = display.Green
		}
		if !m.HeardAt.IsZero() {
			heard = display.When(m.HeardAt.Time, time.Now())
		}
		rows = append(rows, []display.Span{
			display.Bold.Of(string(m.Machine)), style.Of(string(m.State)), display.Text(heard), display.Text(m.Version),
			display.Plain.Format("%d", m.WaitingMail), display.Dim.Of(string(m.Detail)),
		})
	}
	if len(rows) > 0 {
		out.Printf("\n")
		out.Table([]display.Column{
			{Title: "MACHINE"}, {Title: "STATE"}, {Title: "HEARD"}, {Title: "VERSION", Min: 10, Spare: 1}, {Title: "WAITING"}, {Title: "NOTE", Min: 20},
		}, rows)
	}
	for _, m := range status.Members {
		if m.State == bus.MachineIncompatible { // A narrow table cuts the note.
			out.Printf("%s: %s.\n", m.Machine, m.Detail)
		}
	}
}

func hubAnnounceCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "announce [URL...]"
	cmd.Short = "Tell the members where the hub will be, before it moves"
	cmd.Long = `Have the members save these addresses beside the hub's present ones. They replace
those of an earlier announcement, so giving none withdraws it. JSON: {urls}.`
	cmd.Example = "  ccbus hub announce tls://new.example.com:7411"
	cmd.RunE = withHubDir(func(ctx context.Context, dir hub.Dir, args []string) error {
		announced, err := dir.Announce(ctx, cli.CommaSeparated[string](args...))
		return cli.Show(a, announced, err, func(out *display.Screen, announced hub.Announced) {
			out.Printf("The members are told that the hub is at %s.\n", strings.Join(announced.URLs, ", "))
			a.Note("A member that `ccbus hub status` does not show online hears it when it is back. If the hub has moved by then, run `ccbus rejoin URL` there.")
		})
	})
}
