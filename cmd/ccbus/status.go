package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newStatusCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Describe the daemon, or exit 1 if none runs",
		Long:    "Describe the daemon, its store and the files that it found damaged. This never starts one.",
		Example: "  ccbus status",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := bus.Connect(cmd.Context(), bus.Options{NoStart: true})
			if err != nil {
				return err
			}
			defer client.Close()
			status, err := client.Status(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(status, func(out *display.Screen) { statusFields(out, status, time.Now()) })
		},
	}
}

func statusFields(out *display.Screen, s bus.Status, now time.Time) {
	var scan string
	if s.Scan != nil {
		scan = display.Bar(s.Scan.Done, s.Scan.Total)
	}
	fields := []display.Field{
		field("daemon", fmt.Sprintf("pid %d, started %s", s.PID, display.When(s.StartedAt.Time, now))),
		field("version", s.Version),
		field("machine", s.Machine),
		field("hub", hubText(s.Hub)),
		field("reading", scan),
		field("sessions", fmt.Sprintf("%d, with %s pending", s.Sessions, display.Count(s.PendingMessages, "message"))),
		field("store", fmt.Sprintf("%s\n%s, %s, %s free", s.Store.Path,
			display.Count(s.Store.Frames, "frame"), display.Bytes(s.Store.Bytes), display.Bytes(s.Store.FreeBytes))),
	}
	fields = append(fields, clientFolders(s.Clients)...)
	warn := func(label string, texts ...string) {
		for _, text := range texts {
			fields = append(fields, display.Field{Label: label, Value: display.Yellow.Of(text)})
		}
	}
	warn("problem", s.Store.Problems...)
	for _, c := range s.Clients {
		warn("problem", c.Problems...)
	}
	for _, d := range s.Damage {
		unknown := ""
		if len(d.UnknownTypes) > 0 {
			unknown = "unknown record types: " + strings.Join(d.UnknownTypes, ", ")
		}
		warn("damage", d.Path+"\n"+joinWith("; ", faultText(d), unknown))
	}
	out.Fields(fields...)
}

// faultText counts what could not be read in a file.
func faultText(d bus.Damage) string {
	count := func(n int, noun string) string {
		if n == 0 {
			return ""
		}
		return display.Count(n, noun)
	}
	return joinWith(", ", count(d.Broken, "broken line"), count(d.NULs, "NUL-filled line"),
		count(d.Oversize, "oversize line"), count(d.Rewrites, "rewrite"))
}
