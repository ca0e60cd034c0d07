package render

import (
	"fmt"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// Alerts writes each alert's text, and below it a line for each target.
func Alerts(out *display.Screen, alerts []bus.SentAlert) {
	const lead = "%-12s"
	for _, a := range alerts {
		out.Hanging(display.Dim.Format(lead, when(a.At)+" "), display.Text(a.Text))
		Deliveries(out, fmt.Sprintf(lead, ""), a.Deliveries)
	}
}

// Deliveries writes what has become of an alert at each target.
func Deliveries(out *display.Screen, indent string, deliveries []bus.AlertDelivery) {
	for _, d := range deliveries {
		style, words := display.Red, "did not arrive"
		switch {
		case d.State == bus.AlertArrived:
			style, words = display.Green, "arrived"+onlyIf(d.DigestID != "", " in a digest")
		case d.State == bus.AlertPassed:
			style, words = display.Dim, "its cause passed before it arrived"
		case d.State == bus.AlertPending && d.Error == "":
			style, words = display.Yellow, "on its way"
		case d.State == bus.AlertPending:
			words = "has not arrived, and will be tried again" + onlyIf(!d.RetryAt.IsZero(), " "+when(d.RetryAt))
		}
		out.Hanging(display.Bold.Of(indent+d.Target+": "), style.Of(display.Join(": ", words, string(d.Error), string(d.Output))))
	}
}
