package service

import (
	"context"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/runs"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("task_terminal", (*request).taskTerminal) }

func (r *request) taskTerminal(ctx context.Context, request bus.TaskRequest) (bus.TaskTerminal, error) {
	view, err := r.task(ctx, request.Task)
	if err != nil {
		return bus.TaskTerminal{}, err
	}
	var run projections.Run
	var hasWorker bool
	var in runs.Terminal
	if r.Engine.Read(func(st *projections.State) { run, hasWorker = st.WorkerRun(view.TaskID) }); hasWorker {
		if in, hasWorker, err = r.Runs.Terminal(run.ID); err != nil {
			return bus.TaskTerminal{}, err
		}
	}
	return projections.TerminalOf(view, r.machine(), hasWorker, bus.TaskTerminal{Tmux: in.Program, Socket: in.Socket, Session: in.Session})
}
