package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// ClientFolders says where the daemon looks for each client.
func ClientFolders(clients []bus.ClientStatus) []display.Field {
	var fields []display.Field
	for _, c := range clients {
		var lines []string
		for _, folder := range c.Folders {
			lines = append(lines, folder+onlyIf(!slices.Contains(c.Found, folder), " (not found)"))
		}
		fields = append(fields, display.Labelled(string(c.Client), strings.Join(lines, "\n")))
	}
	return fields
}

// MachineNames joins names with commas, or says "none".
func MachineNames(list []bus.Machine) string { return cmp.Or(display.Join(",", list...), "none") }

// MachineTable writes a row for each member of the hub.
func MachineTable(out *display.Screen, members []bus.Member) {
	var rows [][]display.Span
	for _, m := range members {
		style := display.Yellow
		if m.State == bus.MachineOnline {
			style = display.Green
		}
		detail := display.Join("; ", onlyIf(m.IsSelf, "this machine"), string(m.Detail))
		isCurrent := m.IsSelf || m.State == bus.MachineOnline
		rows = append(rows, []display.Span{
			display.Bold.Of(string(m.Machine)), style.Of(string(m.State)), display.Text(when(m.Since)), display.Text(m.Version),
			display.Plain.Format("%d", m.Sessions), display.Text(onlyIf(isCurrent, fmt.Sprint(m.Tasks))), display.Text(onlyIf(isCurrent, workersText(m.Workers))),
			display.Plain.Format("%d", m.WaitingMail), display.Text(MachineNames(m.AcceptFrom)),
			display.Text(MachineNames(m.TasksFrom)), display.Dim.Of(detail),
		})
	}
	out.Table([]display.Column{
		{Title: "MACHINE"}, {Title: "STATE"}, {Title: "SINCE"}, {Title: "VERSION", Min: 10, Spare: 1}, {Title: "SESSIONS", Spare: 2},
		{Title: "TASKS", Spare: 2}, {Title: "WORKERS", Spare: 2}, {Title: "WAITING"}, {Title: "ACCEPTS", Min: 10, Spare: 3}, {Title: "GRANTS", Min: 10, Spare: 3}, {Title: "NOTE", Min: 20},
	}, rows)
}

// workersText reads "3/6", or "3/6, 2 limited" if two of the places belong to accounts at a usage limit.
func workersText(profiles []bus.WorkerRoom) string {
	var busy, places, limited int
	for _, p := range profiles {
		busy, places, limited = busy+p.Busy, places+p.Max, limited+onlyIf(p.IsLimited, p.Max)
	}
	return onlyIf(places > 0, fmt.Sprintf("%d/%d", busy, places)+onlyIf(limited > 0, fmt.Sprintf(", %d limited", limited)))
}

// hubText describes the link to the hub, or is empty if the machine has none.
func hubText(hub *bus.HubStatus) string {
	if hub == nil {
		return ""
	}
	return display.Join("\n", strings.Join(hub.URLs, ", "), display.Join(": ", "the link is "+string(hub.Link), string(hub.Problem)),
		"takes messages from "+MachineNames(hub.AcceptFrom)+", and tasks from "+MachineNames(hub.TasksFrom))
}

// DamageAdvice says what to do about the store's problems.
const DamageAdvice = "Check the disk, and what else writes to the state folder. Then run `ccbus rebuild --dismiss-damage` to end this report."

// RestartAdvice says how a setting that needs a restart is put into effect.
const RestartAdvice = "Run `ccbus stop`, and then any command."

// StatusFields writes all of the daemon's status.
func StatusFields(out *display.Screen, s bus.Status) {
	var scan string
	if s.Scan != nil {
		scan = display.Bar(s.Scan.Done, s.Scan.Total)
	}
	fields := []display.Field{
		display.Labelled("daemon", fmt.Sprintf("pid %d, started %s", s.PID, when(s.StartedAt))),
		display.Labelled("version", s.Version),
		display.Labelled("machine", s.Machine),
		display.Labelled("hub", hubText(s.Hub)),
		display.Labelled("reading", scan),
		display.Labelled("sessions", fmt.Sprintf("%d, with %s pending", s.Sessions, display.Count(s.PendingMessages, "message"))),
		display.Labelled("store", fmt.Sprintf("%s\n%s, %s, %s free", s.Store.Path,
			display.Count(s.Store.Frames, "frame"), display.Bytes(s.Store.Bytes), display.Bytes(s.Store.FreeBytes))),
	}
	fields = append(fields, ClientFolders(s.Clients)...)
	warn := func(label string, texts ...string) {
		for _, text := range texts {
			fields = append(fields, display.Field{Label: label, Value: display.Yellow.Of(text)})
		}
	}
	if m := s.Metrics; m != nil && m.Problem != "" {
		warn("problem", string(m.Problem))
	} else if m != nil {
		fields = append(fields, display.Labelled("metrics", m.URL))
	}
	if warn("problem", s.Store.Problems...); len(s.Store.Problems) > 0 {
		warn("to do", DamageAdvice)
	}
	if s.Config.Problem != "" {
		warn("problem", string(s.Config.Problem)+"\nThe last good settings stay in effect.")
	}
	for _, key := range s.Config.NeedsRestart {
		warn("to do", "The new value of "+key+" needs a restart. "+RestartAdvice)
	}
	for _, c := range s.Clients {
		warn("problem", c.Problems...)
	}
	for _, d := range s.Damage {
		unknown := onlyIf(len(d.UnknownTypes) > 0, "unknown record types: "+strings.Join(d.UnknownTypes, ", "))
		warn("damage", d.Path+"\n"+display.Join("; ", Faults(d), unknown))
	}
	out.Fields(fields...)
}

// Faults counts what could not be read in a file.
func Faults(d bus.Damage) string {
	count := func(n int, noun string) string { return onlyIf(n != 0, display.Count(n, noun)) }
	return display.Join(", ", count(d.Broken, "broken line"), count(d.NULs, "NUL-filled line"),
		count(d.Oversize, "oversize line"), count(d.Rewrites, "rewrite"))
}
