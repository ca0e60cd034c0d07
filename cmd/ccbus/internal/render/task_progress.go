package render

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// TaskSteps writes a line for each change between two views of a task, with its time of day. The states that came and
// went between them, as while a daemon restarted, are taken from the history. If was is the zero Task, it writes one line.
func TaskSteps(out *display.Screen, was, t bus.Task) {
	write := func(at time.Time, t bus.Task) {
		out.Line(append([]display.Span{display.Dim.Of(at.Local().Format(time.TimeOnly) + "  ")}, TaskSpans(t)...)...)
	}
	changes := changesSince(was.History, t.History)
	if len(changes) == 0 {
		if t.Detail == "" {
			was.Detail = "" // The end of a step within a state is no news.
		}
		if !slices.Equal(TaskSpans(was), TaskSpans(t)) {
			write(time.Now(), t)
		}
		return
	}
	for _, missed := range changes[:len(changes)-1] {
		write(missed.At.Time, bus.Task{Name: t.Name, Machine: t.Machine, IsRemote: t.IsRemote, State: missed.State, Reason: missed.Reason})
	}
	write(changes[len(changes)-1].At.Time, t)
}

// changesSince returns the end of a history that an earlier copy lacks. A long history loses entries, so the copy's last is sought.
func changesSince(earlier, history []bus.TaskChange) []bus.TaskChange {
	if len(earlier) == 0 {
		return nil
	}
	last := earlier[len(earlier)-1]
	i := slices.IndexFunc(history, func(c bus.TaskChange) bool {
		return c.At.Equal(last.At.Time) && c.State == last.State && c.Reason == last.Reason
	})
	if i < 0 {
		return slices.DeleteFunc(slices.Clone(history), func(c bus.TaskChange) bool { return c.At.Before(last.At.Time) })
	}
	return history[i+1:]
}

// TaskBoard writes one picture of a wait for tasks, which fits the screen. If not all have room, it shows those
// that need a person, then those that have failed or are under way. The rows keep their order, so that they seldom move.
func TaskBoard(out *display.Screen, tasks []bus.Task, warnings []string, advice func(bus.Task) string) {
	_, height := out.Size()
	room := max(cmp.Or(height, 24)-1, 0) // The last line is the cursor's.
	urgent := slices.Clone(tasks)
	slices.SortStableFunc(urgent, func(x, y bus.Task) int { return cmp.Compare(urgency(x), urgency(y)) })

	notes := linesOf(out, func(out *display.Screen) {
		for _, t := range urgent[:min(len(urgent), room)] {
			if note := TaskNote(out, t, advice(t)); note != "" {
				out.Hanging(display.Span{}, display.Yellow.Format("%s: %s.", t.Name, note))
			}
		}
		for _, warning := range warnings {
			out.Hanging(display.Yellow.Of("Warning: "), display.Text(warning))
		}
	})
	lines := linesOf(out, func(out *display.Screen) {
		out.Hanging(display.Span{}, display.Bold.Of(TaskCounts(tasks)+". Ctrl-C leaves them running."))
	})
	otherLines := len(lines) + 2 // With the titles, and the count of hidden rows or a blank line.
	notes = notes[:min(len(notes), max(room-otherLines-len(tasks), room/3))]
	shown := map[bus.TaskID]bool{}
	for _, t := range urgent[:min(len(urgent), max(room-otherLines-len(notes), 0))] {
		shown[t.TaskID] = true
	}

	table := linesOf(out, func(out *display.Screen) {
		if len(shown) > 0 {
			TaskTable(out, slices.DeleteFunc(slices.Clone(tasks), func(t bus.Task) bool { return !shown[t.TaskID] }))
			out.Line(onlyIf(len(shown) < len(tasks), display.Dim.Format("and %d more", len(tasks)-len(shown))))
		}
	})
	lines = slices.Concat(lines, table, notes)
	_, _ = out.Raw.Write([]byte(strings.Join(lines[:min(len(lines), room)], ""))) // There is nowhere to report a failure to write.
}

func urgency(t bus.Task) int {
	return slices.Index([]bool{t.NeedsPerson, t.State == bus.TaskFailed, t.State != bus.TaskPending && !t.State.Final(), !t.State.Final(), true}, true)
}

// linesOf returns the lines that write would put on a screen.
func linesOf(out *display.Screen, write func(*display.Screen)) []string {
	var text strings.Builder
	canvas := *out
	canvas.Raw = &text
	write(&canvas)
	return slices.Collect(strings.Lines(text.String()))
}
