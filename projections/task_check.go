package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// raise raises a task's barrier, which stays up while the work is checked.
func (d *decision) raise(s *session, id events.BarrierID) {
	d.log(s.id, events.BarrierRaised{ID: id, By: ccbus, Terms: events.BarrierTerms{Key: events.RequestKey(id), Run: string(id), Hold: true}})
}

// planBarrier waits until a task's barrier has passed. After a restart it raises that again, as any caller would.
func (a *agenda) planBarrier(t *task) {
	switch s, b := a.standing(t.Crew.Session, t.Work.Barrier); {
	case b == nil:
		a.planLostBarrier(t)
	case b.Passed:
		a.tellAt(a.now, t.move(examining))
	case b.Phase == resting && a.takeIfDue(a.now):
		a.raise(s, b.ID)
	}
}

// planLostBarrier goes back to the worker after a barrier that has not held. What has kept it from holding shows there.
func (a *agenda) planLostBarrier(t *task) {
	if !a.takeIfDue(a.now) {
		return
	}
	detail := unsealedDetail
	v := a.lastVerdict(t.Crew.Session, t.Work.Barrier)
	if v != nil && !v.OK {
		detail = v.Detail
	}
	if v != nil && v.Reason == bus.BarrierGitFailed {
		a.tell(events.TaskInstructed{OfTask: t.of()})
		a.failTask(t, bus.TaskSetupFailed, detail)
		return
	}
	a.tell(t.move(working), t.note("its barrier has not held: %s", detail), events.TaskDelayed{OfTask: t.of()})
}

// planRelease stops the worker, so that nothing more can change, and has the barrier say whether anything got in during the check.
func (a *agenda) planRelease(t *task) {
	s, b := a.standing(t.Crew.Session, t.Work.Barrier)
	switch v := a.lastVerdict(s.id, t.Work.Barrier); {
	case b == nil && (v == nil || !v.OK || v.Void):
		a.planLostBarrier(t)
	case t.atWork() != nil && (b == nil || s.IsDrained && !b.Breached && s.EffectiveGeneration <= b.Generation):
		a.tellAt(a.now, events.TaskWorkerDismissed{OfTask: t.of()})
	case t.Crew.Worker != nil && t.atWork() == nil:
	case b == nil:
		a.tellAt(a.now, t.move(confirming))
	case b.Phase == resting:
		a.logAt(a.now, s.id, events.BarrierConcluding{ID: b.ID})
	}
}

var mendings = map[events.TaskPhase]Mending{committing: CommitAll, merging: BeginMerge, rebasing: Transplant}

// planCheck plans the steps from a drained worker to a tree that has passed.
func (a *agenda) planCheck(t *task) {
	switch site, w := t.site(), &t.Work; t.Phase {
	case examining:
		a.run(Examine{site, w.Tip, w.Start})
	case committing, merging, rebasing:
		a.run(Mend{site, mendings[t.Phase], w.Tip, w.Start})
	case staging:
		if w.Failed != nil {
			a.run(Stage{Site: site, Commit: w.baseAlone()})
		} else {
			a.run(Stage{site, w.Head, t.lands(), w.Tip})
		}
	case readying:
		a.planCommand(t, t.Terms.Setup, site.Stage)
	case checking:
		a.planCommand(t, t.Terms.Check, site.Stage)
	case verifying:
		a.run(Verify{site, w.Staged})
	}
}

// baseAlone is the commit that has all of the checked tree but the task's own work.
func (w *taskWork) baseAlone() events.Commit { return cmp.Or(w.Onto, w.Start) }

func (c Prepared) decide(d *decision) error {
	t := d.at(c.Site)
	if t == nil {
		return nil
	}
	e := events.TaskPrepared{OfTask: t.of(), Tip: cmp.Or(t.Work.Tip, c.Tip), Start: cmp.Or(t.Work.Start, c.Start), Remade: c.Remade && t.Work.Start != ""}
	switch d.tell(e); {
	case t.Work.Start == "":
		d.tell(t.note("made the branch %s at %s, in %s", c.Branch, short(c.Start), c.Worktree))
	case c.Remade:
		d.tell(t.note("the worktree had gone, and was made again from the branch"))
	}
	if t.Terms.Setup != "" && (c.Remade || !t.Work.IsSetUp) {
		d.tell(t.move(settingUp))
	} else {
		d.tell(t.move(t.afterSetup()))
	}
	return nil
}

func (c Examined) decide(d *decision) error {
	switch t := d.at(c.Site); {
	case t == nil:
	case t.Phase == confirming:
		d.confirmed(t, c)
	default:
		// A branch that was deleted keeps its last known commit, and work that the base has got meanwhile is still the task's.
		if c.Head = cmp.Or(c.Head, t.Work.Head); c.Head == t.Work.Head {
			c.HasWork = c.HasWork || t.Work.HasWork
		}
		d.tell(events.TaskExamined{OfTask: t.of(), Head: c.Head, HasWork: c.HasWork})
		d.examined(t, c)
	}
	return nil
}

func (d *decision) examined(t *task, c Examined) {
	switch mayTry := func(phase events.TaskPhase) bool { return !slices.Contains(t.Work.Mended, phase) }; {
	case c.Astray != "":
		d.fault(t, fault{reason: bus.TaskDirty, what: c.Astray, remedy: "Finish or abort what is in progress, go back to the branch " + c.Branch + ", and have all of your work committed there."})
	case c.Dirty != "" && t.Crew.CannotCommit && mayTry(committing):
		d.tell(t.move(committing))
	case c.Dirty != "":
		d.fault(t, fault{bus.TaskDirty, "the worktree has changes that are not committed", c.Dirty, "Keep what belongs to the task, and remove the rest. " + t.toCommit()})
	case !c.HasWork && !t.Terms.AllowEmpty:
		d.fault(t, fault{reason: bus.TaskNoCommit, what: "the branch " + c.Branch + " has no new commit", remedy: "Do the task. " + t.toCommit()})
	case c.Rewritten && c.HasWork && meantToLand(t.Terms):
		d.rewritten(t)
	case t.Terms.Check != "":
		d.tell(t.move(staging))
	default:
		d.tell(t.move(releasing))
	}
}

// rewritten has the task's own commits moved onto a base that was rewritten, since a merge would bring back what the base has lost.
func (d *decision) rewritten(t *task) {
	if slices.Contains(t.Work.Mended, rebasing) {
		d.failTask(t, bus.TaskConflict, t.baseName()+" keeps being rewritten")
		return
	}
	d.tell(t.move(rebasing), t.note("%s has been rewritten, so the task's commits are rebased onto it from %s", t.baseName(), short(t.Work.Head)))
}

func (c Mended) decide(d *decision) error {
	switch t := d.at(c.Site); {
	case t == nil:
	case c.Obstacle == "" && c.What == Transplant:
		d.tell(events.TaskPrepared{OfTask: t.of(), Tip: c.NewTip, Start: c.NewStart}, t.move(examining))
	case c.Obstacle == "":
		d.tell(t.note("the worker's sandbox cannot %s, so ccbus has done that", c.What), t.move(examining))
	case c.What == CommitAll:
		d.fault(t, fault{bus.TaskDirty, "the changes in the worktree cannot be committed", c.Obstacle, "Mend that. " + t.toCommit()})
	case c.What == BeginMerge:
		d.fault(t, fault{bus.TaskConflict, "the work conflicts with " + t.baseName(), c.Obstacle, "ccbus has begun the merge. Resolve the conflicts in those files, and remove their markers. " + t.toCommit()})
	default:
		d.fault(t, fault{bus.TaskConflict, t.baseName() + " has been rewritten, and the work conflicts with it", c.Obstacle, "Rebase only your own commits onto it, and resolve the conflicts."})
	}
	return nil
}

func (c Staged) decide(d *decision) error {
	t := d.at(c.Site)
	switch {
	case t == nil:
	case t.Work.Failed != nil:
		d.tell(t.move(t.firstCommand()))
	case c.LandedAs != "":
		d.landed(t, c.LandedAs)
	case c.Rewritten:
		d.rewritten(t)
	case c.Conflict != "" && t.Crew.CannotCommit && t.Talk.Rounds < t.Terms.Rounds && !slices.Contains(t.Work.Mended, merging):
		d.tell(t.move(merging))
	case c.Conflict != "":
		remedy := fmt.Sprintf("Merge %s, which is at %s, into your branch, and resolve the conflicts. %s", t.baseName(), c.Onto, t.toCommit())
		d.fault(t, fault{bus.TaskConflict, "the work conflicts with " + t.baseName(), c.Conflict, remedy})
	case t.Terms.Check == "":
		d.tell(events.TaskStaged{OfTask: t.of(), Onto: c.Onto, Commit: c.Commit}, t.move(landing))
	default:
		d.tell(events.TaskStaged{OfTask: t.of(), Onto: c.Onto, Commit: c.Commit}, t.move(t.firstCommand()))
	}
	return nil
}

func (t *task) firstCommand() events.TaskPhase {
	if t.Terms.Setup != "" {
		return readying
	}
	return checking
}

func (c Verified) decide(d *decision) error {
	switch t := d.at(c.Site); {
	case t == nil:
	case c.Changed != "":
		d.fault(t, fault{
			bus.TaskCheckFailed, "the setup or the check has changed tracked files, so it has not passed on the tree as it is committed", c.Changed,
			"Run them yourself, so that they have nothing left to change. " + t.toCommit(),
		})
	case t.Work.HasTurn:
		d.tell(t.move(landing))
	default:
		d.tell(t.move(releasing))
	}
	return nil
}

// checkFailed has the base alone tried before the fault goes back, unless that has been done for this commit.
func (d *decision) checkFailed(t *task, e events.TaskCheckFailed) {
	if base := t.Work.Base; base.Commit == t.Work.baseAlone() {
		d.checkFault(t, e, base.Broken)
	} else {
		d.tell(e, t.move(staging))
	}
}

func (d *decision) checkFault(t *task, e events.TaskCheckFailed, baseIsBroken bool) {
	x := fault{e.Reason, e.Detail, e.Output, "Find the cause and mend it. "}
	if t.Work.Onto != "" && t.Work.Onto != t.Work.Tip {
		x.remedy = fmt.Sprintf("It ran on your work merged with %s, which is now at %s. Merge that into your branch if you need to. %s", t.baseName(), t.Work.Onto, x.remedy)
	}
	if x.remedy += t.toCommit(); baseIsBroken {
		x.what += fmt.Sprintf(", and fails on the base alone too, so the base was broken at %s", short(t.Work.baseAlone()))
	}
	d.fault(t, x)
}

// fault sends a fault back to the worker, or fails the task if its rounds are spent.
func (d *decision) fault(t *task, x fault) {
	entry := t.note("%s", x.what)
	if x.reason != bus.TaskCheckFailed && x.reason != bus.TaskSetupFailed || t.Phase == verifying {
		entry.Output = x.evidence // A command's output has an entry of its own.
	}
	if t.Talk.Rounds < t.Terms.Rounds {
		entry.Text += fmt.Sprintf("; that goes back to the worker, round %d of %d", t.Talk.Rounds+1, t.Terms.Rounds)
		d.tell(entry, events.TaskFaulted{OfTask: t.of(), Text: x.letter(t)}, t.move(working))
		return
	}
	if d.tell(entry); x.evidence != "" {
		x.what += ": " + lastWords(x.evidence)
	}
	d.failTask(t, x.reason, x.what)
}
