package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newClaimsCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "claims",
		Short:   "List the locks that are held",
		Example: "  ccbus claims",
		Args:    takes(),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			claims, err := client.Claims(ctx)
			if err != nil {
				return err
			}
			return printList(a, claims, "Nothing is claimed.", func(out *display.Screen) { claimTable(out, claims, time.Now()) })
		}),
	}
}

func claimTable(out *display.Screen, claims []bus.Claim, now time.Time) {
	var rows [][]display.Span
	for _, c := range claims {
		rows = append(rows, []display.Span{
			display.Bold.Of(string(c.Name)), display.Plain.Format("%d", c.Token), plain(holderLabel(c)),
			stateSpan(c.ExecutionState), plain(display.When(c.ClaimedAt.Time, now)), display.Dim.Of(c.StateReason),
		})
	}
	out.Table([]display.Column{
		{Title: "NAME", Min: 20}, {Title: "TOKEN"}, {Title: "HOLDER", Min: 14}, {Title: "STATE"},
		{Title: "CLAIMED", Spare: 1}, {Title: "EVIDENCE", Min: 20, Spare: 2},
	}, rows)
}
