package main

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

const shortID = 8

var stateStyles = map[bus.ExecutionState]display.Style{
	bus.Running: display.Green, bus.Waiting: display.Yellow, bus.Idle: display.Cyan,
	bus.Dormant: display.Dim, bus.Gone: display.Dim, bus.Unknown: display.Magenta,
}

func stateSpan(state bus.ExecutionState) display.Span { return stateStyles[state].Of(string(state)) }

func outcomeSpan(outcome bus.Outcome) display.Span {
	switch outcome {
	case bus.Completed:
		return plain(outcome)
	case bus.Interrupted:
		return display.Yellow.Of(string(outcome))
	}
	return display.Red.Of(string(outcome))
}

// sessionLabel names a session in a sentence.
func sessionLabel(s bus.Session) string {
	label := cmp.Or(string(s.Name), string(s.SessionID))
	if s.IsRemote {
		label += "@" + string(s.Machine)
	}
	return label
}

// sessionNote is what a person should know of a session beyond its state.
func sessionNote(s bus.Session, now time.Time) display.Span {
	var notes []string
	add := func(when bool, note string) {
		if when {
			notes = append(notes, note)
		}
	}
	if s.WaitingFor != nil {
		notes = append(notes, waitingText(*s.WaitingFor))
	}
	add(s.Attention == bus.AttentionHeld && s.WaitingFor == nil, "a message is held")
	add(s.Attention == bus.AttentionBlocked, "blocked")
	add(s.ResetsAt.After(now), "resets "+display.When(s.ResetsAt.Time, now))
	add(s.UnansweredCount > 0, strconv.Itoa(s.UnansweredCount)+" unanswered")
	add(s.IsSealed, "sealed")
	add(s.BackgroundPending, "background work")
	add(s.SupersededBy != "", "replaced")
	add(s.IsArchived, "archived")
	if s.Attention != "" {
		return display.Yellow.Of(strings.Join(notes, ", "))
	}
	return plain(strings.Join(notes, ", "))
}

func waitingText(w bus.WaitingFor) string {
	return joinWith(": ", strings.ReplaceAll(string(w.Kind), "_", " "), string(w.Preview))
}

// joinWith joins the parts that are not empty.
func joinWith(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// countText leaves a zero blank.
func countText(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// shortPath writes the home folder as ~.
func shortPath[S ~string](path S) string {
	home, err := os.UserHomeDir()
	if rest, below := strings.CutPrefix(string(path), home); err == nil && below && (rest == "" || os.IsPathSeparator(rest[0])) {
		return "~" + rest
	}
	return string(path)
}

// abbreviator returns a function that cuts the ids of items to the least length
// that tells them apart. Off a terminal they stay whole.
func abbreviator[T any, ID ~string](out *display.Screen, items []T, idOf func(T) ID) func(ID) string {
	if !out.Terminal {
		return func(id ID) string { return string(id) }
	}
	ids := make([]ID, len(items))
	for i, item := range items {
		ids[i] = idOf(item)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	length := shortID
	cut := func(id ID) string { return string(id[:min(len(id), length)]) }
	for i := 1; i < len(ids); i++ {
		for cut(ids[i-1]) == cut(ids[i]) {
			length++
		}
	}
	return cut
}

// sessionTable is the overview. Client and machine show only where they differ.
func sessionTable(out *display.Screen, sessions []bus.Session, now time.Time) {
	id := abbreviator(out, sessions, func(s bus.Session) bus.SessionID { return s.SessionID })
	clients := slices.ContainsFunc(sessions, func(s bus.Session) bool { return s.Client != sessions[0].Client })
	machines := slices.ContainsFunc(sessions, func(s bus.Session) bool { return s.IsRemote })
	var rows [][]display.Span
	for _, s := range sessions {
		name := display.Bold.Of(string(s.Name))
		if s.Name == "" {
			name = plain(s.Title)
		}
		var client, machine display.Span
		if clients {
			client = plain(s.Client)
		}
		if machines {
			machine = plain(s.Machine)
		}
		rows = append(rows, []display.Span{
			display.Dim.Of(id(s.SessionID)), name, machine, client, stateSpan(s.ExecutionState), outcomeSpan(s.LastTurnOutcome),
			plain(countText(s.QueuedMessagesCount)), plain(display.When(s.LastActivityAt.Time, now)),
			plain(shortPath(s.Cwd)), sessionNote(s, now),
		})
	}
	out.Table([]display.Column{
		{Title: "ID"}, {Title: "NAME", Min: 14}, {Title: "MACHINE", Min: 10, Spare: 3}, {Title: "CLIENT", Spare: 5},
		{Title: "STATE"}, {Title: "LAST TURN", Spare: 1}, {Title: "QUEUE", Spare: 2}, {Title: "ACTIVE", Spare: 4},
		{Title: "FOLDER", Min: 18, Spare: 6, KeepEnd: true}, {Title: "NOTE", Min: 16},
	}, rows)
}

// sessionLine is a session on one line.
func sessionLine(s bus.Session, now time.Time) []display.Span {
	var outcome, queue display.Span
	if s.LastTurnOutcome != "" && s.ExecutionState != bus.Running {
		outcome = outcomeSpan(s.LastTurnOutcome)
		outcome.Text = "last turn " + outcome.Text
	}
	if s.QueuedMessagesCount > 0 {
		queue = display.Plain.Format("%d queued", s.QueuedMessagesCount)
	}
	return spaced(display.Bold.Of(sessionLabel(s)), stateSpan(s.ExecutionState), outcome, queue, sessionNote(s, now))
}

// spaced puts a gap between the spans that are not empty.
func spaced(spans ...display.Span) []display.Span {
	var line []display.Span
	for _, span := range spans {
		if span.Text != "" {
			line = append(line, plain("  "), span)
		}
	}
	return line[min(len(line), 1):]
}
