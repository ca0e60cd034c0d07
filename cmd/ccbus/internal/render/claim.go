package render

import (
	"cmp"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// HolderLabel names the session that holds a claim.
func HolderLabel(c bus.Claim) string { return cmp.Or(string(c.Holder), string(c.SessionID)) }

// ClaimTable writes a row for each claim.
func ClaimTable(out *display.Screen, claims []bus.Claim) {
	var rows [][]display.Span
	for _, c := range claims {
		rows = append(rows, []display.Span{
			display.Bold.Of(string(c.Name)), display.Plain.Format("%d", c.Token), display.Text(HolderLabel(c)),
			stateSpan(c.ExecutionState), display.Text(when(c.ClaimedAt)), display.Dim.Of(c.StateReason),
		})
	}
	out.Table([]display.Column{
		{Title: "NAME", Min: 20}, {Title: "TOKEN"}, {Title: "HOLDER", Min: 14}, {Title: "STATE"},
		{Title: "CLAIMED", Spare: 1}, {Title: "EVIDENCE", Min: 20, Spare: 2},
	}, rows)
}
