package projections

import (
	"strings"

	"github.com/ccbus/ccbus/bus"
)

// TaskNamedBy returns the task that a query means if no session has it as a name. machine is the one that it may end in.
func TaskNamedBy(query string, machine bus.Machine) (name string, found bool) {
	return strings.CutPrefix(strings.TrimSuffix(query, "@"+string(machine)), "task:")
}

// ErrTaskOfAnother refuses another machine that asks for a task's session.
var ErrTaskOfAnother = badRequest("a task has that address only on its owner, and on the machine that added it; name its worker's session by the id")

// WorkerOf returns the session of a task's present worker, which need not have a process. Of another machine's, it knows only the address.
func (st *State) WorkerOf(t bus.Task) (bus.Session, error) {
	view, known := st.Session(t.SessionID)
	if t.Machine != st.machine {
		view, known = bus.Session{Machine: t.Machine, SessionID: t.SessionID}, t.SessionID != ""
	}
	switch {
	case t.State == bus.TaskDone:
		return view, badRequest("the task %s is done, and has no worker any more; `ccbus task show %[1]s` gives its last session", t.Name)
	case t.State.Final():
		return view, badRequest("the task %s has ended as %s, and has no worker until `ccbus task retry %[1]s`; `ccbus task show %[1]s` gives its last session", t.Name, t.State)
	case !known:
		return view, bus.Errorf(bus.CodeUnknownSession, "the task %s is %s, and has no worker yet; `ccbus wait task:%[1]s --until alive` waits for one", t.Name, t.State)
	}
	return view, nil
}
