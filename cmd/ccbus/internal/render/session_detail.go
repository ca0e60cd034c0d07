package render

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// SessionFields writes all of a session.
func SessionFields(out *display.Screen, s bus.SessionDetail) {
	warning := func(label, text string) display.Field {
		return display.Field{Label: label, Value: display.Yellow.Of(text)}
	}
	var waiting, pid, unanswered, sealed, background string
	if w := s.WaitingFor; w != nil {
		waiting = display.Join(", asked ", waitingText(*w), when(w.Since))
	}
	if s.PID != nil {
		pid = "pid " + strconv.Itoa(*s.PID)
	}
	if s.UnansweredCount > 0 {
		unanswered = display.Count(s.UnansweredCount, "message") + "; see `ccbus unanswered`"
	}
	if s.IsSealed {
		sealed = "until `ccbus unseal`"
	}
	if s.BackgroundPending {
		background = "work is running, and will wake it"
	}
	out.Fields(
		display.Field{Label: "name", Value: display.Bold.Of(string(s.Name))},
		display.Labelled("title", s.Title),
		display.Labelled("id", s.SessionID),
		display.Labelled("aliases", strings.Join(s.Aliases, ", ")),
		display.Labelled("replaced by", s.SupersededBy),
		display.Field{Label: "state", Value: stateSpan(s.ExecutionState)},
		display.Labelled("evidence", s.StateReason),
		warning("attention", string(s.Attention)),
		warning("waiting for", waiting),
		display.Field{Label: "last turn", Value: outcomeSpan(s.LastTurnOutcome)},
		display.Labelled("error", s.LastTurnError),
		display.Labelled("resets", when(s.ResetsAt)),
		display.Labelled("last active", when(s.LastActivityAt)),
		display.Labelled("last completed", when(s.LastCompletedAt)),
		display.Labelled("background", background),
		display.Labelled("queue", queueText(s.Session)),
		warning("sealed", sealed),
		warning("unanswered", unanswered),
		warning("inbox", string(s.InboxProblem)),
		display.Labelled("client", display.Join(", ", display.Join(" ", string(s.Client), string(s.ClientVersion)), string(s.Entrypoint), pid)),
		display.Labelled("model", display.Join(", ", string(s.Model), string(s.Effort))),
		display.Labelled("machine", s.Machine),
		display.Labelled("folder", display.ShortPath(s.Cwd)),
		display.Labelled("worktree", s.WorktreeName),
		display.Labelled("branch", display.Join(", from ", string(s.Branch), string(s.SourceBranch))),
		unpushedField(s.UnpushedCommits),
	)
}

func queueText(s bus.Session) string {
	count := display.Count(s.QueuedMessagesCount, "message")
	if !s.QueueIsExact {
		count += " or more"
	}
	if s.IsDrained {
		return fmt.Sprintf("%s, drained at generation %d", count, s.DrainedGeneration)
	}
	return fmt.Sprintf("%s, generation %d, not drained", count, s.QueueGeneration)
}

func unpushedField(commits *int) display.Field {
	f := display.Field{Label: "unpushed"}
	if commits != nil {
		if f.Value = display.Text(display.Count(*commits, "commit")); *commits > 0 {
			f.Value.Style = display.Yellow
		}
	}
	return f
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
