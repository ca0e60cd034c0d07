package projections

import "github.com/ccbus/ccbus/bus"

// TerminalOf returns the terminal of a task's worker, or says why it has none. in is the zero value for a worker that is headless.
func TerminalOf(t bus.Task, here bus.Machine, hasWorker bool, in bus.TaskTerminal) (bus.TaskTerminal, error) {
	switch {
	case t.Machine != here:
		return in, bus.Errorf(bus.CodeConflict, "the task %s is on machine %s; run `ccbus attach %[1]s` there", t.Name, t.Machine)
	case !hasWorker:
		return in, bus.Errorf(bus.CodeConflict, "the task %s has no worker now: it is %s. `ccbus task show %s` says more", t.Name, t.State, t.Name)
	case in == bus.TaskTerminal{}:
		return in, bus.Errorf(bus.CodeConflict, "the worker of the task %s is headless, since no tmux that works was found when it started. `ccbus send task:%s TEXT` reaches it", t.Name, t.Name)
	}
	return in, nil
}
