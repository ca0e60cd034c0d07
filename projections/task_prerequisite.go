package projections

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A task may come after tasks of any machine. Its owner reads their views on the hub, so their sender need not be awake.

// revisionsPerStart keeps a task's revisions rising from one owner to the next, though the two never speak.
const revisionsPerStart = 1_000_000

// firstRevision is below each revision that a task has after a start, and above all that it had before.
func firstRevision(c events.OrderCount) uint64 { return (max(c.Start, 1) - 1) * revisionsPerStart }

func (t *task) outside(id events.TaskID) int {
	return slices.IndexFunc(t.Outside, func(p events.Prerequisite) bool { return p.Task == id })
}

// prerequisite returns what is known of a task that t comes after. logged means that this machine's log keeps that up to
// date. A task that has been removed here was done, and gives the zero value.
func (st *State) prerequisite(t *task, id events.TaskID) (p events.Prerequisite, logged bool) {
	before, i := st.tasksByID[id], t.outside(id)
	switch {
	case before != nil && (before.MovedTo == "" || before.Status.State == bus.TaskDone):
		return events.Prerequisite{
			Task: id, TaskName: before.Name, Owner: st.ownerOf(before), State: before.Status.State, Blocked: before.Status.Blocked,
			LandedAs: before.Work.LandedAs, Revision: firstRevision(before.Orders),
		}, true
	case i >= 0:
		return t.Outside[i], false
	}
	return p, true
}

func isUnmet(p events.Prerequisite) bool { return p.Task != "" && p.State != bus.TaskDone }

// unmet returns the tasks that t comes after and that are not done.
func (st *State) unmet(t *task) (list []events.Prerequisite) {
	for _, id := range t.Terms.After {
		if p, _ := st.prerequisite(t, id); isUnmet(p) {
			list = append(list, p)
		}
	}
	return list
}

// needs returns the work that a task's branch must start with.
func (st *State) needs(t *task) (list []Need) {
	for _, id := range t.Terms.After {
		before := st.tasksByID[id]
		p, logged := st.prerequisite(t, id)
		// Between machines, work travels only by the base.
		onBase := !logged || t.By.Remote || before != nil && (before.Away != nil || meantToLand(before.Terms) && before.landingPlace() == t.landingPlace())
		switch {
		case onBase && p.LandedAs != "" && !t.Work.TakesBaseAsItIs:
			list = append(list, Need{Name: p.TaskName, Commit: p.LandedAs, Landed: true})
		case !onBase && before != nil && (before.Work.HasWork || len(before.Terms.After) > 0):
			list = append(list, Need{Name: before.Name, Commit: before.Work.Head})
		}
	}
	return list
}

// waitsForOthers is the status of a task that comes after some that are not done.
func (st *State) waitsForOthers(t *task) (status taskStatus, waits bool) {
	var names []string
	status.State = bus.TaskPending
	for _, p := range st.unmet(t) {
		name := p.TaskName
		if p.Owner != st.machine {
			name += " on " + string(p.Owner)
		}
		switch {
		case p.Removed:
			return taskStatus{State: bus.TaskPending, Blocked: true, Detail: fmt.Sprintf("it waits for %s, which was removed, or its machine revoked, before it was seen to be done", name)}, true
		case p.State.Final():
			return taskStatus{State: bus.TaskPending, Blocked: true, Detail: fmt.Sprintf("it waits for %s, which is %s; `ccbus task retry %s` goes on with that", name, p.State, p.TaskName)}, true
		case p.Blocked:
			status.Blocked, status.Detail = true, "it waits for "+name+", which comes after a task that is failed or cancelled"
		}
		names = append(names, name)
	}
	status.Detail = cmp.Or(status.Detail, "it waits for "+strings.Join(names, ", "))
	return status, len(names) > 0
}

func (t *task) notePrerequisite(p events.Prerequisite) {
	if i := t.outside(p.Task); i >= 0 {
		t.Outside[i] = p
	} else {
		t.Outside = append(t.Outside, p)
	}
}

// awaited returns the first task that t waits for and that only the hub can tell of. The later ones matter only once that is done.
func (st *State) awaited(t *task) (_ events.Prerequisite, found bool) {
	for _, id := range t.Terms.After {
		if p, logged := st.prerequisite(t, id); t.Phase == queued && !logged && isUnmet(p) && !p.Removed && p.Owner != st.machine {
			return p, true
		}
	}
	return events.Prerequisite{}, false
}

// prerequisiteEntity follows the tasks of other machines that a task comes after.
type prerequisiteEntity events.TaskID

func (id prerequisiteEntity) Key() events.EffectKey {
	return events.EffectKey("prerequisites of " + id)
}
func (prerequisiteEntity) Session() events.SessionID { return "" }

func (id prerequisiteEntity) plan(a *agenda) {
	if t := a.tasksByID[events.TaskID(id)]; t != nil {
		if p, found := a.awaited(t); found {
			a.run(AwaitPrerequisite{t.ID, p})
		}
	}
}

// AwaitPrerequisite is the effect that waits until the hub has a newer view of a task than the one that is known. Its result is [PrerequisiteChanged].
type AwaitPrerequisite struct {
	For   events.TaskID
	Known events.Prerequisite
}

// Terms implements [Effect].
func (e AwaitPrerequisite) Terms() events.EffectStarted {
	return terms(prerequisiteEntity(e.For).Key(), events.Repeat, 24*time.Hour, "await %s for %s", e.Known.Task, e.For)
}

func (e AwaitPrerequisite) wanted(st *State) bool {
	t := st.tasksByID[e.For]
	if t == nil {
		return false
	}
	p, _ := st.awaited(t)
	return p == e.Known
}

// PrerequisiteChanged is the result of an [AwaitPrerequisite]. Removed means that View is its owner's last.
type PrerequisiteChanged struct {
	AwaitPrerequisite
	View    bus.Task
	Removed bool
	Failure error
}

func (c PrerequisiteChanged) decide(d *decision) error {
	if !c.wanted(d.State) {
		return nil
	}
	p := c.Known
	if errors.As(c.Failure, new(OwnerRevoked)) {
		c.View, c.Removed = bus.Task{State: p.State}, true
	} else if c.Failure != nil {
		return c.Failure
	}
	p.State, p.Blocked, p.LandedAs, p.Revision, p.Removed = c.View.State, c.View.IsBlocked, c.View.LandedAs, max(p.Revision, c.View.Revision), c.Removed
	if to := bus.Machine(c.View.MovedTo); events.CheckMachineName(to) == nil {
		p.Owner, p.State, p.Removed = to, bus.TaskPending, false
	}
	if !isCommit(p.LandedAs) {
		return fmt.Errorf("machine %s says that %s has landed as %.80q, which is no commit", c.Known.Owner, p.TaskName, p.LandedAs)
	}
	d.tell(events.TaskPrerequisiteHeard{OfTask: events.OfTask{Task: c.For}, Prerequisite: p})
	return nil
}
