package projections

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Reach says which machines can be heard. The zero Reach has every machine in reach.
type Reach struct {
	// Self is this machine. OnHub means that it is a member of a hub.
	Self  bus.Machine
	OnHub bool
	// Members has the other members that were asked about, those that are online too.
	Members map[bus.Machine]bus.Absence
	// unread are the members that are online, and whose sessions this machine has no current copy of.
	unread []bus.Absence
}

// Reach returns how some members stand. One that is live is online, since its tasks are read from the hub and need no copy of its sessions.
func (h *HubLink) Reach(members []MemberFacts) Reach {
	r := Reach{Self: h.Machine, OnHub: true, Members: map[bus.Machine]bus.Absence{}}
	for _, m := range members {
		state, detail := h.memberState(&m)
		a := bus.Absence{Machine: m.Name, State: state, Detail: bus.Text(detail), LastHeardAt: TimeOf(events.At(m.Heard))}
		if m.Live && h.Link == bus.LinkUp && !m.InReach {
			r.unread = append(r.unread, a)
			a.State, a.Detail = bus.MachineOnline, ""
		}
		r.Members[m.Name] = a
	}
	return r
}

// SameAs reports whether each member has the same state in both.
func (r Reach) SameAs(other Reach) bool {
	return r.Self == other.Self && maps.EqualFunc(r.Members, other.Members, func(a, b bus.Absence) bool { return a.State == b.State })
}

// Absent lists by name the members whose sessions are not known, but for those that have left.
func (r Reach) Absent() []bus.Absence {
	list := slices.DeleteFunc(slices.AppendSeq([]bus.Absence{}, maps.Values(r.Members)), func(a bus.Absence) bool {
		return a.State == bus.MachineOnline || a.State == bus.MachineLeft
	})
	list = append(list, r.unread...)
	slices.SortFunc(list, func(a, b bus.Absence) int { return cmp.Compare(a.Machine, b.Machine) })
	return list
}

// Task returns a task as it is shown here. It is unknown if it is not final and its owner is out of
// reach. A task that has been sent and has not reached its owner has no history, and stays pending.
func (r Reach) Task(t bus.Task) bus.Task {
	t.IsRemote = r.Self != "" && t.Machine != r.Self
	owner, isMember := r.Members[t.Machine]
	switch {
	case !t.IsRemote || owner.State == bus.MachineOnline, t.State.Final() || t.State == bus.TaskUnknown, t.State == bus.TaskPending && len(t.History) == 0:
		return t
	case !r.OnHub:
		owner.Detail = "this machine is no member of a hub"
	case !isMember:
		owner.Detail = "it is no member of the hub"
	}
	detail := fmt.Sprintf("machine %s is out of reach (%s); the task was %s", t.Machine, owner.Detail, t.State)
	if t.NeedsPerson {
		detail += " and needed a person"
	}
	if detail += " when that was last heard"; !owner.LastHeardAt.IsZero() {
		detail += ", at " + owner.LastHeardAt.UTC().Format(time.RFC3339)
	}
	if t.Detail != "" {
		detail += ": " + string(t.Detail)
	}
	t.State, t.Detail, t.NeedsPerson, t.IsBlocked = bus.TaskUnknown, bus.Text(detail), false, false
	return t
}

// Tasks is Task for each of a list. It returns a new list.
func (r Reach) Tasks(list []bus.Task) []bus.Task {
	shown := make([]bus.Task, len(list))
	for i, t := range list {
		shown[i] = r.Task(t)
	}
	return shown
}

// OwnersOf lists the machines other than self that own any of some tasks.
func OwnersOf(tasks []bus.Task, self bus.Machine) []bus.Machine {
	owners := map[bus.Machine]bool{}
	for _, t := range tasks {
		owners[t.Machine] = true
	}
	delete(owners, self)
	return slices.Sorted(maps.Keys(owners))
}
