package render

import (
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// TaskAdvice says what a person can do about a task that does not go on by itself. It is empty for any other,
// and for one that waits with a detail that names the command. handle gives the word by which a command finds the task.
func TaskAdvice(t bus.Task, handle func(bus.Task) string) string {
	var advice string
	switch {
	case t.State == bus.TaskDone || t.State == bus.TaskUnknown:
	case t.IsRemote && t.Detail == "" && (t.NeedsPerson || t.State == bus.TaskFailed):
		return "`ccbus task show " + handle(t) + "` on " + string(t.Machine) + " gives the cause"
	case t.IsRemote && t.Detail == "" && (t.IsBlocked || t.State == bus.TaskCancelled):
		// Only its owner and its sender can change it, and they have its detail.
	case t.Reason == bus.TaskLost:
		advice = "`ccbus task retry % --on MACHINE` starts it again, and `ccbus task rm %` forgets it"
	case t.State == bus.TaskFailed:
		advice = "`ccbus task log %` shows what happened, and `ccbus task retry %` goes on from its work"
	case t.State == bus.TaskCancelled:
		advice = "`ccbus task retry %` goes on from its work, and `ccbus task rm %` forgets it"
	case detailHasCommand(t):
	case t.IsBlocked:
		advice = "it starts once the tasks that it comes after are retried and done; `ccbus task cancel %` gives it up"
	case t.NeedsPerson:
		advice = "it goes on by itself once that is mended, and `ccbus task retry %` tries at once"
	case t.IsPaused:
		advice = "`ccbus task resume %` lets it go on"
	}
	if advice == "" {
		return ""
	}
	return strings.ReplaceAll(advice, "%", handle(t))
}

func detailHasCommand(t bus.Task) bool { return strings.Contains(string(t.Detail), "`ccbus ") }

// TaskNote is advice for a task in a table, with the whole detail in front where a terminal may have cut what matters.
func TaskNote(out *display.Screen, t bus.Task, advice string) string {
	repeats := out.Terminal && (t.NeedsPerson || t.State == bus.TaskFailed || detailHasCommand(t))
	return display.Join("; ", onlyIf(repeats, strings.TrimSuffix(display.Inert(string(t.Detail)), ".")), advice)
}
