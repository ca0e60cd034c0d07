package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

// awaitTasks waits for tasks, and shows their progress: as a live table on a terminal, and else as a line
// for each change. added is what the command has just stored, if anything.
func awaitTasks(ctx context.Context, a *cli.App, client *bus.Client, request bus.WaitTasksRequest, added bus.AddedTasks) error {
	board := &taskBoard{adviser: newAdviser(ctx, a, client), warnings: added.Warnings, places: map[bus.TaskID]int{}}
	live := !a.JSON && a.Stdout.Controls
	var drawing sync.WaitGroup
	done := make(chan struct{})
	animate := sync.OnceFunc(func() {
		a.Stderr.ClearStatus()
		drawing.Go(func() { a.Stdout.Animate(done, redrawEvery, board.draw) })
	})
	hear := func(t bus.Task) {
		if was, isNews := board.put(t); isNews && !a.JSON && !live {
			a.Stderr.ClearStatus()
			render.TaskSteps(a.Stdout, was, t)
			if board.advice(t) != board.advice(was) {
				board.advise(t)
			}
		}
	}
	for _, t := range added.Tasks {
		hear(t)
	}
	others := a.Progress()
	tasks, err := client.WaitTasks(bus.WithProgress(ctx, func(p bus.Progress) {
		if p.Task == nil {
			others(p)
		} else if hear(*p.Task); live && !p.Task.State.Final() {
			animate()
		}
	}), request)
	close(done)
	drawing.Wait()
	for _, t := range tasks {
		hear(t)
	}

	if len(tasks) == 0 {
		if tasks = board.tasks; len(tasks) == 0 && err != nil {
			return err
		}
	}
	if errors.Is(err, bus.ErrTimeout) || errors.Is(err, bus.ErrNeedsPerson) || errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w\nThe tasks go on. Run the same command again to go on waiting", err)
	}
	return cmp.Or(err, cli.Show(a, tasks, nil, cli.OrNote(a, func(out *display.Screen, tasks []bus.Task) {
		if live {
			board.table(out, tasks)
		}
		a.Note("%s.", render.TaskCounts(tasks))
	}, "There is no task to wait for.")))
}

// taskBoard holds the latest view of each awaited task, in the order of their first news.
type taskBoard struct {
	adviser
	warnings []string

	mu     sync.Mutex
	tasks  []bus.Task
	places map[bus.TaskID]int
}

// put keeps a view unless a later one is known, and returns the view that it replaces.
func (b *taskBoard) put(t bus.Task) (was bus.Task, isNews bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i, known := b.places[t.TaskID]
	if !known {
		b.places[t.TaskID], b.tasks = len(b.tasks), append(b.tasks, t)
		return was, true
	}
	if was = b.tasks[i]; t.Revision < was.Revision {
		return was, false
	}
	b.tasks[i] = t
	return was, true
}

func (b *taskBoard) draw(out *display.Screen) {
	b.mu.Lock()
	tasks := slices.Clone(b.tasks)
	b.mu.Unlock()
	render.TaskBoard(out, tasks, b.warnings, b.advice)
}
