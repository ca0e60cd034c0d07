package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newUnansweredCmd(a *app) *cobra.Command {
	var request bus.UnansweredRequest
	cmd := &cobra.Command{
		Use:   "unanswered",
		Short: "List instructions that were dropped",
		Long: `List the inputs that were nacked by nobody's choice, and neither resent nor
dismissed since, with how many commits in each session's folder are on no remote.`,
		Example: "  ccbus unanswered --since 12h",
		Args:    takes(),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			dropped, err := client.Unanswered(ctx, request)
			if err != nil {
				return err
			}
			return printList(a, dropped, "Nothing is unanswered.", func(out *display.Screen) {
				unansweredTable(out, dropped, time.Now())
				a.note("`ccbus resend ID` sends one again; `ccbus dismiss ID` strikes it off.")
			})
		}),
	}
	durationFlag(cmd, &request.Since, "since", "how far back to look (default 7d)")
	return cmd
}

func unansweredTable(out *display.Screen, dropped []bus.Unanswered, now time.Time) {
	id := abbreviator(out, dropped, func(u bus.Unanswered) bus.MessageID { return u.MessageID })
	sessionID := abbreviator(out, dropped, func(u bus.Unanswered) bus.SessionID { return u.SessionID })
	var rows [][]display.Span
	for _, u := range dropped {
		rows = append(rows, []display.Span{
			display.Dim.Of(id(u.MessageID)), display.Bold.Of(cmp.Or(string(u.SessionName), sessionID(u.SessionID))),
			display.Red.Of(string(u.Reason)), plain(display.When(u.SentAt.Time, now)), plain(senderLabel(u.Receipt)),
			unpushedField(u.UnpushedCommits).Value, plain(shortPath(u.Cwd)), plain(u.Preview),
		})
	}
	out.Table([]display.Column{
		{Title: "ID"}, {Title: "SESSION", Min: 12}, {Title: "WHY"}, {Title: "SENT", Spare: 3}, {Title: "FROM", Min: 10, Spare: 2},
		{Title: "UNPUSHED", Spare: 1}, {Title: "FOLDER", Min: 18, Spare: 4, KeepEnd: true}, {Title: "TEXT", Min: 16},
	}, rows)
}
