package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// HolderLabel names the session or the process that holds a claim.
func HolderLabel(c bus.Claim) string {
	return withPID(cmp.Or(string(c.Holder), string(c.SessionID)), c.PID)
}

func withPID(name string, pid *int) string {
	if pid == nil {
		return name
	}
	return display.Join(" ", name, fmt.Sprintf("(pid %d)", *pid))
}

// ClaimTable writes a row for each claim. It names the machines if any holder is not on its claim's home.
func ClaimTable(out *display.Screen, claims []bus.Claim) {
	across := slices.ContainsFunc(claims, func(c bus.Claim) bool { return c.Machine != c.Home })
	var rows [][]display.Span
	for _, c := range claims {
		rows = append(rows, []display.Span{
			display.Bold.Of(string(c.Name)), display.Plain.Format("%d", c.Token), display.Text(HolderLabel(c)),
			display.Text(onlyIf(across, string(c.Machine))), display.Text(onlyIf(across, string(c.Home))),
			stateSpan(c.ExecutionState), display.Text(when(c.ClaimedAt)), display.Dim.Of(c.StateReason),
		})
	}
	out.Table([]display.Column{
		{Title: "NAME", Min: 20}, {Title: "TOKEN"}, {Title: "HOLDER", Min: 14}, {Title: "MACHINE"}, {Title: "HOME"}, {Title: "STATE"},
		{Title: "CLAIMED", Spare: 1}, {Title: "EVIDENCE", Min: 20, Spare: 2},
	}, rows)
}

var barrierStyles = map[bus.BarrierState]display.Style{bus.BarrierSucceeded: display.Green, bus.BarrierFailed: display.Red, bus.BarrierSuspended: display.Yellow}

// BarrierTable writes a row for each barrier. The ids stay whole, since a barrier is resumed by its whole id.
func BarrierTable(out *display.Screen, barriers []bus.Barrier) {
	sessionID := abbreviator(out, barriers, func(b bus.Barrier) bus.SessionID { return b.SessionID })
	var rows [][]display.Span
	for _, b := range barriers {
		rows = append(rows, []display.Span{
			display.Text(b.ID), display.Bold.Of(cmp.Or(string(b.SessionName), sessionID(b.SessionID))),
			cmp.Or(barrierStyles[b.State], display.Cyan).Of(string(b.State) + onlyIf(b.Reason != "", " ("+string(b.Reason)+")")),
			display.Text(withPID(cmp.Or(string(b.Holder.Name), string(b.Holder.SessionID)), b.HolderPID)),
			display.Text(when(b.RaisedAt)), display.Dim.Format("%.10s", b.Head), display.Dim.Of(string(b.Detail)),
		})
	}
	out.Table([]display.Column{
		{Title: "ID"}, {Title: "SESSION", Min: 12}, {Title: "STATE"}, {Title: "HOLDER", Min: 14},
		{Title: "RAISED", Spare: 2}, {Title: "HEAD", Spare: 3}, {Title: "DETAIL", Min: 20, Spare: 1},
	}, rows)
}
