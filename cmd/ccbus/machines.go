package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newMachinesCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "machines",
		Short:   "List the members of the hub",
		Example: "  ccbus machines",
		Args:    takes(),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			members, err := client.Machines(ctx)
			if err != nil {
				return err
			}
			return a.print(members, func(out *display.Screen) { machineTable(out, members, time.Now()) })
		}),
	}
}

func machineTable(out *display.Screen, members []bus.Member, now time.Time) {
	var rows [][]display.Span
	for _, m := range members {
		style, detail := display.Yellow, string(m.Detail)
		if m.State == bus.MachineOnline {
			style = display.Green
		}
		if m.IsSelf {
			detail = joinWith("; ", "this machine", detail)
		}
		rows = append(rows, []display.Span{
			display.Bold.Of(string(m.Machine)), style.Of(string(m.State)), plain(display.When(m.Since.Time, now)), plain(m.Version),
			display.Plain.Format("%d", m.Sessions), display.Plain.Format("%d", m.WaitingMail), plain(acceptText(m.AcceptFrom)), display.Dim.Of(detail),
		})
	}
	out.Table([]display.Column{
		{Title: "MACHINE"}, {Title: "STATE"}, {Title: "SINCE"}, {Title: "VERSION", Min: 10, Spare: 1}, {Title: "SESSIONS", Spare: 2},
		{Title: "MAIL"}, {Title: "ACCEPTS", Min: 10, Spare: 3}, {Title: "NOTE", Min: 20},
	}, rows)
}

// hubText describes a machine's link, which may be nil.
func hubText(hub *bus.HubStatus) string {
	if hub == nil {
		return ""
	}
	return joinWith("\n", strings.Join(hub.URLs, ", "), joinWith(": ", "the link is "+string(hub.Link), string(hub.Problem)))
}
