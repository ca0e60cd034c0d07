package commands

import (
	"context"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

// namesWithin bounds the request that tells which names are unique. Advice is also given after a time-out or Ctrl-C.
const namesWithin = 3 * time.Second

// adviser prints tasks, and then what to do next about each that does not go on by itself.
type adviser struct {
	app *cli.App
	// named counts the tasks of every repository by name.
	named func() map[string]int
}

func newAdviser(ctx context.Context, a *cli.App, client *bus.Client) adviser {
	return adviser{a, sync.OnceValue(func() map[string]int {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), namesWithin)
		defer cancel()
		all, _ := client.Tasks(bus.WithProgress(ctx, nil), bus.TasksRequest{All: true}) // Without it, the advice has ids.
		counts := map[string]int{}
		for _, t := range all {
			counts[t.Name]++
		}
		return counts
	})}
}

// handle is the task's name, or its id if the name could mean a task of another repository.
func (v adviser) handle(t bus.Task) string {
	if v.named()[t.Name] == 1 {
		return t.Name
	}
	return string(t.TaskID)
}

func (v adviser) advice(t bus.Task) string { return render.TaskAdvice(t, v.handle) }

func (v adviser) advise(t bus.Task) { v.note(t, v.advice(t)) }

func (v adviser) note(t bus.Task, text string) {
	if text != "" {
		v.app.Note("%s: %s.", t.Name, text)
	}
}

func (v adviser) line(out *display.Screen, t bus.Task) {
	out.Line(render.TaskSpans(t)...)
	v.advise(t)
}

func (v adviser) table(out *display.Screen, tasks []bus.Task) {
	render.TaskTable(out, tasks)
	for _, t := range tasks {
		v.note(t, render.TaskNote(out, t, v.advice(t)))
	}
}
