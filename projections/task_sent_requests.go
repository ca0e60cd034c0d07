package projections

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file has what a person can ask of a task that runs on another machine, or is to.

// MoveTask has another machine start a task again. Its owner is told to cancel it.
type MoveTask struct {
	Key       events.RequestKey
	By        events.Party
	Task      events.TaskID
	On        []bus.Machine
	Prospects Prospects
	// OwnerLacksIt means that the owner has just said that it has no such task, so it may be sent the task again.
	OwnerLacksIt bool
}

func (c MoveTask) decide(d *decision) error {
	if d.served(c.Key) != nil {
		return nil
	}
	t, to, err := c.check(d.State)
	if err != nil || to.Name == d.ownerOf(t) && !t.lacksOwner() && !c.OwnerLacksIt {
		return err
	}
	d.tell(d.placedOn(t.ID, to), t.note("%s has it start again on %s", c.By.Label(), to.Name), events.RequestServed{Key: c.Key, Changed: true})
	return nil
}

// HasMoved reports whether c has placed its task anew. If not, the task's owner is the best machine, and is to retry it.
func (st *State) HasMoved(c MoveTask) bool { return st.served(c.Key) != nil }

func (c MoveTask) check(st *State) (t *task, to Candidate, err error) {
	if t = st.tasksByID[c.Task]; t == nil {
		return nil, to, unknownTask(string(c.Task))
	}
	p := st.placer(c.Prospects)
	online := slices.ContainsFunc(p.Candidates, func(c Candidate) bool { return c.Name == st.ownerOf(t) && c.Live })
	apart := firstOf(st.Tasks, func(other *task) bool {
		return (slices.Contains(t.Terms.After, other.ID) || slices.Contains(other.Terms.After, t.ID)) && !sharesBase(t.Terms, other.Terms)
	})
	switch {
	case t.By.Remote:
		err = conflict("the task %s was added on %s, and only that machine can give it to another", t.Name, t.By.Machine)
	case t.End.State == bus.TaskDone || t.Work.LandedAs != "":
		err = conflict("the work of the task %s is delivered, so no other machine starts it again", t.Name)
	case t.Phase != settled && (online || t.Phase != away):
		err = conflict("the task %s is %s on %s; end it there first, with `ccbus task cancel %[1]s`", t.Name, t.Status.State, st.ownerOf(t))
	case t.Prompt == "":
		err = conflict("the prompt of the task %s was erased with `ccbus forget`", t.Name)
	case t.Phase == settled && st.unfinishedTasks() >= bus.MaxUnfinishedTasks:
		err = errTooManyTasks
	case apart != nil:
		err = badRequest("the tasks %s and %s do not have the same --push and base, so they must stay on one machine", t.Name, apart.Name)
	default:
		err = checkCanTravel(t.Terms, t.Prompt)
	}
	if err == nil {
		to, err = p.choose(unique(c.On), t.Terms.Agents, st.ownerOf(t))
	}
	return t, to, err
}

// sendAgain retries a task that its owner has refused.
func (c SteerTasks) sendAgain(d *decision, t *task) error {
	if t.End.Reason != bus.TaskRefused {
		return conflict("the task %s has no owner that could go on with it; `ccbus task retry %[1]s --on MACHINE` starts it again", t.Name)
	}
	d.tell(events.TaskPlaced{OfTask: t.of(), To: t.Away.Owner, Key: t.Away.Key}, t.note("retried by %s", c.By.Label()))
	return nil
}

// NotSteeredHere refuses an action on a task that only the hub knows.
func NotSteeredHere(v bus.Task) error {
	return conflict("the task %s is on %s and was added on %s, and only there can it be changed", v.Name, v.Machine, v.AddedOn)
}

// OwnerHasTask reports whether a task was sent to another machine, which has it or will.
func (st *State) OwnerHasTask(id events.TaskID) bool {
	t := st.tasksByID[id]
	return t != nil && t.Away != nil && !t.lacksOwner()
}

// SplitSteering says which machine decides an action for each of its tasks. former are machines that are no members any more.
// A task is removed on its owner first, and only if it can be removed here too.
func (st *State) SplitSteering(c SteerTasks, former []bus.Machine) (here []events.TaskID, elsewhere map[bus.Machine][]events.TaskID, _ error) {
	if c.Action == RemoveTask {
		if _, err := st.Decide(c, 0); err != nil {
			return nil, nil, err
		}
	}
	elsewhere = map[bus.Machine][]events.TaskID{}
	for _, id := range c.Tasks {
		t := st.tasksByID[id]
		switch {
		case !st.OwnerHasTask(id), t.isOver() && (c.Action == PauseTask || c.Action == ResumeTask || slices.Contains(former, t.Away.Owner)):
			here = append(here, id)
		default:
			elsewhere[t.Away.Owner] = append(elsewhere[t.Away.Owner], id)
		}
	}
	return here, elsewhere, nil
}

// WithOwnersLog returns a sent task's log with its owner's entries, or with one that says why those are missing.
func WithOwnersLog(own, owners bus.TaskLog, failure error, now events.Time) bus.TaskLog {
	if failure != nil {
		text := fmt.Sprintf("the rest of its log is on %s, and cannot be read now: %v", own.Task.Machine, failure)
		own.Entries = append(own.Entries, bus.TaskEntry{At: TimeOf(now), State: own.Task.State, Text: text})
		return own
	}
	// The owner has an entry of its own for the task's addition, and for each end.
	moves := slices.DeleteFunc(own.Entries[min(1, len(own.Entries)):], func(e bus.TaskEntry) bool { return e.State.Final() })
	own.Entries = slices.Concat(moves, owners.Entries)
	return own
}
