package projections

import (
	"cmp"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// planCommand runs one of a task's commands. After a restart it names the same run, and so only waits for that.
func (a *agenda) planCommand(t *task, shell, dir string) {
	e := RunCommand{
		Run: Run{t.ID, cmp.Or(t.Command, t.nextRun())}, Shell: shell, Dir: dir, Path: t.Path, Timeout: t.Terms.CheckTimeout.Std(),
		Env: []string{"CCBUS_TASK=" + t.Name, "CCBUS_BRANCH=" + TaskBranch(t.Name), "CCBUS_HEAD=" + string(t.Work.Head)},
	}
	if t.Command != "" {
		a.run(e)
	} else if !t.Paused {
		a.run(e, events.TaskRunBegan{OfTask: t.of(), Run: e.ID})
	}
}

func (e RunCommand) wanted(st *State) bool {
	t := st.tasksByID[e.Task]
	return t != nil && t.Phase != closing
}

// commandName names the command that runs in the task's phase.
func (t *task) commandName() string {
	name := map[events.TaskPhase]string{settingUp: "the setup", readying: "the setup for the check", checking: "the check"}[t.Phase]
	if t.Work.Failed != nil {
		return name + " of the base alone"
	}
	return cmp.Or(name, "the last command")
}

func (d *decision) commandEnded(t *task, c RunEnded) {
	if t.Phase == closing {
		d.commandStopped(t, c)
		return
	}
	passed, unknown := c.How == events.RunSucceeded, isCut(c.How)
	what := t.commandName() + " has failed (" + c.words() + ")"
	if passed {
		what = t.commandName() + " has passed"
	} else if unknown {
		what = t.commandName() + " was cut short"
	}
	d.tell(events.TaskNoted{OfTask: t.of(), Text: what, Output: c.Output})
	withOutput := what
	if c.Output != "" {
		withOutput += ": " + lastWords(c.Output)
	}
	switch {
	case t.Phase == finishing && passed:
		d.finishTask(t)
	case t.Phase == finishing && unknown:
		d.failTask(t, bus.TaskThenFailed, what+", as by a crash"+effectIsUnknown)
	case t.Phase == finishing:
		d.failTask(t, bus.TaskThenFailed, withOutput)
	case unknown:
		d.cutShort(t, what)
	case t.Phase == settingUp && passed:
		d.tell(t.move(t.afterSetup()))
	case t.Phase == settingUp, c.How == events.RunNotStarted:
		d.failTask(t, bus.TaskSetupFailed, withOutput)
	case t.Phase == readying && passed:
		d.tell(t.move(checking))
	case t.Work.Failed != nil:
		d.tell(events.TaskBaseTried{OfTask: t.of(), Commit: t.Work.baseAlone(), Broken: !passed})
		d.checkFault(t, *t.Work.Failed, !passed)
	case passed:
		d.tell(t.move(verifying))
	case t.Phase == readying:
		d.checkFailed(t, events.TaskCheckFailed{OfTask: t.of(), Reason: bus.TaskSetupFailed, Detail: what, Output: c.Output})
	default:
		d.checkFailed(t, events.TaskCheckFailed{OfTask: t.of(), Reason: bus.TaskCheckFailed, Detail: what, Output: c.Output})
	}
}

const effectIsUnknown = ", so its effect is unknown; the work itself is delivered, and a retry runs the command again"

// commandStopped takes the end of a command whose task is ending. If the last command has succeeded first, the task is done.
func (d *decision) commandStopped(t *task, c RunEnded) {
	entry := events.TaskNoted{OfTask: t.of(), Text: "its command was stopped", Output: c.Output}
	switch end := t.End; {
	case t.CommandIsLast && c.How == events.RunSucceeded:
		entry.Text = "the last command has passed"
		d.tell(entry)
		d.finishTask(t)
	case t.CommandIsLast && isCut(c.How):
		end.Detail += " while the last command ran" + effectIsUnknown
		d.tell(entry, end)
	default:
		d.tell(entry)
	}
}

// cutShort runs a setup or a check again. A check gets a new worktree, since it may have left the last one in any state.
func (d *decision) cutShort(t *task, what string) {
	switch {
	case t.Work.Cuts >= maxDelays:
		d.failTask(t, bus.TaskSetupFailed, what+", again and again")
	case t.Phase != settingUp:
		d.tell(t.move(staging))
	}
}

// isCut reports whether a command has ended without a result of its own.
func isCut(how events.RunEnd) bool { return how == events.RunCut || how == events.RunStopped }

func (t *task) commandEnded(how events.RunEnd) {
	if t.Command = ""; isCut(how) {
		t.Work.Cuts++
	} else if t.Phase != readying {
		t.Work.Cuts = 0
	}
}
