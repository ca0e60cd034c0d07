package projections

import (
	"reflect"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A task keeps its latest maxEntries entries and steps of history, and the output of its latest maxOutputs entries that have any.
const maxEntries, maxOutputs = 200, 20

// listedFor is how long a task that is done or cancelled is listed without --all.
const listedFor = 24 * time.Hour

type taskEntry struct {
	At events.Time `msgpack:"at"`
	// State is filled in at the end of the entry's frame.
	State  events.TaskState `msgpack:"state"`
	Text   string           `msgpack:"text,omitempty"`
	Output string           `msgpack:"output,omitempty"`
}

type taskChange struct {
	At     events.Time       `msgpack:"at"`
	State  events.TaskState  `msgpack:"state"`
	Reason events.TaskReason `msgpack:"reason,omitempty"`
}

func (t *task) enter(entry taskEntry) {
	t.Entries = lastOf(append(t.Entries, entry), maxEntries)
	var outputs int
	for i, e := range slices.Backward(t.Entries) {
		if e.Output != "" {
			if outputs++; outputs > maxOutputs {
				t.Entries[i].Output = ""
			}
		}
	}
}

// showTask brings a task's status, history and view up to date, and reports whether the view has changed.
func (f *fold) showTask(t *task) bool {
	was := t.Status
	if t.Status = f.statusOf(t); t.Status.State != was.State {
		t.History = lastOf(append(t.History, taskChange{f.now, t.Status.State, t.reason()}), maxEntries)
		if t.Status.State.Final() && t.countsHere() {
			f.ends.tasks = append(f.ends.tasks, t.labels())
		}
	}
	if t.Status.Need != was.Need {
		if t.NeedSince = f.now; t.Status.Need == "" {
			t.MovedAt = f.now
		}
	}
	for i := len(t.Entries) - 1; i >= 0 && t.Entries[i].State == ""; i-- {
		t.Entries[i].State = t.Status.State
	}
	view := f.renderTask(t)
	if reflect.DeepEqual(view, t.view) {
		return false
	}
	t.Revision++
	t.view, t.view.Revision = view, t.Revision
	return true
}

func (t *task) reason() events.TaskReason {
	if t.isOver() {
		return t.End.Reason
	}
	return ""
}

func (st *State) renderTask(t *task) bus.Task {
	view := bus.Task{
		TaskID: t.ID, Name: t.Name, Machine: st.machine, AddedOn: t.addedOn(st), Repo: t.Terms.Repo, RemoteURL: bus.Text(t.Terms.URL),
		Base: t.Terms.Base, Branch: TaskBranch(t.Name), Worktree: bus.Text(t.Worktree),
		State: t.Status.State, Reason: t.reason(), Detail: bus.Text(t.Status.Detail), NeedsPerson: t.Status.Need != "", IsPaused: t.Paused, IsBlocked: t.Status.Blocked,
		After: append([]string{}, t.After...), Agent: bus.Text(t.Crew.Agent.Profile), SessionID: t.Crew.Session, Attempts: t.Crew.Attempts, Rounds: t.Talk.Rounds,
		Head: t.Work.Head, LandedAs: t.Work.LandedAs, Reply: bus.Text(t.Talk.Reply), Tokens: tokensView(st.tokensOf(t)),
		CreatedAt: TimeOf(t.CreatedAt), SettledAt: TimeOf(t.SettledAt), History: make([]bus.TaskChange, len(t.History)), Revision: t.Revision,
	}
	for i, change := range t.History {
		view.History[i] = bus.TaskChange{At: TimeOf(change.At), State: change.State, Reason: change.Reason}
	}
	if t.Away != nil {
		return t.Away.withReport(view)
	} else if t.Status.State == bus.TaskCancelled {
		view.MovedTo = bus.Text(t.MovedTo)
	}
	return view
}

// Task returns a task's view, if the task is known.
func (st *State) Task(id events.TaskID) (bus.Task, bool) {
	if t := st.tasksByID[id]; t != nil {
		return t.view, true
	}
	return bus.Task{}, false
}

// LatestTask returns the present view of a task. One that has been removed since is final, and is taken to have been cancelled if its end was not seen.
func (st *State) LatestTask(last bus.Task) bus.Task {
	if t := st.tasksByID[last.TaskID]; t != nil {
		return t.view
	}
	return RemovedTask(last)
}

// ListTasks returns the tasks of the log, with or without the old ones.
func (st *State) ListTasks(request bus.TasksRequest, now events.Time) []bus.Task {
	list := []bus.Task{}
	for _, t := range st.Tasks {
		if request.All || !t.isOver() || t.End.State == bus.TaskFailed || now.Sub(t.SettledAt) < listedFor || t.End.State == bus.TaskCancelled && st.dependent(t) != nil {
			list = append(list, t.view)
		}
	}
	return list
}

// TaskLog returns a task's definition and entries.
func (st *State) TaskLog(id events.TaskID) (bus.TaskLog, error) {
	t := st.tasksByID[id]
	if t == nil {
		return bus.TaskLog{}, unknownTask(string(id))
	}
	terms := t.Terms
	log := bus.TaskLog{Task: t.view, Spec: bus.TaskSpec{
		Name: t.Name, Prompt: t.Prompt, Repo: terms.Repo, Base: terms.Base, After: t.After, Agents: terms.Agents, On: terms.On,
		Setup: terms.Setup, Check: terms.Check, Then: terms.Then, Merge: terms.Merge, Push: terms.Push,
		Rounds: &terms.Rounds, Patience: new(bus.Duration(terms.Patience.Std())), CheckTimeout: bus.Duration(terms.CheckTimeout.Std()),
		MaxTime: bus.Duration(terms.MaxTime.Std()), MaxTokens: terms.MaxTokens, AllowEmpty: terms.AllowEmpty,
	}}
	for _, e := range t.Entries {
		log.Entries = append(log.Entries, bus.TaskEntry{At: TimeOf(e.At), State: e.State, Text: e.Text, Output: bus.Text(e.Output)})
	}
	return log, nil
}
