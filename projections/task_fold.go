package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// taskIndex finds the tasks of [stored].
type taskIndex struct {
	tasksByID map[events.TaskID]*task
	// tasksBySession has each session that has worked on a task, though the state may not know it yet.
	tasksBySession map[events.SessionID]*task
}

// workerKind ties sessions to their tasks. It finishes before the sessions' views are rendered, and taskKind after.
var workerKind = kind{finish: func(f *fold, _ *Changes) {
	for i := 0; i < len(f.sessions) && len(f.tasksBySession) > 0; i++ {
		s := f.sessions[i]
		if s.task = f.tasksBySession[s.id]; s.task == nil {
			continue
		}
		f.touchTask(s.task)
		if next := f.Successor(s.id); s.task.Crew.Session == s.id && next != s.id {
			// After /clear the agent no longer knows its instruction.
			s.task.Talk.Briefed = s.task.Talk.Briefed && s.Continued
			f.employ(s.task, next)
		}
	}
}}

var taskKind = kind{
	applyToBus: func(f *fold, e events.Event) {
		switch e := e.(type) {
		case events.TaskAdded:
			f.taskAdded(e)
		case events.TaskEvent:
			if t := f.tasksByID[e.About()]; t != nil {
				f.touchTask(t)
				f.applyToTask(t, e)
			}
		case events.Configured:
			f.queueChanged = true
		case events.Pruned:
			for _, t := range slices.Clone(f.Tasks) {
				if f.taskExpired(t, e.Before) {
					f.taskRemoved(t)
				} else if t.textExpired(e.Before) {
					f.expireTask(t)
				}
			}
		}
	},
	finish: finishTasks,
	entities: func(st *State) (all []Entity) {
		for _, t := range st.Tasks {
			all = append(all, t.entities()...)
		}
		if len(all) > 0 {
			all = append(all, scheduler{})
		}
		return all
	},
}

func (t *task) entities() []Entity {
	return []Entity{taskEntity(t.ID), workerEntity(t.ID), clockEntity{t.ID, t.Crew.Session}, prerequisiteEntity(t.ID)}
}

// taskExpired reports whether the retention forgets a task. One that has failed or was cancelled stays until it is removed, unless another machine has it now.
func (st *State) taskExpired(t *task, before events.Time) bool {
	isDone := t.End.State == bus.TaskDone
	return t.Phase == settled && t.SettledAt < before && (isDone && st.dependent(t) == nil || !isDone && t.MovedTo != "")
}

// dependent returns a task that is not done and comes after t, or nil.
func (st *State) dependent(t *task) *task {
	return firstOf(st.Tasks, func(other *task) bool {
		return other.Status.State != bus.TaskDone && slices.Contains(other.Terms.After, t.ID)
	})
}

func (f *fold) touchTask(t *task) {
	if !t.touched {
		t.touched = true
		f.tasks = append(f.tasks, t)
	}
}

func (f *fold) taskAdded(e events.TaskAdded) {
	t := &task{
		ID: e.Task, Name: e.TaskName, Prompt: e.Body, PromptDigest: e.Digest, Terms: e.Terms, By: e.By, Notify: e.Notify, Path: e.Path, Worktree: e.Worktree,
		Outside: slices.Clone(e.Outside), Client: f.firstClient(), MovedAt: f.now, CreatedAt: f.now,
	}
	t.Phase = t.firstPhase()
	for _, id := range e.Terms.After {
		if before := f.tasksByID[id]; before != nil {
			t.After = append(t.After, before.Name)
		} else if i := t.outside(id); i >= 0 {
			t.After = append(t.After, t.Outside[i].TaskName)
		}
	}
	// Orders arrive in any order, so a task that is here already may come after this one.
	f.queueChanged = f.queueChanged || e.By.Remote
	t.enter(taskEntry{At: f.now, Text: "added by " + e.By.Label()})
	f.Tasks, f.tasksByID[t.ID] = append(f.Tasks, t), t
	f.touchTask(t)
}

func (f *fold) taskRemoved(t *task) {
	f.Tasks, f.removedTasks = without(f.Tasks, t), append(f.removedTasks, t.ID)
	for _, other := range f.Tasks {
		if i := other.outside(t.ID); i >= 0 && t.MovedTo == "" {
			other.Outside[i].State, other.Outside[i].LandedAs, other.Outside[i].Removed = t.End.State, t.Work.LandedAs, true
		}
	}
	delete(f.tasksByID, t.ID)
	f.erasureOf(events.BusSession)
	for _, id := range t.Crew.Sessions {
		if delete(f.tasksBySession, id); f.Sessions[id] != nil {
			f.session(id).task, f.session(id).WorkedUntil = nil, t.SettledAt
		}
	}
}

func (f *fold) applyToTask(t *task, e events.TaskEvent) {
	w := &t.Work
	switch e := e.(type) {
	case events.TaskMoved:
		f.taskMoved(t, e.Phase, e.Detail)
	case events.TaskNoted:
		t.enter(taskEntry{At: f.now, Text: e.Text, Output: e.Output})
	case events.TaskLocated:
		f.taskLocated(t, e)
	case events.TaskPrepared:
		w.Tip, w.Start, w.Head = e.Tip, e.Start, cmp.Or(w.Head, e.Start)
		if e.Remade {
			w.IsSetUp, t.Talk.Note = false, paragraphs(t.Talk.Note, remadeNote)
		}
	case events.TaskExamined:
		w.Head, w.HasWork = e.Head, e.HasWork
	case events.TaskStaged:
		w.Onto, w.Staged, w.Passed = e.Onto, e.Commit, false
	case events.TaskCheckFailed:
		w.Failed, w.HasTurn = &e, false
	case events.TaskBaseTried:
		w.Base = e
	case events.TaskDelayed:
		f.taskDelayed(t, e)
	case events.TaskLandingBegan:
		w.MayHaveLanded = true
	case events.TaskLanded:
		if w.MayHaveLanded, w.LandedAs = false, e.As; e.Yielded {
			w.Overtaken = 0
		}
	case events.TaskEnding:
		t.End = e
		f.taskMoved(t, closing, "")
	case events.TaskOverdue:
		t.OverdueSince = e.Since
	case events.TaskPaused:
		t.Paused, t.MovedAt = e.Paused, f.now
	case events.TaskRetried:
		f.taskRetried(t, e)
	case events.TaskForgotten:
		f.forgetTask(t, e.Prompt)
	case events.TaskRemoved:
		f.taskRemoved(t)
	case events.TaskPrerequisiteHeard:
		t.notePrerequisite(e.Prerequisite)
		f.queueChanged = true
	case events.TaskPlaced:
		f.taskPlaced(t, e)
	case events.TaskReported:
		f.taskReported(t, e)
	case events.TaskRecounted:
		t.Revision = max(t.Revision, e.Revision)
	case events.TaskWithdrawn:
		f.taskWithdrawn(t, e.To)
	default:
		f.applyToCrew(t, e)
		t.Talk.apply(e)
	}
}

// taskMoved also records what it means to have reached a phase.
func (f *fold) taskMoved(t *task, phase events.TaskPhase, detail string) {
	w, from := &t.Work, t.Phase
	t.Phase, t.Step, t.MovedAt, t.Delays, t.Outages = phase, t.Step+1, f.now, 0, 0
	// The pause after a worker's mishap lasts until the next worker.
	if phase != queued {
		t.NotBefore, t.Trouble = 0, detail
	}
	if from == settingUp && phase == t.afterSetup() {
		w.IsSetUp = true
	}
	switch phase {
	case queued, untrusted:
		t.Crew.Placed = false
	case working:
		w.Failed, w.HasTurn = nil, false
	case sealing:
		w.Barrier, w.Mended = t.barrierID(t.Step), nil
	case examining:
		w.Onto, w.Staged, w.Passed, w.HasTurn, w.Hindrances, w.Overtaken = "", "", false, false, 0, 0
	case committing, merging, rebasing:
		w.Mended, w.HasTurn = append(w.Mended, phase), false
	case staging:
		w.HasTurn, w.Passed = w.HasTurn || from == inLine, false
		if from == landing {
			w.Hindrances, w.Overtaken = 0, w.Overtaken+1
		}
	case releasing:
		w.Passed = from == verifying
	case landing:
		w.HasTurn, w.Passed = true, true
	case inLine:
		if w.HasTurn = false; from == hindered && w.Hindrances > 1 {
			t.NotBefore = f.now.Add(doubled(firstTaskPause, lastHindrancePause, w.Hindrances-1))
		}
	case hindered:
		w.HasTurn, w.Hindrances = false, w.Hindrances+1
	case following:
		w.HasTurn = false
	case finishing:
		w.HasTurn, w.Delivered = false, true
	case closing:
		w.Failed, w.HasTurn, t.Crew.Placed, t.Talk.Message = nil, false, false, ""
	case settled:
		if t.SettledAt, t.Paused, f.queueChanged = f.now, false, true; t.End.State == bus.TaskDone {
			f.orderAgainAfter(t, func(other *task) bool { return other.Status.State == bus.TaskPending && len(f.unmet(other)) == 1 })
		}
	}
}

// barrierID names the barrier that the task raises at a step.
func (t *task) barrierID(step uint64) events.BarrierID {
	return events.BarrierID(fmt.Sprintf("task-%.8s-%s", t.ID, t.serial(step)))
}

func (f *fold) taskRetried(t *task, e events.TaskRetried) {
	if t.End.Reason == bus.TaskWorkerFailed {
		t.Client, t.Crew.Agent, t.Crew.Resumable, t.Talk.Acked = f.firstClient(), events.Agent{}, false, false
	}
	if !t.isOver() {
		t.LimitsLiftedAt = f.now
	}
	t.Work.TakesBaseAsItIs, t.Work.Cuts = t.Work.Start == "" && t.End.Reason == bus.TaskSetupFailed, 0
	t.Path, t.End, t.SettledAt, t.MovedTo = cmp.Or(e.Path, t.Path), events.TaskEnding{}, 0, ""
	t.NotBefore, t.Trouble, t.Work.Hindrances, t.Work.Base = 0, "", 0, events.TaskBaseTried{}
	t.Crew.Mishaps, t.Crew.GivenUp, t.Talk.Rounds = 0, nil, 0
	t.Budget, f.queueChanged = budget{TokensBefore: f.tokensOf(t)}, true
}

func finishTasks(f *fold, changes *Changes) {
	changes.RemovedTasks = f.removedTasks
	show := func(t *task) {
		t.touched = false
		if f.tasksByID[t.ID] != t {
			return
		}
		f.meter(t)
		changes.Touched = append(changes.Touched, t.entities()...)
		if f.showTask(t) {
			changes.Tasks = append(changes.Tasks, t.view)
		}
	}
	for _, t := range f.tasks {
		show(t)
	}
	// One pass carries a failure through all that wait for it, unless another machine's tasks have arrived out of order.
	for pass := 0; f.queueChanged && pass < len(f.Tasks); pass++ {
		f.queueChanged = false
		for _, t := range f.Tasks {
			if was := t.Status; t.in(queued, away) && f.statusOf(t) != was {
				show(t)
				f.queueChanged = f.queueChanged || t.By.Remote && t.Status.Blocked != was.Blocked
			}
		}
	}
	if len(f.Tasks) > 0 {
		changes.Touched = append(changes.Touched, scheduler{})
	}
}

// indexTasks finds the tasks of a restored state, before the sessions' views are rendered.
func (st *State) indexTasks() {
	for _, t := range st.Tasks {
		st.tasksByID[t.ID] = t
		for _, id := range t.Crew.Sessions {
			if st.tasksBySession[id] = t; st.Sessions[id] != nil {
				st.Sessions[id].task = t
			}
		}
	}
	for _, t := range st.Tasks {
		t.view = st.renderTask(t)
	}
}
