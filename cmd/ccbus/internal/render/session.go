// Package render writes the views of package bus as text for people.
package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

const ShortID = 8

var stateStyles = map[bus.ExecutionState]display.Style{
	bus.Running: display.Green, bus.Waiting: display.Yellow, bus.Idle: display.Cyan,
	bus.Dormant: display.Dim, bus.Gone: display.Dim, bus.Unknown: display.Magenta,
}

func stateSpan(state bus.ExecutionState) display.Span { return stateStyles[state].Of(string(state)) }

func outcomeSpan(outcome bus.Outcome) display.Span {
	switch outcome {
	case bus.Completed:
		return display.Text(outcome)
	case bus.Interrupted:
		return display.Yellow.Of(string(outcome))
	}
	return display.Red.Of(string(outcome))
}

// SessionLabel names a session in a sentence.
func SessionLabel(s bus.Session) string {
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
	return display.Text(strings.Join(notes, ", "))
}

func waitingText(w bus.WaitingFor) string {
	return display.Join(": ", strings.ReplaceAll(string(w.Kind), "_", " "), string(w.Preview))
}

// countText leaves a zero blank.
func countText(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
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
	length := ShortID
	cut := func(id ID) string { return string(id[:min(len(id), length)]) }
	for i := 1; i < len(ids); i++ {
		for cut(ids[i-1]) == cut(ids[i]) {
			length++
		}
	}
	return cut
}

// SessionTable is the overview. Client and machine show only where they differ.
func SessionTable(out *display.Screen, sessions []bus.Session, now time.Time) {
	id := abbreviator(out, sessions, func(s bus.Session) bus.SessionID { return s.SessionID })
	clients := slices.ContainsFunc(sessions, func(s bus.Session) bool { return s.Client != sessions[0].Client })
	machines := slices.ContainsFunc(sessions, func(s bus.Session) bool { return s.IsRemote })
	var rows [][]display.Span
	for _, s := range sessions {
		name := display.Bold.Of(string(s.Name))
		if s.Name == "" {
			name = display.Text(s.Title)
		}
		var client, machine display.Span
		if clients {
			client = display.Text(s.Client)
		}
		if machines {
			machine = display.Text(s.Machine)
		}
		rows = append(rows, []display.Span{
			display.Dim.Of(id(s.SessionID)), name, machine, client, stateSpan(s.ExecutionState), outcomeSpan(s.LastTurnOutcome),
			display.Text(countText(s.QueuedMessagesCount)), display.Text(display.When(s.LastActivityAt.Time, now)),
			display.Text(display.ShortPath(s.Cwd)), sessionNote(s, now),
		})
	}
	out.Table([]display.Column{
		{Title: "ID"}, {Title: "NAME", Min: 14}, {Title: "MACHINE", Min: 10, Spare: 3}, {Title: "CLIENT", Spare: 5},
		{Title: "STATE"}, {Title: "LAST TURN", Spare: 1}, {Title: "QUEUE", Spare: 2}, {Title: "ACTIVE", Spare: 4},
		{Title: "FOLDER", Min: 18, Spare: 6, KeepEnd: true}, {Title: "NOTE", Min: 16},
	}, rows)
}

// SessionLine is a session on one line.
func SessionLine(s bus.Session, now time.Time) []display.Span {
	var outcome, queue display.Span
	if s.LastTurnOutcome != "" && s.ExecutionState != bus.Running {
		outcome = outcomeSpan(s.LastTurnOutcome)
		outcome.Text = "last turn " + outcome.Text
	}
	if s.QueuedMessagesCount > 0 {
		queue = display.Plain.Format("%d queued", s.QueuedMessagesCount)
	}
	return display.Spaced(display.Bold.Of(SessionLabel(s)), stateSpan(s.ExecutionState), outcome, queue, sessionNote(s, now))
}
