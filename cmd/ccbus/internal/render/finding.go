package render

import (
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// FindingTable writes a row for each key.
func FindingTable(out *display.Screen, findings []bus.Finding) {
	var rows [][]display.Span
	for _, f := range findings {
		state, r := display.Dim.Of(string(f.Status)), bus.Receipt{}
		if f.Receipt != nil {
			r = *f.Receipt
			state = stateWithReason(r.State, r.Reason)
		}
		rows = append(rows, []display.Span{display.Text(f.Key), state, display.Dim.Of(string(r.MessageID)), display.Text(r.Preview), display.Dim.Of(receiptDetail(r))})
	}
	out.Table([]display.Column{{Title: "KEY", Min: 24}, {Title: "STATE"}, {Title: "ID", Spare: 2}, {Title: "TEXT", Min: 24}, {Title: "DETAIL", Min: 24, Spare: 1}}, rows)
}
