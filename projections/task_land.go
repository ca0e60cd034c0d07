package projections

import (
	"cmp"
	"fmt"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// maxOvertaken is how often a task may find that the base has moved since its check. A landing from another
// machine starts the count anew, since each machine has only so many tasks.
const maxOvertaken = 20

// planLanding plans the steps from work that has passed to its delivery.
func (a *agenda) planLanding(t *task) {
	switch site, w := t.site(), &t.Work; t.Phase {
	case confirming:
		a.run(Examine{site, w.Tip, w.Start})
	case landing:
		a.run(Land{Site: site, Onto: w.Onto, Commit: w.Staged}, events.TaskLandingBegan{OfTask: t.of()})
	case hindered:
		a.run(AwaitWay{site, w.Onto, w.Staged})
	case following:
		site.Remote = ""
		a.run(Follow{site, w.LandedAs, t.obstacle()})
	case finishing:
		switch {
		case t.Crew.Worker != nil:
			// The last command runs in the worktree, so the worker ends first.
		case t.Terms.Then != "":
			a.planCommand(t, t.Terms.Then, t.Worktree)
		case a.takeIfDue(a.now):
			a.finishTask(t)
		}
	}
}

// confirmed goes on only if the worktree, whose worker has ended, still has what was checked.
func (d *decision) confirmed(t *task, c Examined) {
	switch {
	case c.Head != t.Work.Head || c.Dirty != "" || c.Astray != "":
		d.tell(t.move(working), t.note("the worktree has changed since it was checked"))
	case t.lands():
		d.tell(t.move(inLine))
	default:
		d.tell(t.move(finishing))
	}
}

// A landing is never cut short, so that git's answer says whether it has happened.
func (Land) wanted(*State) bool { return true }

// A landing counts even if the task has been cancelled meanwhile.
func (c Landed) decide(d *decision) error {
	t := d.tasksByID[c.Task]
	if t == nil || !t.Work.MayHaveLanded {
		return nil
	}
	switch nothing := (events.TaskLanded{OfTask: t.of()}); {
	case c.As != "":
		d.landed(t, c.As)
	case t.Phase != landing:
		d.tell(nothing)
	case c.InTheWay != "":
		d.tell(nothing, events.TaskMoved{OfTask: t.of(), Phase: hindered, Detail: c.InTheWay}, t.note("it cannot land yet: %s", c.InTheWay))
	case c.Yielded:
		nothing.Yielded = true
		d.tell(nothing, t.move(staging), t.note("another task has landed on %s first, so the work is merged and checked again", t.baseName()))
	case t.Work.Overtaken+1 >= maxOvertaken:
		d.tell(nothing)
		d.failTask(t, bus.TaskConflict, fmt.Sprintf("%s has moved before each of %d tries to land; retry when it is quieter, and see that the check does not move it", t.baseName(), maxOvertaken))
	default:
		d.tell(nothing, t.move(staging), t.note("%s has moved, so the work is merged and checked again", t.baseName()))
	}
	return nil
}

func (d *decision) landed(t *task, as events.Commit) {
	next := finishing
	if t.Terms.Merge && t.Terms.Push != "" {
		next = following
	}
	d.tell(events.TaskLanded{OfTask: t.of(), As: as}, t.move(next), t.note("it has landed on %s as %s", t.baseName(), short(as)), events.TaskWorkerDismissed{OfTask: t.of()})
}

// obstacle says what of the user's keeps the local base from moving, or is empty.
func (t *task) obstacle() string {
	if t.in(hindered, following) && t.Delays == 0 {
		return t.Trouble
	}
	return ""
}

func (c Followed) decide(d *decision) error {
	switch t := d.at(c.Site); {
	case t == nil:
	case c.InTheWay != "":
		d.tell(events.TaskMoved{OfTask: t.of(), Phase: following, Detail: c.InTheWay}, t.note("your own %s cannot follow yet: %s", c.Base, c.InTheWay))
	default:
		d.tell(t.move(finishing), t.note("your own %s has it too", c.Base))
	}
	return nil
}

func (c WayCleared) decide(d *decision) error {
	if t := d.at(c.Site); t != nil {
		d.tell(t.move(inLine))
	}
	return nil
}

func (c GitFailed) decide(d *decision) error {
	t := d.at(c.Site)
	switch cause := c.Cause.Error(); {
	case t == nil:
	case t.Phase == closing:
		d.tell(events.TaskLanded{OfTask: t.of()}, t.note("git cannot say whether the work has landed, which a retry finds out: %s", cause))
	case t.Work.Failed != nil:
		d.checkFault(t, *t.Work.Failed, false)
	case c.Outage && t.waitsOut(d.now):
		d.tell(events.TaskDelayed{OfTask: t.of(), Detail: cause, Outage: true})
	case !c.Lasting && t.Delays < maxDelays:
		d.tell(events.TaskDelayed{OfTask: t.of(), Detail: cause})
	case c.Rejected:
		d.failTask(t, bus.TaskConflict, cause)
	default:
		d.failTask(t, bus.TaskSetupFailed, cause)
	}
	return nil
}

func (d *decision) failTask(t *task, reason events.TaskReason, detail string) {
	d.tell(events.TaskEnding{OfTask: t.of(), State: bus.TaskFailed, Reason: reason, Detail: detail})
}

func (d *decision) finishTask(t *task) {
	d.tell(events.TaskEnding{OfTask: t.of(), State: bus.TaskDone})
}

// planEnd lets a task settle, or be forgotten, once nothing of it runs and git has said whether it has landed.
func (a *agenda) planEnd(t *task) {
	site, w := t.site(), &t.Work
	tidy := Tidy{Site: site, AndBranch: t.Phase == removing}
	if t.End.State == bus.TaskDone || t.Phase == removing {
		tidy.Landed = cmp.Or(w.LandedAs, w.Tip)
	}
	switch {
	case t.Command != "":
		a.run(StopRun{Run: Run{t.ID, t.Command}, key: taskKey(t.ID)})
	case t.Crew.Worker != nil:
	case w.MayHaveLanded:
		a.run(Land{site, w.Onto, w.Staged, true})
	case t.Crew.Agent.Profile != "" || w.Start != "":
		a.run(tidy)
	case a.takeIfDue(a.now):
		a.settle(t)
	}
}

func (c Tidied) decide(d *decision) error {
	t := d.at(c.Site)
	if t == nil {
		return nil
	}
	if c.Kept != "" && t.lands() {
		d.tell(t.note("the worktree stays: %s", c.Kept))
	}
	d.settle(t)
	return nil
}

// settle makes a task final, and seals its session, which has no worker to take mail. A task that is being removed is forgotten.
func (d *decision) settle(t *task) {
	if t.Phase == removing {
		d.tell(events.TaskRemoved{OfTask: t.of()})
		return
	}
	entry := t.note("%s", t.End.State)
	if t.End.State == bus.TaskFailed {
		entry = t.note("failed (%s): %s", t.End.Reason, t.End.Detail)
	}
	d.tell(entry, t.move(settled))
	for _, id := range t.Crew.Sessions {
		if s := d.Sessions[id]; s != nil && s.Seal.Barrier != nil && s.Seal.Barrier.By == ccbus {
			d.endBarrier(s, events.BarrierEnded{ID: s.Seal.Barrier.ID, Detail: "its task has ended"})
		}
	}
	if s := d.workerSession(t); s != nil {
		d.log(s.id, events.Sealed{By: ccbus})
	}
	if to := d.Successor(t.By.Session); t.Notify && d.Sessions[to] != nil {
		id := t.noticeID(t.Step)
		d.log(to, events.MessageStored{Message: events.BusMessage{ID: id, From: ccbus, Body: d.taskNotice(t), ExpiresAt: d.now.Add(noticeLife), Notice: true}})
	}
}
