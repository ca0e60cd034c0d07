package claude

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
)

// taskTransfer is the background work that a process had started when it moved to another session, as by /clear. Only
// the first session's transcript shows the work, but its end will wake the second session.
type taskTransfer struct {
	process proc.ID
	tasks   []string
}

// transferTasks passes the session's silent tasks to the session that its process hosts now.
func (o *observation) transferTasks(h host) {
	tasks := o.tracker.SilentTasks()
	if len(tasks) == 0 {
		return
	}
	o.taskTransfers.Set(h.Session, taskTransfer{h.process(), tasks})
	o.Touch(h.Session)
}

// adoptTasks adds the tasks that were passed to the session, except for those whose end its transcript already shows.
func (o *observation) adoptTasks(h *host) {
	var open []string
	o.taskTransfers.Compute(o.ID, func(left *taskTransfer) (keep bool) {
		if keep = left.process == h.process() && !slices.Equal(left.tasks, o.cursor.Adopted); keep {
			o.cursor.Adopted, open = left.tasks, slices.Clone(left.tasks)
		}
		return keep
	})
	if len(open) == 0 {
		return
	}
	eachRecord(o.file.path, func(r *record.Record, _ int64) bool {
		open = slices.DeleteFunc(open, func(id string) bool { return track.ReportsOn(r, id) })
		return len(open) > 0
	})
	for _, id := range open {
		o.tracker.AdoptTask(id)
	}
}
