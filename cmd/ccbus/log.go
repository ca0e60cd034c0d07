package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newLogCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "log SESSION",
		Short:             "List the events that a session's view is made from",
		Long:              "List a session's events, oldest first. Their kinds and fields may change between versions.",
		Example:           "  ccbus log worker | less -S",
		Args:              takes("SESSION"),
		ValidArgsFunction: firstArg(completeSessions),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			entries, err := client.Log(ctx, args[0])
			if err != nil {
				return err
			}
			return printList(a, entries, "The session has no events.", func(out *display.Screen) { logTable(out, entries) })
		}),
	}
}

func logTable(out *display.Screen, entries []bus.LogEntry) {
	var rows [][]display.Span
	for _, e := range entries {
		rows = append(rows, []display.Span{
			display.Dim.Format("%d", e.Seq), plain(e.At.Local().Format(time.StampMilli)), display.Bold.Of(e.Kind), plain(string(e.Event)),
		})
	}
	out.Table([]display.Column{{Title: "FRAME", Spare: 1}, {Title: "LOGGED", Spare: 2}, {Title: "KIND"}, {Title: "EVENT", Min: 24}}, rows)
}
