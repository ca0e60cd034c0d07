package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A task that was sent to another machine stays in its sender's log, in the phase away. The owner
// decides what becomes of it, and reports each change. It closes and settles here when it has there.

// sentTask is what a sender knows of a task's owner.
type sentTask struct {
	Owner bus.Machine `msgpack:"owner"`
	Key   string      `msgpack:"key"`
	// Confirmed is the last revision of the order that the owner has. Report is the zero value until the owner has the task.
	Confirmed uint64              `msgpack:"confirmed,omitempty"`
	Report    events.TaskReported `msgpack:"report,omitempty"`
}

// withdrawal is an order that tells a task's former owner to cancel it.
type withdrawal struct {
	Task  events.TaskID     `msgpack:"task"`
	From  bus.Machine       `msgpack:"from"`
	Key   string            `msgpack:"key"`
	To    bus.Machine       `msgpack:"to"`
	Count events.OrderCount `msgpack:"count"`
}

func (st *State) ownerOf(t *task) bus.Machine {
	if t.Away != nil {
		return t.Away.Owner
	}
	return st.machine
}

// lacksOwner reports whether a task was sent to a machine that has refused it, or that may no longer have it.
func (t *task) lacksOwner() bool {
	return t.Away != nil && (t.End.Reason == bus.TaskLost || t.End.Reason == bus.TaskRefused && t.Away.Report.Revision == 0)
}

// retryCommand returns the command that goes on with a final task, which is called handle. A lost one needs a new owner.
func (t *task) retryCommand(handle string) string {
	if t.End.Reason == bus.TaskLost {
		handle += " --on MACHINE"
	}
	return "ccbus task retry " + handle
}

func (t *task) orderIsOnItsWay() bool { return t.Away != nil && t.Away.Confirmed < t.Orders.Revision }

// taskPlaced has a task begin again, with nothing but its definition.
func (f *fold) taskPlaced(t *task, e events.TaskPlaced) {
	t.Orders.Start, t.Orders.Revision = t.Orders.Start+1, t.Orders.Revision+1
	f.Withdrawals = slices.DeleteFunc(f.Withdrawals, func(w withdrawal) bool { return w.Task == t.ID && w.From == e.To })
	if was := t.Away; was != nil && was.Owner != e.To {
		f.Withdrawals = append(f.Withdrawals, withdrawal{t.ID, was.Owner, was.Key, cmp.Or(e.To, e.Here), t.Orders})
		f.orderedTo = append(f.orderedTo, was.Owner)
	}
	t.Away, t.Paused, t.Work, t.Talk, t.Crew = nil, false, taskWork{}, talk{Sent: t.Talk.Sent, Briefings: t.Talk.Briefings}, crew{Sessions: t.Crew.Sessions}
	t.End, t.KeptOn, t.Revision = events.TaskEnding{}, e.Here, max(t.Revision, firstRevision(t.Orders))
	f.taskRetried(t, events.TaskRetried{})
	if f.taskMoved(t, queued, ""); e.To != "" {
		t.Away, t.Phase, f.orderedTo = &sentTask{Owner: e.To, Key: e.Key}, away, append(f.orderedTo, e.To)
	}
	f.orderAgainAfter(t, func(*task) bool { return true })
}

// orderAgainAfter tells the owners of some of the tasks that wait for t what has become of it. They need that when it
// has moved. When it is done they can do without, unless the hub has lost its view.
func (f *fold) orderAgainAfter(t *task, chosen func(*task) bool) {
	for _, other := range f.Tasks {
		if other.Away != nil && other.End.State != bus.TaskDone && slices.Contains(other.Terms.After, t.ID) && chosen(other) {
			other.Orders.Revision, f.orderedTo = other.Orders.Revision+1, append(f.orderedTo, other.Away.Owner)
		}
	}
}

func (f *fold) orderConfirmed(e events.TaskOrderConfirmed) {
	f.Withdrawals = shrunk(f.Withdrawals, func(w withdrawal) bool { return w.Task == e.Task && w.From == e.By && w.Count.Revision <= e.Revision })
	if t := f.tasksByID[e.Task]; t != nil && t.Away != nil && t.Away.Owner == e.By {
		t.Away.Confirmed = max(t.Away.Confirmed, e.Revision)
	}
}

func (f *fold) taskReported(t *task, e events.TaskReported) {
	if t.Away == nil {
		return
	}
	was := t.Away.Report
	t.Away.Report, t.Paused, t.Talk.Reply, t.Work.LandedAs, f.queueChanged = e, e.Paused, e.Reply, e.LandedAs, true
	end := events.TaskEnding{OfTask: t.of(), State: e.State, Reason: e.Reason, Detail: e.Detail}
	switch {
	case t.Phase == removing:
	case !e.State.Final() && t.Phase != away:
		t.End, t.SettledAt = events.TaskEnding{}, 0
		f.taskMoved(t, away, "")
	case e.State.Final() && (t.End.State != e.State || t.End.Reason != e.Reason || was.SettledAt != e.SettledAt):
		t.End = end
		f.taskMoved(t, closing, "")
	case e.State.Final():
		t.End = end
	}
}

// awayStatus is the owner's word, but that the sender knows sooner whether its own tasks block this one.
func (f *fold) awayStatus(t *task) taskStatus {
	r := &t.Away.Report
	status := taskStatus{State: cmp.Or(r.State, bus.TaskPending), Detail: r.Detail, Blocked: r.Blocked && len(t.Outside) > 0}
	switch others, _ := f.waitsForOthers(t); {
	case r.NeedsPerson:
		status.Need, status.Detail = needElsewhere, fmt.Sprintf("on %s: %s", t.Away.Owner, r.Detail)
	case others.Blocked && status.State == bus.TaskPending:
		return others
	case r.Revision == 0:
		status.Detail = fmt.Sprintf("machine %s has not taken it yet", t.Away.Owner)
	}
	return status
}

// withReport fills in the fields of a view that only the owner knows.
func (s *sentTask) withReport(v bus.Task) bus.Task {
	r := &s.Report
	v.Machine, v.Repo, v.Worktree, v.Agent, v.SessionID = s.Owner, r.Repo, bus.Text(r.Worktree), bus.Text(r.Agent), r.Session
	v.Attempts, v.Rounds, v.Head, v.Tokens, v.History = r.Attempts, r.Rounds, r.Head, tokensView(r.Tokens), v.History[:0]
	for _, step := range r.History {
		v.History = append(v.History, bus.TaskChange{At: TimeOf(step.At), State: bus.TaskState(step.State), Reason: bus.TaskReason(step.Reason)})
	}
	if v.State == r.State && r.SettledAt != 0 {
		v.SettledAt = TimeOf(r.SettledAt)
	}
	return v
}

// OutgoingOrder is an order that its recipient has not confirmed. Key is that machine's.
type OutgoingOrder struct {
	TaskOrder
	Key string
}

// TaskOutbox is what a sender has to settle with one machine.
type TaskOutbox struct {
	Orders []OutgoingOrder
	// Known has the last revision that was reported of each task that may still change there.
	Known map[events.TaskID]uint64
	// Keys are those that the machine had when it was sent the tasks that are not final, or told to withdraw one.
	Keys []string
}

// TaskOutboxes has an entry for each machine that has an order coming, or a task from here that is not done.
func (st *State) TaskOutboxes() map[bus.Machine]*TaskOutbox {
	all := map[bus.Machine]*TaskOutbox{}
	of := func(m bus.Machine) *TaskOutbox {
		all[m] = cmp.Or(all[m], &TaskOutbox{Known: map[events.TaskID]uint64{}})
		return all[m]
	}
	for _, w := range st.Withdrawals {
		box := of(w.From)
		box.Orders, box.Keys = append(box.Orders, OutgoingOrder{TaskOrder{Task: w.Task, Count: w.Count, MovedTo: w.To}, w.Key}), unique(append(box.Keys, w.Key))
	}
	for _, t := range st.Tasks {
		if t.Away == nil || t.End.State == bus.TaskDone {
			continue
		}
		box := of(t.Away.Owner)
		if t.Phase == away {
			box.Keys = unique(append(box.Keys, t.Away.Key))
		}
		switch {
		case t.lacksOwner():
			box.Known[t.ID] = 0
		case t.orderIsOnItsWay():
			box.Orders = append(box.Orders, OutgoingOrder{st.orderFor(t), t.Away.Key})
		default:
			box.Known[t.ID] = t.Away.Report.Revision
		}
	}
	return all
}

// orderFor leaves out what is this machine's alone: its folders, its name for the remote and its PATH.
func (st *State) orderFor(t *task) TaskOrder {
	by := st.PublicSender(t.By)
	o := TaskOrder{Task: t.ID, Count: t.Orders, IsUpdate: t.Away.Report.Revision > 0, Name: t.Name, Prompt: t.Prompt, Terms: t.Terms, By: events.Party{Name: by.Name, Session: by.Session}}
	o.Terms.Repo, o.Terms.Push, o.Terms.After, o.Terms.On = "", "", nil, nil
	for _, id := range t.Terms.After {
		p, logged := st.prerequisite(t, id)
		if logged && isUnmet(p) {
			p.State, p.Blocked = bus.TaskPending, false // The owner reads the rest from the hub.
		}
		if p.Task != "" {
			o.After = append(o.After, p)
		}
	}
	return o
}

// TaskOrderIsOnItsWay reports whether a task's owner lacks its latest order, and is still expected to take it.
func (st *State) TaskOrderIsOnItsWay(id events.TaskID) bool {
	t := st.tasksByID[id]
	return t != nil && t.orderIsOnItsWay() && !t.lacksOwner()
}

// TasksReported logs what a machine says of the tasks that it was sent from here.
type TasksReported struct {
	Owner   bus.Machine
	Reports []TaskReport
}

func (c TasksReported) decide(d *decision) error {
	for _, r := range c.Reports {
		t := d.tasksByID[r.ID]
		owns := t != nil && t.Away != nil && t.Away.Owner == c.Owner
		if owns && r.Order.Revision > t.Away.Confirmed || slices.ContainsFunc(d.Withdrawals, func(w withdrawal) bool { return w.Task == r.ID && w.From == c.Owner }) {
			d.tell(events.TaskOrderConfirmed{Task: r.ID, By: c.Owner, Revision: r.Order.Revision})
		}
		switch {
		case !owns || t.End.State == bus.TaskDone && r.View == nil:
		case r.View != nil:
			d.takeView(t, *r.View)
		case t.Phase != away:
		case r.Refusal != "" && r.Order.Start == t.Orders.Start:
			d.failTask(t, bus.TaskRefused, r.Refusal)
		case r.Refusal == "" && (r.Order.Start == t.Orders.Start || !t.orderIsOnItsWay()):
			d.lose(t, taskForgotten)
		}
	}
	return nil
}

// takeView logs an owner's view if it is news. One from before the task was last placed is not.
func (d *decision) takeView(t *task, v bus.Task) {
	e := events.TaskReported{
		OfTask: t.of(), Revision: v.Revision, Repo: v.Repo, Worktree: string(v.Worktree), State: v.State, Reason: v.Reason, Detail: string(v.Detail),
		NeedsPerson: v.NeedsPerson, Paused: v.IsPaused, Blocked: v.IsBlocked, Agent: events.AgentName(v.Agent), Session: v.SessionID, Attempts: v.Attempts, Rounds: v.Rounds,
		Head: v.Head, LandedAs: v.LandedAs, Reply: events.CutReply(string(v.Reply)), Tokens: loggedTokens(v.Tokens), SettledAt: events.At(v.SettledAt.Time),
	}
	for _, change := range lastOf(v.History, maxEntries) {
		e.History = append(e.History, events.Step{At: events.At(change.At.Time), State: string(change.State), Reason: events.Reason(change.Reason)})
	}
	known, wasDone, isDone := t.Away.Report.Revision, t.End.State == bus.TaskDone, v.State == bus.TaskDone
	// An owner that was restored from a backup counts its revisions again.
	isNews := v.Revision > max(known, firstRevision(t.Orders)) || isDone && !wasDone || t.lacksOwner() && v.Revision == known
	// A revoked owner that has joined again has another key, so its task would only be lost anew while it is not final.
	isNews = isNews && (v.State.Final() || !t.lacksOwner() || !d.HasRevoked(t.Away.Key))
	if isNews && (isDone || !wasDone) && len(e.History) > 0 && slices.Contains(taskStates, v.State) && isCommit(v.LandedAs) {
		d.tell(e)
	}
}

// lose ends the wait for a task whose outcome nobody will report.
func (d *decision) lose(t *task, cause LossCause) {
	d.failTask(t, bus.TaskLost, fmt.Sprintf("%s, so whether it has landed is not known; `ccbus task retry %s --on MACHINE` starts it again, and it still lands only once",
		fmt.Sprintf(string(cause), t.Away.Owner), t.Name))
}

// LossCause says why an owner will never report its tasks. It is a format for that machine's name.
type LossCause string

// The causes for which a task is lost.
const (
	taskForgotten  LossCause = "machine %s took it, and no longer has a record of it"
	TaskOwnerLeft  LossCause = "machine %s has it, and is no longer a member of the hub"
	TaskSenderLeft LossCause = "machine %s has it, and this machine is no longer a member of the hub"
)

// LoseTasks gives up the tasks and the withdrawals that were sent to the machine with a key. With no key, it gives up all.
type LoseTasks struct {
	Key   string
	Cause LossCause
}

func (c LoseTasks) decide(d *decision) error {
	for _, t := range d.Tasks {
		if t.Phase == away && (c.Key == "" || c.Key == t.Away.Key) {
			d.lose(t, c.Cause)
		}
	}
	for _, w := range d.Withdrawals {
		if c.Key == "" || c.Key == w.Key {
			d.tell(events.TaskOrderConfirmed{Task: w.Task, By: w.From, Revision: w.Count.Revision})
		}
	}
	return nil
}
