package projections

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file is an owner's side of the tasks that other machines send. Once it is added, such a task is like any other.

const (
	// maxOrder is in bytes of JSON, and leaves room in a message of the hub for a task's prerequisites.
	maxOrder = 512 << 10
	// ordersKept is how long past the retention an order is remembered whose task is gone. It is as long as the hub keeps mail.
	ordersKept = 30 * 24 * time.Hour
)

// TaskOrder is all that an owner is told of a task. It may arrive twice, late or out of order.
type TaskOrder struct {
	Task  events.TaskID     `json:"task"`
	Count events.OrderCount `json:"count"`
	// MovedTo withdraws the task. The other fields are then empty.
	MovedTo bus.Machine `json:"movedTo,omitempty"`
	// IsUpdate means that the owner has had this start of the task. If it has lost that, the task does not start again.
	IsUpdate bool `json:"isUpdate,omitempty"`

	Name   string                `json:"name,omitempty"`
	Prompt string                `json:"prompt,omitempty"`
	Terms  events.TaskTerms      `json:"terms,omitzero"`
	After  []events.Prerequisite `json:"after,omitempty"`
	By     events.Party          `json:"by,omitzero"`
}

func orderSize(terms events.TaskTerms, prompt string) int {
	data, _ := json.Marshal(TaskOrder{Terms: terms, Prompt: prompt}) // These types always encode.
	return len(data)
}

// TaskReport is what an owner tells the sender of a task. With neither a View nor a Refusal, it has no record of the task.
type TaskReport struct {
	ID events.TaskID `json:"id"`
	// Order is the latest that the owner has on disk.
	Order   events.OrderCount `json:"order"`
	View    *bus.Task         `json:"view,omitempty"`
	Refusal string            `json:"refusal,omitempty"`
}

// takenOrder is the latest order that this machine has had for a task.
type takenOrder struct {
	events.TaskOrderTaken `msgpack:",inline"`
	At                    events.Time `msgpack:"at"`
}

var taskOrderKind = kind{
	applyToBus: func(f *fold, e events.Event) {
		switch e := e.(type) {
		case events.TaskOrderConfirmed:
			f.orderConfirmed(e)
		case events.TaskOrderTaken:
			f.TakenOrders[e.Task] = takenOrder{e, f.now}
			if t := f.tasksByID[e.Task]; t != nil && t.MovedTo == "" {
				if t.Orders.Start == 0 && e.Count.Start > 1 {
					t.Arrival = e.Count.Start
				}
				t.Orders, t.Revision = e.Count, max(t.Revision, firstRevision(e.Count))
				f.touchTask(t)
			}
		}
	},
	finish: func(f *fold, changes *Changes) { changes.OrderedTo = unique(f.orderedTo) },
	prune: func(st *State, before events.Time) {
		maps.DeleteFunc(st.TakenOrders, func(id events.TaskID, o takenOrder) bool {
			return st.tasksByID[id] == nil && o.At < before.Add(-ordersKept)
		})
	},
}

// TakeOrder logs another machine's order, as a task or as a refusal, unless the log has it already.
type TakeOrder struct {
	From  bus.Machine
	Order TaskOrder
	// Worktrees is as in AddTasks.
	Worktrees string
	Disk      Disk
}

var taskID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// isCommit reports whether what another machine has called a commit is safe to hand to git. It may be empty.
func isCommit(c events.Commit) bool {
	return len(c) <= 64 && !strings.ContainsFunc(string(c), func(r rune) bool { return !strings.ContainsRune("0123456789abcdef", r) })
}

// belongsToAnother reports whether an id is taken by a task or an order that is not a machine's.
func (st *State) belongsToAnother(id events.TaskID, from bus.Machine) bool {
	last, had := st.TakenOrders[id]
	return had && last.From != from || !had && st.tasksByID[id] != nil
}

func (c TakeOrder) decide(d *decision) error {
	o := c.Order
	t, last := d.tasksByID[o.Task], d.TakenOrders[o.Task]
	if t == nil && last.From != c.From && d.CheckGranted(c.From) == nil && d.CheckGranted(last.From) != nil {
		last = takenOrder{} // Ids are public, so a member without the grant could otherwise keep a task from this machine.
	} else if d.belongsToAnother(o.Task, c.From) {
		return nil
	}
	if !taskID.MatchString(string(o.Task)) || o.Count.Revision <= last.Count.Revision {
		return nil
	}
	taken, starts := events.TaskOrderTaken{Task: o.Task, From: c.From, Count: o.Count}, o.Count.Start > last.Count.Start && !o.IsUpdate
	var refusal error
	switch {
	case o.MovedTo != "":
		d.withdraw(t, o.MovedTo)
	case !starts:
		taken.Refusal = last.Refusal
		d.followOrder(t, o)
	case t != nil && t.in(closing, removing):
		return nil // Its sender repeats the order until it is confirmed.
	case t == nil:
		if refusal = cmp.Or(d.CheckGranted(c.From), c.check(d.State)); refusal == nil {
			d.tell(c.added())
		}
	case t.Phase != settled || t.End.State == bus.TaskDone:
		d.followOrder(t, o)
		d.tell(t.note("%s has sent it again", c.From))
	default:
		if refusal = cmp.Or(d.CheckGranted(c.From), SteerTasks{By: c.by()}.retry(d, t)); refusal == nil {
			d.followOrder(t, o)
		}
	}
	if refusal != nil {
		taken.Refusal = strings.TrimPrefix(refusal.Error(), "refused: ")
	}
	d.tell(taken)
	return c.Disk.check(len(o.Prompt))
}

// check holds an order to the limits of a task that is added here. What git says is checked once the repository is found.
func (c TakeOrder) check(st *State) error {
	o, terms := c.Order, c.Order.Terms
	n := newTask{spec: bus.TaskSpec{Name: o.Name, Prompt: o.Prompt, Rounds: &terms.Rounds, MaxTokens: terms.MaxTokens}, ground: Ground{Repo: string(terms.URL), NoRepo: "it names no repository"}}
	isBad := func(p events.Prerequisite) bool {
		return p.Task == o.Task || !taskID.MatchString(string(p.Task)) || !taskName.MatchString(p.TaskName) || events.CheckMachineName(p.Owner) != nil || !isCommit(p.LandedAs)
	}
	switch {
	case st.unfinishedTasks() >= bus.MaxUnfinishedTasks:
		return fmt.Errorf("machine %s has %d unfinished tasks, which is its limit", st.machine, bus.MaxUnfinishedTasks)
	case len(o.After) > bus.MaxUnfinishedTasks || slices.ContainsFunc(o.After, isBad) || terms.CheckTimeout <= 0 || terms.MaxTime <= 0:
		return fmt.Errorf("machine %s cannot read the task's terms", st.machine)
	}
	var add AddTasks
	return cmp.Or(n.checkTexts(), CheckRemote(terms.URL, terms.Base), add.command(&n, "setup", terms.Setup, new("")), add.command(&n, "check", terms.Check, new("")), add.command(&n, "then", terms.Then, new("")))
}

func (c TakeOrder) by() events.Party {
	return events.Party{Name: c.Order.By.Name, Session: c.Order.By.Session, Machine: c.From, Remote: true}
}

func (c TakeOrder) added() events.TaskAdded {
	o, terms := c.Order, c.Order.Terms
	terms.Repo, terms.Push, terms.Merge, terms.After, terms.On = "", "", false, nil, nil
	for _, p := range o.After {
		terms.After = append(terms.After, p.Task)
	}
	return events.TaskAdded{
		OfTask: events.OfTask{Task: o.Task}, TaskName: o.Name, Body: o.Prompt, Digest: events.DigestOf(o.Prompt), Terms: terms, By: c.by(),
		Outside: o.After, Worktree: worktreeFor(c.Worktrees, o.Name, o.Task),
	}
}

// followOrder takes up what an order knows better of a task's prerequisites. t may be nil.
func (d *decision) followOrder(t *task, o TaskOrder) {
	for _, p := range o.After {
		if t == nil || t.outside(p.Task) < 0 || events.CheckMachineName(p.Owner) != nil || !isCommit(p.LandedAs) {
			continue
		}
		if known := t.Outside[t.outside(p.Task)]; isUnmet(known) && (!isUnmet(p) || p.Revision > known.Revision) {
			p.TaskName = known.TaskName
			d.tell(events.TaskPrerequisiteHeard{OfTask: t.of(), Prerequisite: p})
		}
	}
}

// withdraw cancels a task that has gone to another machine. One whose work is delivered stays as it is. t may be nil.
func (d *decision) withdraw(t *task, to bus.Machine) {
	if t == nil || t.End.State == bus.TaskDone || events.CheckMachineName(to) != nil {
		return
	}
	if d.tell(events.TaskWithdrawn{OfTask: t.of(), To: to}); t.Phase != removing && t.Work.LandedAs == "" {
		d.tell(events.TaskEnding{OfTask: t.of(), State: bus.TaskCancelled, Detail: fmt.Sprintf("%s has given it to %s", t.By.Machine, to)})
	}
}

// moved says where to look for a task that has gone to another machine.
func (t *task) moved() events.Prerequisite {
	return events.Prerequisite{Task: t.ID, TaskName: t.Name, Owner: t.MovedTo, State: bus.TaskPending, Revision: t.Revision}
}

// taskWithdrawn has the tasks that come after t look for it on its new owner.
func (f *fold) taskWithdrawn(t *task, to bus.Machine) {
	t.MovedTo, f.queueChanged = to, true
	p := t.moved()
	for _, other := range f.Tasks {
		if i := other.outside(t.ID); slices.Contains(other.Terms.After, t.ID) && (i < 0 || isUnmet(other.Outside[i]) && other.Outside[i].Revision < p.Revision) {
			other.notePrerequisite(p)
			f.touchTask(other)
		}
	}
}

// disownOrders leaves a revoked machine's tasks without a sender, since its name may pass to another machine.
func (d *decision) disownOrders(revoked bus.Machine) {
	for _, id := range slices.Sorted(maps.Keys(d.TakenOrders)) {
		if last := d.TakenOrders[id]; last.From == revoked {
			d.tell(events.TaskOrderTaken{Task: id, Count: last.Count})
		}
	}
}

// ReportTask returns what a machine is told of a task that it says it has sent here.
func (st *State) ReportTask(to bus.Machine, id events.TaskID) TaskReport {
	if st.belongsToAnother(id, to) {
		return TaskReport{ID: id}
	}
	last := st.TakenOrders[id]
	r := TaskReport{ID: id, Order: last.Count, Refusal: last.Refusal}
	if t := st.tasksByID[id]; t != nil && r.Refusal == "" {
		r.View = new(t.view)
	}
	return r
}

// RecountTask has a task's revisions go on above the one that its sender knows. They fall when an owner is restored from a backup.
type RecountTask struct {
	From  bus.Machine
	Task  events.TaskID
	Known uint64
}

func (c RecountTask) decide(d *decision) error {
	if view := d.ReportTask(c.From, c.Task).View; view != nil && view.Revision < c.Known {
		d.tell(events.TaskRecounted{OfTask: events.OfTask{Task: c.Task}, Revision: c.Known})
	}
	return nil
}

// OrderReceived answers a [TakeOrder] that has been decided and applied. An order that has no place in the log gets a refusal that is not logged either.
func (st *State) OrderReceived(c TakeOrder) TaskReport {
	if id := c.Order.Task; !taskID.MatchString(string(id)) {
		return TaskReport{ID: id, Order: c.Order.Count, Refusal: fmt.Sprintf("machine %s cannot read the task's id", st.machine)}
	} else if st.belongsToAnother(id, c.From) {
		return TaskReport{ID: id, Order: c.Order.Count, Refusal: fmt.Sprintf("machine %s has this task from another machine; remove it there, or add it here anew", st.machine)}
	}
	return st.ReportTask(c.From, c.Order.Task)
}

// TaskOfSender returns a task for the machine that sent it, and for no other. Only a retry and a resume start programs, and so need its grant.
func (st *State) TaskOfSender(id string, member bus.Machine, action TaskAction) (bus.Task, error) {
	t := st.tasksByID[events.TaskID(id)]
	if t == nil || st.belongsToAnother(t.ID, member) {
		return bus.Task{}, bus.Errorf(bus.CodeUnknownTask, "machine %s has no such task from %s; `ccbus task retry NAME --on MACHINE` sends one again", st.machine, member)
	} else if action == RetryTask || action == ResumeTask {
		return t.view, st.CheckGranted(member)
	}
	return t.view, nil
}
