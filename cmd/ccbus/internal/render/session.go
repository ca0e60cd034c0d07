package render

import (
	"cmp"
	"fmt"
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
	return cmp.Or(string(s.Name), string(s.SessionID)) + onlyIf(s.IsRemote, "@"+string(s.Machine))
}

// sessionNote lists what a person should know about a session beyond its state.
func sessionNote(s bus.Session) display.Span {
	return onlyIf(s.Attention != "", display.Yellow).Of(display.Join(", ",
		waitingText(s.WaitingFor),
		onlyIf(s.Attention == bus.AttentionHeld && s.WaitingFor == nil, "a message is held"),
		onlyIf(s.Attention == bus.AttentionBlocked, "blocked"),
		stallText(s.Stall),
		questionText(s.Question),
		onlyIf(s.ResetsAt.After(time.Now()), "resets "+when(s.ResetsAt)),
		onlyIf(s.UnansweredCount > 0, strconv.Itoa(s.UnansweredCount)+" unanswered"),
		taskText(s),
		onlyIf(s.IsSealed, "sealed"),
		onlyIf(s.BackgroundPending, "background work"),
		onlyIf(s.SupersededBy != "", "replaced"),
		onlyIf(s.IsArchived, "archived"),
		onlyIf(s.ExecutionState == bus.Unknown, s.StateReason),
	))
}

// taskText names the task of a worker's session. Of another machine's, only the id is known.
func taskText(s bus.Session) string {
	return onlyIf(s.TaskID != "", "task "+cmp.Or(string(s.TaskName), fmt.Sprintf("%.8s", string(s.TaskID))))
}

func waitingText(w *bus.WaitingFor) string {
	if w == nil {
		return ""
	}
	return display.Join(": ", strings.ReplaceAll(string(w.Kind), "_", " "), string(w.Preview))
}

// SessionTable writes a row for each session. The client is shown only if the sessions have
// several, the account only if a client has several, and the machine only if a session is remote.
func SessionTable(out *display.Screen, sessions []bus.Session) {
	id := abbreviator(out, sessions, func(s bus.Session) bus.SessionID { return s.SessionID })
	clients := slices.ContainsFunc(sessions, func(s bus.Session) bool { return s.Client != sessions[0].Client })
	machines := slices.ContainsFunc(sessions, func(s bus.Session) bool { return s.IsRemote })
	accounts := hasSeveralAccounts(sessions)
	var rows [][]display.Span
	for _, s := range sessions {
		name := display.Bold.Of(string(s.Name))
		if s.Name == "" {
			name = display.Text(s.Title)
		}
		rows = append(rows, []display.Span{
			display.Dim.Of(id(s.SessionID)), name, display.Text(onlyIf(machines, s.Machine)), display.Text(onlyIf(clients, s.Client)),
			display.Text(onlyIf(accounts, s.Account)), stateSpan(s.ExecutionState), outcomeSpan(s.LastTurnOutcome), display.Text(countText(s.QueuedMessagesCount)),
			display.Text(when(s.LastActivityAt)), display.Text(s.Branch), display.Text(display.ShortPath(s.Cwd)), sessionNote(s),
		})
	}
	// On a narrow screen, texts are cut further so that a failed turn, the branch and the account all show.
	less := onlyIf(out.Width() < 100 && slices.ContainsFunc(sessions, func(s bus.Session) bool { return s.Branch != "" || accounts }), 4)
	out.Table([]display.Column{
		{Title: "ID"}, {Title: "NAME", Min: 14 - less}, {Title: "MACHINE", Min: 10, Spare: 5}, {Title: "CLIENT", Spare: 7},
		{Title: "ACCOUNT", Min: 12 - less, Spare: 2, KeepEnd: true}, {Title: "STATE"}, {Title: "LAST TURN", Spare: 1}, {Title: "QUEUE", Spare: 4}, {Title: "ACTIVE", Spare: 6},
		{Title: "BRANCH", Min: 12 - less, Spare: 3, KeepEnd: true}, {Title: "FOLDER", Min: 18, Spare: 8, KeepEnd: true}, {Title: "NOTE", Min: 16 - less},
	}, rows)
}

// SessionSpans describes a session in one line.
func SessionSpans(s bus.Session) []display.Span {
	outcome := outcomeSpan(s.LastTurnOutcome)
	outcome.Text = onlyIf(outcome.Text != "" && s.ExecutionState != bus.Running, "last turn "+outcome.Text)
	queue := onlyIf(s.QueuedMessagesCount > 0, display.Plain.Format("%d queued", s.QueuedMessagesCount))
	return display.Spaced(display.Bold.Of(SessionLabel(s)), stateSpan(s.ExecutionState), outcome, queue, sessionNote(s))
}

// SessionFields writes all of a session.
func SessionFields(out *display.Screen, s bus.SessionDetail) {
	warning := func(label, text string) display.Field {
		return display.Field{Label: label, Value: display.Yellow.Of(text)}
	}
	var waiting, pid string
	if w := s.WaitingFor; w != nil {
		waiting = display.Join(", asked ", waitingText(w), when(w.Since))
	}
	if s.PID != nil {
		pid = "pid " + strconv.Itoa(*s.PID)
	}
	out.Fields(
		display.Field{Label: "name", Value: display.Bold.Of(string(s.Name))},
		display.Labelled("title", s.Title),
		display.Labelled("id", s.SessionID),
		display.Labelled("aliases", strings.Join(s.Aliases, ", ")),
		display.Labelled("task", display.Join(", ", string(s.TaskName), string(s.TaskID))),
		display.Labelled("replaced by", s.SupersededBy),
		display.Field{Label: "state", Value: stateSpan(s.ExecutionState)},
		display.Labelled("evidence", s.StateReason),
		warning("attention", string(s.Attention)),
		warning("waiting for", waiting),
		warning("stall", stallText(s.Stall)),
		warning("question", questionText(s.Question)),
		warning("to answer", answerText(s.Session)),
		display.Field{Label: "last turn", Value: outcomeSpan(s.LastTurnOutcome)},
		display.Labelled("error", s.LastTurnError),
		display.Labelled("resets", when(s.ResetsAt)),
		display.Labelled("last active", when(s.LastActivityAt)),
		display.Labelled("last completed", when(s.LastCompletedAt)),
		display.Labelled("background", onlyIf(s.BackgroundPending, "work is running, and will wake it")),
		display.Labelled("queue", queueText(s.Session)),
		warning("sealed", onlyIf(s.IsSealed, "until `ccbus unseal`")),
		warning("unanswered", onlyIf(s.UnansweredCount > 0, display.Count(s.UnansweredCount, "message")+"; see `ccbus unanswered`")),
		warning("inbox", string(s.InboxProblem)),
		display.Labelled("client", display.Join(", ", display.Join(" ", string(s.Client), string(s.ClientVersion)), string(s.Entrypoint), pid)),
		display.Labelled("account", s.Account),
		display.Labelled("model", display.Join(", ", string(s.Model), string(s.Effort))),
		display.Labelled("tokens", TokensText(s.Tokens)),
		display.Labelled("machine", s.Machine),
		display.Labelled("folder", display.ShortPath(s.Cwd)),
		display.Labelled("worktree", s.WorktreeName),
		display.Labelled("branch", display.Join(", from ", string(s.Branch), string(s.SourceBranch))),
		display.Field{Label: "unpushed", Value: unpushedSpan(s.UnpushedCommits)},
	)
}

func queueText(s bus.Session) string {
	count := display.Count(s.QueuedMessagesCount, "message") + onlyIf(!s.QueueIsExact, " or more")
	if s.IsDrained {
		return fmt.Sprintf("%s, drained at generation %d", count, s.DrainedGeneration)
	}
	return fmt.Sprintf("%s, generation %d, not drained", count, s.QueueGeneration)
}

func unpushedSpan(commits *int) display.Span {
	if commits == nil {
		return display.Span{}
	}
	return onlyIf(*commits > 0, display.Yellow).Of(display.Count(*commits, "commit"))
}

// LogTable writes a row for each event.
func LogTable(out *display.Screen, entries []bus.LogEntry) {
	var rows [][]display.Span
	for _, e := range entries {
		rows = append(rows, []display.Span{
			display.Dim.Format("%d", e.Seq), display.Text(e.At.Local().Format(time.StampMilli)), display.Bold.Of(e.Kind), display.Text(string(e.Event)),
		})
	}
	out.Table([]display.Column{{Title: "FRAME", Spare: 1}, {Title: "LOGGED", Spare: 2}, {Title: "KIND"}, {Title: "EVENT", Min: 24}}, rows)
}

// Candidates lists the sessions that an unknown or ambiguous name may mean.
func Candidates(screen *display.Screen, candidates []bus.Candidate) {
	if len(candidates) == 0 {
		return
	}
	var rows [][]display.Span
	for _, c := range candidates {
		rows = append(rows, []display.Span{
			display.Text(c.SessionID), display.Text(c.Name), stateSpan(c.ExecutionState), display.Text(c.Machine), display.Text(display.ShortPath(c.Cwd)),
		})
	}
	screen.Table([]display.Column{
		{Title: "ID"}, {Title: "NAME", Min: 12}, {Title: "STATE"}, {Title: "MACHINE", Spare: 1}, {Title: "FOLDER", Min: 12, Spare: 2, KeepEnd: true},
	}, rows)
}
