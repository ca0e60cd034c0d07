package projections

import (
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// addTask gives a task one line, which stands for its worker, its own messages and its barriers too.
// One that has failed is listed however old it is, since its work waits for a retry.
func (r *report) addTask(t *task) {
	v := r.fleet.Reach.Task(t.view)
	if v.MovedTo != "" && r.movedAway[t.ID] {
		return
	}
	item := bus.ReportItem{
		Kind: bus.ItemTask, TaskID: t.ID, TaskName: bus.Text(t.Name), SessionID: v.SessionID, Machine: v.Machine, State: bus.Text(v.State), Reason: bus.Text(v.Reason),
		At: lastChange(v), Preview: bus.Text(events.Preview(t.Prompt)), Detail: v.Detail, Head: bus.Text(v.Head), Next: r.commandFor(t, t.Status.Need),
	}
	switch {
	case v.NeedsPerson:
		item.At, item.Attention = TimeOf(t.NeedSince), t.Status.Need.attention()
		r.add(&r.page.NeedsPerson, item)
	case v.State == bus.TaskFailed:
		item.Next = t.retryCommand(r.handle(t))
		r.add(&r.page.Failed, item)
	case !v.State.Final():
		if t.Paused {
			item.Next = "ccbus task resume " + r.handle(t)
		}
		r.add(&r.page.Pending, item)
	case v.State == bus.TaskDone && t.SettledAt >= r.since:
		if item.Reply = bus.Text(events.Preview(t.Talk.Reply)); v.LandedAs != "" {
			item.Head, item.Detail = bus.Text(v.LandedAs), bus.Text("it has landed on "+t.baseName())
		}
		r.add(&r.page.Done, item)
	}
}

// isLeftToTask reports whether a session's last turn was a worker's, whose outcome the task tells.
func (s *session) isLeftToTask() bool {
	return s.hasOpenTask() || s.task != nil && s.Last.At <= s.task.SettledAt || s.Last.At <= s.WorkedUntil
}

// WasWorker reports whether ccbus started a session for a task. Its folder may then have been removed on purpose.
func (st *State) WasWorker(id events.SessionID) bool {
	s := st.Sessions[id]
	return s != nil && (s.task != nil || s.WorkedUntil != 0)
}
