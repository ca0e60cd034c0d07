package projections

import (
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func unknownTask(name string) error {
	return bus.Errorf(bus.CodeUnknownTask, "there is no task %.80q; `ccbus task ls --all` lists them", name)
}

// FindTask returns the task that an id or a name means. A name is sought in the caller's repository first, which inRepo tells.
func (st *State) FindTask(name string, inRepo func(dir string) bool) (bus.Task, error) {
	if t := st.tasksByID[events.TaskID(name)]; t != nil {
		return t.view, nil
	}
	var found []*task
	for _, t := range st.Tasks {
		if t.Name == name {
			found = append(found, t)
		}
	}
	if len(found) == 0 {
		return bus.Task{}, unknownTask(name)
	} else if len(found) == 1 {
		return found[0].view, nil
	}
	var each []string
	for _, t := range found {
		if inRepo(t.Terms.Repo) {
			return t.view, nil
		}
		each = append(each, string(t.ID)+" in "+t.Terms.Repo)
	}
	return bus.Task{}, badRequest("several repositories have a task %s; run this in one of them, or give the id: %s", name, strings.Join(each, ", "))
}

// CheckSelection refuses a selection that names tasks and asks for all, or does neither.
func CheckSelection(s bus.TaskSelection) error {
	if s.All == (len(s.Tasks) > 0) {
		return badRequest("name the tasks, or ask for all")
	}
	return nil
}

// TaskAction is what a person can ask of a task.
type TaskAction string

// The actions.
const (
	CancelTask TaskAction = "cancel"
	RetryTask  TaskAction = "retry"
	RemoveTask TaskAction = "rm"
	PauseTask  TaskAction = "pause"
	ResumeTask TaskAction = "resume"
)

// SteerTasks carries out an action on some tasks, once for each Key.
type SteerTasks struct {
	Key    events.RequestKey
	By     events.Party
	Action TaskAction
	Tasks  []events.TaskID
	// Path is the caller's PATH. A retry gives it to the task, since a missing program may be why that failed.
	Path string
}

func (c SteerTasks) decide(d *decision) error {
	if d.served(c.Key) != nil {
		return nil
	}
	for _, id := range c.Tasks {
		t := d.tasksByID[id]
		if t == nil {
			return unknownTask(string(id))
		}
		if err := c.steer(d, t); err != nil {
			return err
		}
	}
	d.tell(events.RequestServed{Key: c.Key, Changed: len(d.frames) > 0})
	return nil
}

func (c SteerTasks) steer(d *decision, t *task) error {
	switch paused := c.Action == PauseTask; c.Action {
	case CancelTask:
		switch {
		case t.End.State == bus.TaskDone && t.in(closing, settled, removing):
			return conflict("the task %s is done already", t.Name)
		case t.End.Reason == bus.TaskLost:
			return conflict("the task %s has no owner that could be told; `ccbus task rm %[1]s` forgets it", t.Name)
		case t.Phase != removing && (t.End.State != bus.TaskCancelled || !t.in(closing, settled)):
			d.tell(events.TaskEnding{OfTask: t.of(), State: bus.TaskCancelled, Detail: "it was cancelled by " + c.By.Label()})
		}
	case RetryTask:
		if t.MovedTo != "" {
			return conflict("%s has given the task %s to %s, so it is not started here again", t.By.Machine, t.Name, t.MovedTo)
		} else if t.Away != nil {
			return c.sendAgain(d, t)
		}
		return c.retry(d, t)
	case RemoveTask:
		if other := d.dependent(t); !t.isOver() {
			return conflict("the task %s is %s; `ccbus task cancel %[1]s` stops it", t.Name, t.Status.State)
		} else if other != nil && t.MovedTo == "" {
			return conflict("the task %s comes after %s, and is not done; cancel and remove it first", other.Name, t.Name)
		}
		d.tell(t.move(removing))
	default:
		if t.Paused != paused && !t.isOver() {
			d.tell(events.TaskPaused{OfTask: t.of(), Paused: paused}, t.note("%sd by %s", c.Action, c.By.Label()))
		}
	}
	return nil
}

// retry has a task go on from its work. Work that was acked is checked again before any worker starts, since a person may have mended it.
func (c SteerTasks) retry(d *decision, t *task) error {
	if err := checkPath(c.Path); err != nil {
		return err
	}
	var then []events.Event
	switch waits := t.Status.Need != "" || t.Status.State == bus.TaskPending && d.unmet(t) == nil; {
	case t.Phase == removing || t.Phase == settled && t.End.State == bus.TaskDone:
		return conflict("the task %s is %s, and has nothing to retry", t.Name, t.Status.State)
	case t.Prompt == "" && !t.Work.Delivered:
		return conflict("the prompt of the task %s was erased with `ccbus forget`; to go on from its work, add another task with --base %s", t.Name, TaskBranch(t.Name))
	case t.Phase == settled && d.unfinishedTasks() >= bus.MaxUnfinishedTasks:
		return errTooManyTasks
	case t.Phase == settled && t.Work.Delivered && t.Terms.Then == "":
		then = append(then, t.move(finishing))
	case t.Phase == settled && (t.Work.Delivered || t.Talk.Acked && t.End.Reason != bus.TaskWorkerFailed):
		then = append(then, t.move(preparing))
	case t.in(settled, untrusted):
		then = append(then, t.move(t.firstPhase()))
	case t.Status.Blocked || t.Paused && !waits:
		return conflict("the task %s has nothing to retry: %s", t.Name, t.Status.Detail)
	case !waits || t.in(locating, trusting, closing):
		return conflict("the task %s is %s, and goes on by itself; `ccbus task show %[1]s` says what it waits for", t.Name, t.Status.State)
	case t.lingers():
		return conflict("the task %s cannot be retried: %s", t.Name, t.Status.Detail)
	case t.Phase == following:
		then = append(then, t.move(following))
	case t.Phase == hindered:
		then = append(then, t.move(inLine))
	case t.Phase != queued:
		then = append(then, events.TaskWorkerDismissed{OfTask: t.of()}, events.TaskInstructed{OfTask: t.of()}, t.move(working))
	}
	d.tell(append([]events.Event{events.TaskRetried{OfTask: t.of(), Path: c.Path}, t.note("retried by %s", c.By.Label())}, then...)...)
	if !t.Work.Delivered && !t.in(hindered, following) {
		d.unseal(d.workerSession(t))
	}
	return nil
}

// IsSteered reports whether an action on a task has had its effect: a cancel has ended its processes, and a removal has tidied up.
func (st *State) IsSteered(id events.TaskID) bool {
	t := st.tasksByID[id]
	return t == nil || !t.in(closing, removing)
}

// NotCancelledTask says why a task that was to be cancelled is not, or returns nil.
func NotCancelledTask(v bus.Task) error {
	switch {
	case v.State != bus.TaskCancelled && v.LandedAs != "":
		return conflict("the task %s has landed meanwhile, as %s", v.Name, short(v.LandedAs))
	case v.State == bus.TaskDone:
		return conflict("the task %s is done already", v.Name)
	}
	return nil
}

// AwaitedTasks returns the tasks that a session may wait for. With all, it leaves out those that could never end while the session waits.
func (st *State) AwaitedTasks(list []bus.Task, all bool, waiter events.SessionID) ([]bus.Task, error) {
	own := st.tasksBySession[waiter]
	if own == nil || own.isOver() {
		return list, nil
	}
	circle := map[events.TaskID]bool{own.ID: true}
	for _, t := range st.Tasks {
		circle[t.ID] = circle[t.ID] || slices.ContainsFunc(t.Terms.After, func(id events.TaskID) bool { return circle[id] })
	}
	inCircle := func(v bus.Task) bool { return circle[v.TaskID] }
	if i := slices.IndexFunc(list, inCircle); i >= 0 && !all {
		return nil, bus.Errorf(bus.CodeDeadlock, "the task %s cannot be done before this session, which works on %s, has finished", list[i].Name, own.Name)
	}
	return slices.DeleteFunc(list, inCircle), nil
}
