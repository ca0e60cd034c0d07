package claude

import (
	"slices"
	"sync"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// taskTransfer is the background work that a process had started when it moved to another session, as by /clear. Only
// the first session's transcript shows the work, but its end will wake the second session.
type taskTransfer struct {
	process proc.ID
	tasks   []string
}

// taskTransfers holds each transfer until the second session's cursor has it. It is safe for concurrent use.
type taskTransfers struct {
	mu sync.Mutex
	to map[events.SessionID]taskTransfer
}

// transferTasks passes the session's silent tasks to the session that its process hosts now.
func (o *observation) transferTasks(h host) {
	tasks := o.tracker.SilentTasks()
	if len(tasks) == 0 {
		return
	}
	b := &o.taskTransfers
	b.mu.Lock()
	if b.to == nil {
		b.to = map[events.SessionID]taskTransfer{}
	}
	b.to[h.Session] = taskTransfer{h.process(), tasks}
	b.mu.Unlock()
	o.Touch(h.Session)
}

// adoptTasks adds the tasks that were passed to the session, except for those whose end its transcript already shows.
func (o *observation) adoptTasks(h *host) {
	c, b := &o.cursor, &o.taskTransfers
	b.mu.Lock()
	left := b.to[o.ID]
	taken := left.process != h.process() || slices.Equal(left.tasks, c.Adopted)
	if taken {
		delete(b.to, o.ID)
	}
	b.mu.Unlock()
	if taken {
		return
	}
	c.Adopted = left.tasks
	open := slices.Clone(left.tasks)
	eachRecord(o.file.path, func(r *record.Record, _ int64) bool {
		open = slices.DeleteFunc(open, func(id string) bool { return track.ReportsOn(r, id) })
		return len(open) > 0
	})
	for _, id := range open {
		o.tracker.AdoptTask(id)
	}
}
