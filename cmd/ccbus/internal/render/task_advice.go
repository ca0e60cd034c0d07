package render

import (
	"strings"

	"github.com/ccbus/ccbus/bus"
)

// TaskAdvice says what a person can do about a task that does not go on by itself, and is empty
// for any other. handle gives the word by which a command finds the task.
func TaskAdvice(t bus.Task, handle func(bus.Task) string) string {
	var advice string
	switch {
	case t.State == bus.TaskDone:
	case t.State == bus.TaskFailed:
		advice = "`ccbus task log %` shows what happened, and `ccbus task retry %` goes on from its work"
	case t.State == bus.TaskCancelled:
		advice = "`ccbus task retry %` goes on from its work, and `ccbus task rm %` forgets it"
	case t.IsBlocked:
		advice = "it starts once the tasks that it comes after are retried and done; `ccbus task cancel %` gives it up"
	case t.NeedsPerson && t.State == bus.TaskWorking:
		advice = "`ccbus attach %` opens its worker's terminal, and `ccbus send task:% TEXT` answers a question"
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
