package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

var taskStyles = map[bus.TaskState]display.Style{
	bus.TaskWorking: display.Cyan, bus.TaskChecking: display.Cyan, bus.TaskLanding: display.Cyan,
	bus.TaskDone: display.Green, bus.TaskFailed: display.Red, bus.TaskCancelled: display.Magenta, bus.TaskUnknown: display.Yellow,
}

// TaskStateSpan reads "working", "failed (conflict)" or "pending (paused)".
func TaskStateSpan(t bus.Task) display.Span {
	remark := display.Join(", ", string(t.Reason), onlyIf(t.NeedsPerson, "needs you"), onlyIf(t.IsBlocked, "blocked"), onlyIf(t.IsPaused && !t.State.Final(), "paused"))
	return cmp.Or(onlyIf(t.NeedsPerson, display.Yellow), taskStyles[t.State]).Of(string(t.State) + onlyIf(remark != "", " ("+remark+")"))
}

// taskDetail says what a task waits for, why it has failed, or where its work is.
func taskDetail(t bus.Task) string {
	switch {
	case t.Detail != "" || t.State != bus.TaskDone:
		return string(t.Detail)
	case t.LandedAs != "":
		return fmt.Sprintf("landed on %s as %.10s", onlyIf(t.RemoteURL != "", "the remote's ")+t.Base, t.LandedAs)
	}
	return "on the branch " + t.Branch
}

// TaskSpans describes a task in one line.
func TaskSpans(t bus.Task) []display.Span {
	return display.Spaced(display.Bold.Of(t.Name+onlyIf(t.IsRemote, "@"+string(t.Machine))), TaskStateSpan(t), display.Text(onlyIf(t.State == bus.TaskWorking, t.Agent)), display.Dim.Of(taskDetail(t)))
}

// TaskTable writes a row for each task. The repository is shown only if the tasks have several, and the machine if any is another's.
func TaskTable(out *display.Screen, tasks []bus.Task) {
	repos := slices.ContainsFunc(tasks, func(t bus.Task) bool {
		return t.Repo != tasks[0].Repo && (t.RemoteURL == "" || t.RemoteURL != tasks[0].RemoteURL)
	})
	machines := slices.ContainsFunc(tasks, func(t bus.Task) bool { return t.IsRemote })
	var rows [][]display.Span
	for _, t := range tasks {
		var since bus.Time
		if len(t.History) > 0 {
			since = t.History[len(t.History)-1].At
		}
		rows = append(rows, []display.Span{
			display.Bold.Of(t.Name), display.Text(onlyIf(machines, t.Machine)), display.Text(onlyIf(repos, cmp.Or(display.ShortPath(t.Repo), string(t.RemoteURL)))),
			TaskStateSpan(t), display.Text(when(since)),
			display.Text(t.Agent), display.Text(countText(t.Rounds)), display.Text(strings.Join(t.After, ",")), display.Dim.Of(taskDetail(t)),
		})
	}
	out.Table([]display.Column{
		{Title: "NAME", Min: 14}, {Title: "MACHINE", Min: 10}, {Title: "REPO", Min: 14, Spare: 2, KeepEnd: true}, {Title: "STATE"}, {Title: "SINCE", Spare: 4},
		{Title: "AGENT", Min: 10, Spare: 3}, {Title: "ROUNDS", Spare: 5}, {Title: "AFTER", Min: 12, Spare: 6}, {Title: "DETAIL", Min: 30, Spare: 1},
	}, rows)
}

// TaskCounts reads "5 tasks: 2 working, 3 done".
func TaskCounts(tasks []bus.Task) string {
	counts := map[bus.TaskState]int{}
	for _, t := range tasks {
		counts[t.State]++
	}
	var parts []string
	for _, state := range []bus.TaskState{bus.TaskPending, bus.TaskWorking, bus.TaskChecking, bus.TaskLanding, bus.TaskUnknown, bus.TaskDone, bus.TaskFailed, bus.TaskCancelled} {
		parts = append(parts, onlyIf(counts[state] > 0, fmt.Sprint(counts[state], " ", state)))
	}
	return display.Join(": ", display.Count(len(tasks), "task"), display.Join(", ", parts...))
}

// TaskFields writes all of a task, and next as what to do about it.
func TaskFields(out *display.Screen, t bus.Task, next string) {
	var history []string
	for _, change := range t.History {
		history = append(history, dayAndTime(change.At)+" "+TaskStateSpan(bus.Task{State: change.State, Reason: change.Reason}).Text)
	}
	out.Fields(
		display.Field{Label: "task", Value: display.Bold.Of(t.Name)},
		display.Labelled("id", t.TaskID),
		display.Field{Label: "state", Value: TaskStateSpan(t)},
		display.Labelled("detail", taskDetail(t)),
		display.Field{Label: "next", Value: display.Yellow.Of(next)},
		display.Labelled("machine", onlyIf(t.IsRemote, t.Machine)),
		display.Labelled("added on", onlyIf(t.AddedOn != t.Machine, t.AddedOn)),
		display.Labelled("moved to", t.MovedTo),
		display.Labelled("repository", display.ShortPath(t.Repo)),
		display.Labelled("base", t.Base),
		display.Labelled("branch", t.Branch),
		display.Labelled("worktree", display.ShortPath(t.Worktree)),
		display.Labelled("after", strings.Join(t.After, ", ")),
		display.Labelled("agent", t.Agent),
		display.Labelled("session", t.SessionID),
		display.Labelled("attempts", countText(t.Attempts)),
		display.Labelled("rounds", countText(t.Rounds)),
		display.Labelled("head", t.Head),
		display.Labelled("landed as", t.LandedAs),
		display.Labelled("tokens", TokensText(t.Tokens)),
		display.Labelled("history", strings.Join(history, "\n")),
		display.Labelled("reply", t.Reply),
	)
}

func dayAndTime(t bus.Time) string { return t.Local().Format("Jan _2 " + time.TimeOnly) }

// TaskLog writes what was asked of a task, and then what has happened to it. A command's output is set off, and never wrapped.
func TaskLog(out *display.Screen, log bus.TaskLog) {
	spec := log.Spec
	out.Fields(
		display.Field{Label: "task", Value: display.Bold.Of(log.Task.Name)},
		display.Field{Label: "state", Value: TaskStateSpan(log.Task)},
		display.Labelled("prompt", strings.TrimRight(spec.Prompt, "\n")),
		display.Labelled("setup", spec.Setup),
		display.Labelled("check", spec.Check),
		display.Labelled("lands on", landsOn(spec, log.Task.Base)),
		display.Labelled("then", spec.Then),
	)
	out.Line()
	for _, entry := range log.Entries {
		out.Hanging(display.Dim.Format("%s  %-9s  ", dayAndTime(entry.At), entry.State), display.Text(entry.Text))
		for line := range strings.Lines(display.InertLines(string(entry.Output))) {
			out.Printf("    | %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
}
