package projections

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// TaskRelay decides what this machine's subscribers are told of other machines' tasks. Such a view also changes when its owner comes
// and goes, so its revision is counted here. That is a time, so that it rises across restarts too. The zero value follows nothing.
type TaskRelay struct {
	revision uint64
	reach    Reach
	// told has the last view on each subject, and is nil unless the hub's tasks are followed.
	told map[taskAt]toldTask
}

type taskAt struct {
	owner bus.Machine
	id    bus.TaskID
}

// toldTask is a view that was published, with the revision that it came with, if that is known.
type toldTask struct {
	bus.Task
	source uint64
	// onHub means that the view is the hub's, and not the log's.
	onHub bool
}

// Follows reports whether the hub's tasks are followed.
func (r *TaskRelay) Follows() bool { return r.told != nil }

// Begin starts to follow. last has the last view that was published of each task.
func (r *TaskRelay) Begin(last []bus.Task) {
	r.told = map[taskAt]toldTask{}
	for _, t := range last {
		if t.IsRemote {
			r.told[taskAt{t.Machine, t.TaskID}] = toldTask{Task: t}
		}
	}
}

// Pass returns changes of the log's tasks as they are published on the machine self.
func (r *TaskRelay) Pass(changed []bus.Task, self bus.Machine, now events.Time) []bus.Task {
	list := slices.Clone(changed)
	for i, t := range list {
		if t.Machine == self {
			continue
		}
		// A task may have been sent to a machine that has joined since the last Update.
		if _, isKnown := r.reach.Members[t.Machine]; isKnown {
			t = r.reach.Task(t)
		}
		list[i] = r.tell(t, now)
	}
	return list
}

func (r *TaskRelay) tell(t bus.Task, now events.Time) bus.Task {
	source := t.Revision
	r.revision = max(r.revision+1, uint64(now.Std().UnixMicro()))
	if t.Revision, t.IsRemote = r.revision, true; r.Follows() {
		r.told[taskAt{t.Machine, t.TaskID}] = toldTask{Task: t, source: source}
	}
	return t
}

// Update returns the views to publish, now that the hub shows f. removed are tombstones that have come since the last call.
func (r *TaskRelay) Update(st *State, f Fleet, removed []bus.Task, now events.Time) (changed []bus.Task) {
	r.reach = f.Reach
	present := map[taskAt]bool{}
	offer := func(t bus.Task) {
		at := taskAt{t.Machine, t.TaskID}
		if t.Machine == st.machine || present[at] {
			return
		}
		t, present[at] = f.Reach.Task(t), true
		if last, known := r.told[at]; !known || !last.has(t) {
			changed = append(changed, r.tell(t, now))
		}
		r.told[at] = toldTask{r.told[at].Task, t.Revision, st.tasksByID[t.TaskID] == nil}
	}
	for _, t := range st.Tasks {
		offer(t.view)
	}
	for _, t := range f.Tasks {
		if f.Reach.Members[t.Machine].State != bus.MachineLeft {
			offer(t)
		}
	}
	for _, t := range removed {
		if last, known := r.told[taskAt{t.Machine, t.TaskID}]; known && !last.State.Final() {
			offer(RemovedTask(t))
		}
	}
	why := "the hub no longer shows it"
	if f.Unread != nil {
		why = "the hub's tasks cannot be read"
	}
	for at, last := range r.told {
		switch {
		case present[at]:
		case !last.State.Final() && last.State != bus.TaskUnknown:
			changed = append(changed, r.tell(outOfSight(last.Task, why), now))
		case f.Unread == nil:
			delete(r.told, at)
		}
	}
	return changed
}

// has reports whether a view says nothing new.
func (last toldTask) has(t bus.Task) bool {
	if last.source == t.Revision && last.State == t.State && last.Detail == t.Detail {
		return true
	}
	t.Revision = last.Revision
	was, _ := json.Marshal(last.Task) // A view always encodes.
	is, _ := json.Marshal(t)
	return bytes.Equal(was, is)
}

// End stops following, and returns the views that leave nothing published which could go out of date. The log's tasks are kept up without the hub's views.
func (r *TaskRelay) End(st *State, now events.Time) (changed []bus.Task) {
	told := r.told
	r.told, r.reach = nil, Reach{}
	for at, last := range told {
		if logged, _ := st.Task(at.id); logged.Machine != at.owner && !last.State.Final() && last.State != bus.TaskUnknown {
			changed = append(changed, r.tell(outOfSight(last.Task, "other machines' tasks are not followed from here now"), now))
		}
	}
	return changed
}

// FromHub returns the last views of the tasks that only the hub knows, which a rewrite of the store takes from the stream.
func (r *TaskRelay) FromHub() (views []bus.Task) {
	for _, last := range r.told {
		if last.onHub {
			views = append(views, last.Task)
		}
	}
	return views
}

// outOfSight has no text of the task, since that may have been forgotten meanwhile.
func outOfSight(t bus.Task, why string) bus.Task {
	t = PublicTask(t)
	t.State, t.Detail, t.NeedsPerson, t.IsBlocked = bus.TaskUnknown, bus.Text(fmt.Sprintf("%s; the task was %s when it was last seen", why, t.State)), false, false
	return t
}
