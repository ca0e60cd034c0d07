package render

import (
	"cmp"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// PlanTable writes what a plan asks of each task, beside the task that a dry run has given for it.
func PlanTable(out *display.Screen, specs []bus.TaskSpec, tasks []bus.Task) {
	var rows [][]display.Span
	for i, t := range tasks {
		state := TaskStateSpan(t)
		if t.TaskID == "" {
			state = display.Text("new")
		}
		rows = append(rows, []display.Span{
			display.Bold.Of(t.Name), state, display.Text(display.ShortPath(t.Repo)), display.Text(strings.Join(specs[i].After, ",")),
			display.Text(cmp.Or(landsOn(specs[i], t.Base), "stays on "+t.Branch)), display.Text(display.Join(",", specs[i].On...)),
			display.Text(display.Join(",", specs[i].Agents...)), display.Text(specs[i].Check),
		})
	}
	out.Table([]display.Column{
		{Title: "NAME", Min: 14}, {Title: "STATE"}, {Title: "REPO", Min: 14, Spare: 3, KeepEnd: true}, {Title: "AFTER", Min: 12, Spare: 1},
		{Title: "LANDS ON", Min: 16}, {Title: "RUNS ON", Min: 10}, {Title: "AGENTS", Min: 10, Spare: 4}, {Title: "CHECK", Min: 16, Spare: 2},
	}, rows)
}

func landsOn(spec bus.TaskSpec, base string) string {
	return onlyIf(spec.Merge, base) + onlyIf(spec.Merge && spec.Push != "", ", ") + onlyIf(spec.Push != "", spec.Push+"/"+base)
}
