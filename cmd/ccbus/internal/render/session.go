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

// sessionNote lists what a person should know about a session beyond its state.
func sessionNote(s bus.Session) display.Span {
	var notes []string
	add := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	if s.WaitingFor != nil {
		notes = append(notes, waitingText(*s.WaitingFor))
	}
	add(s.Attention == bus.AttentionHeld && s.WaitingFor == nil, "a message is held")
	add(s.Attention == bus.AttentionBlocked, "blocked")
	add(s.ResetsAt.After(time.Now()), "resets "+when(s.ResetsAt))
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

// SessionTable writes a row for each session. The client is shown only if the sessions have
// several, and the machine only if a session is remote.
func SessionTable(out *display.Screen, sessions []bus.Session) {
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
			display.Text(countText(s.QueuedMessagesCount)), display.Text(when(s.LastActivityAt)),
			display.Text(display.ShortPath(s.Cwd)), sessionNote(s),
		})
	}
	out.Table([]display.Column{
		{Title: "ID"}, {Title: "NAME", Min: 14}, {Title: "MACHINE", Min: 10, Spare: 3}, {Title: "CLIENT", Spare: 5},
		{Title: "STATE"}, {Title: "LAST TURN", Spare: 1}, {Title: "QUEUE", Spare: 2}, {Title: "ACTIVE", Spare: 4},
		{Title: "FOLDER", Min: 18, Spare: 6, KeepEnd: true}, {Title: "NOTE", Min: 16},
	}, rows)
}

// SessionSpans describes a session in one line.
func SessionSpans(s bus.Session) []display.Span {
	var outcome, queue display.Span
	if s.LastTurnOutcome != "" && s.ExecutionState != bus.Running {
		outcome = outcomeSpan(s.LastTurnOutcome)
		outcome.Text = "last turn " + outcome.Text
	}
	if s.QueuedMessagesCount > 0 {
		queue = display.Plain.Format("%d queued", s.QueuedMessagesCount)
	}
	return display.Spaced(display.Bold.Of(SessionLabel(s)), stateSpan(s.ExecutionState), outcome, queue, sessionNote(s))
}
