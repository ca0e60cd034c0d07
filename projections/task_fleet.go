package projections

import (
	"cmp"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// ErrLinkEnded ends a wait on the hub when the daemon stops, or the machine leaves or joins anew.
var ErrLinkEnded = bus.Errorf(bus.CodeUnavailable, "this machine's link to the hub has ended")

// OffTheHub says that the hub cannot be asked.
func OffTheHub(problem bus.Text) error {
	return bus.Errorf(bus.CodeUnavailable, "this machine is not on the hub: %s", problem)
}

// OwnerRevoked says that nothing more will be learned of a machine's tasks.
type OwnerRevoked bus.Machine

func (owner OwnerRevoked) Error() string { return owner.Unwrap().Error() }

func (owner OwnerRevoked) Unwrap() error {
	return bus.Errorf(bus.CodeUnavailable, "machine %s has been revoked, so what became of its tasks cannot be learned", string(owner))
}

// CheckTaskAddress refuses an owner or an id that cannot be part of a subject.
func CheckTaskAddress(owner bus.Machine, id bus.TaskID) error {
	if !events.SubjectSafe(owner) || !events.SubjectSafe(id) {
		return badRequest("there can be no task %.80q on a machine %.80q", id, owner)
	}
	return nil
}

// TaskTombstone returns the last view that is published of a task that its owner no longer has. It keeps the state that was
// last published, which need not be final. movedTo is the task's new owner, or empty.
func TaskTombstone(last bus.Task, movedTo bus.Machine) bus.Task {
	last.MovedTo, last.Revision = cmp.Or(bus.Text(movedTo), last.MovedTo), last.Revision+1
	return last
}

// IsLaterView reports whether an owner's view or tombstone is news to one that knows a revision of the task. A tombstone
// from an earlier start is not: the task has been sent to that owner again, or has long gone on from where it points.
func IsLaterView(v bus.Task, isTombstone bool, known uint64) bool {
	return v.Revision > known || isTombstone && v.Revision/revisionsPerStart == known/revisionsPerStart
}

// TaskViews returns every task of the log.
func (st *State) TaskViews() []bus.Task { return st.ListTasks(bus.TasksRequest{All: true}, 0) }
