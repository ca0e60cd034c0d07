package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file puts the tasks of the log together with those that the hub shows.

// Fleet is what the hub shows of the other machines. The zero Fleet is that of a machine on its own.
type Fleet struct {
	Reach Reach
	// Tasks are the public views of the other members' tasks. Unread says why some or all may be missing.
	Tasks  []bus.Task
	Unread error
	// Sessions are the other machines' sessions as they are shown here. Only a report needs them.
	Sessions []bus.Session
}

func (f Fleet) warnings() []string {
	if f.Unread == nil {
		return []string{}
	}
	return []string{fmt.Sprintf("this is partial, since the other machines' tasks cannot be read: %v", f.Unread)}
}

// Beside returns the tasks of the hub that are shown beside the log's, oldest first. It leaves out those that the log has, those of
// a machine that has left, and what a task that has moved leaves behind. A task that two machines have at once is there twice.
func (st *State) Beside(f Fleet) []bus.Task {
	list := slices.DeleteFunc(slices.Clone(f.Tasks), func(t bus.Task) bool { return f.Reach.Members[t.Machine].State == bus.MachineLeft })
	live := liveTasks(list)
	list = slices.DeleteFunc(list, func(t bus.Task) bool {
		logged, isLogged := st.Task(t.TaskID)
		return isLogged && logged.MovedTo == "" || t.MovedTo != "" && (isLogged || live[t.TaskID])
	})
	slices.SortFunc(list, func(a, b bus.Task) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt.Time), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Machine, b.Machine))
	})
	return list
}

// liveTasks returns the ids of the tasks that are not leftovers of a move.
func liveTasks(list []bus.Task) map[bus.TaskID]bool {
	live := map[bus.TaskID]bool{}
	for _, t := range list {
		live[t.TaskID] = live[t.TaskID] || t.MovedTo == ""
	}
	return live
}

// FleetTasks answers a request for the tasks of all machines.
func (st *State) FleetTasks(request bus.TasksRequest, f Fleet, now events.Time) bus.TaskList {
	others := st.Beside(f)
	live := liveTasks(others)
	list := slices.DeleteFunc(st.ListTasks(request, now), func(t bus.Task) bool { return t.MovedTo != "" && live[t.TaskID] })
	logged := len(list)
	for _, t := range others {
		if request.All || !t.State.Final() || t.State == bus.TaskFailed || now.Sub(events.At(t.SettledAt.Time)) < listedFor {
			list = append(list, t)
		}
	}
	if len(list) > logged {
		slices.SortStableFunc(list, func(a, b bus.Task) int { return a.CreatedAt.Compare(b.CreatedAt.Time) })
	}
	if request.Machine != "" {
		list = slices.DeleteFunc(list, func(t bus.Task) bool { return t.Machine != request.Machine })
	}
	return bus.TaskList{Tasks: f.Reach.Tasks(list), Warnings: f.warnings()}
}

// UnknownOwner refuses a list of the tasks of a machine that there is not.
func UnknownOwner(name bus.Machine) error {
	return badRequest("there is no machine %.80q; `ccbus machines` lists them", name)
}

// FindFleetTask returns the task of any machine that an id, a name or NAME@MACHINE means. It is for a query that [State.FindTask] has not
// found, or has found only the leftover of.
func (st *State) FindFleetTask(query string, f Fleet) (bus.Task, error) {
	name, machine, hasMachine := strings.Cut(query, "@")
	found := slices.DeleteFunc(slices.Concat(st.TaskViews(), st.Beside(f)), func(t bus.Task) bool {
		return t.Name != name && string(t.TaskID) != name || hasMachine && string(t.Machine) != machine
	})
	live := liveTasks(found)
	found = slices.DeleteFunc(found, func(t bus.Task) bool { return t.MovedTo != "" && live[t.TaskID] })
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) == 0 && f.Unread != nil:
		return bus.Task{}, bus.Errorf(bus.CodeUnavailable, "this machine has no task %.80q, and the other machines' tasks cannot be read: %v", query, f.Unread)
	case len(found) == 0:
		return bus.Task{}, unknownTask(query)
	}
	var each []string
	for _, t := range found {
		each = append(each, fmt.Sprintf("%s@%s in %s", t.TaskID, t.Machine, cmp.Or(t.Repo, string(t.RemoteURL))))
	}
	return bus.Task{}, badRequest("several tasks are named %.80q; write NAME@MACHINE, or give the id: %s", name, strings.Join(each, ", "))
}

// PublicTaskLog returns what can be told of a task that only the hub knows.
func PublicTaskLog(t bus.Task) bus.TaskLog {
	log := bus.TaskLog{Task: t, Spec: bus.TaskSpec{Name: t.Name, Repo: t.Repo, Base: t.Base, After: t.After}, Entries: []bus.TaskEntry{}}
	for _, change := range t.History {
		log.Entries = append(log.Entries, bus.TaskEntry{At: change.At, State: change.State, Text: string(change.Reason)})
	}
	if len(log.Entries) > 0 {
		log.Entries[0].Text = fmt.Sprintf("its prompt, its commands and its full log are on machine %s", t.Machine)
	}
	return log
}

// RemovedTask returns what a wait makes of a task that has been removed. It is taken to have been cancelled if its end was not seen.
func RemovedTask(last bus.Task) bus.Task {
	if !last.State.Final() {
		last.State, last.Detail, last.NeedsPerson, last.IsBlocked, last.Revision = bus.TaskCancelled, "it has been removed", false, false, last.Revision+1
	}
	return last
}

// MayChange reports whether a task can still come to another state. A retry changes any but one that is done.
func MayChange(t bus.Task) bool { return t.State != bus.TaskDone }
