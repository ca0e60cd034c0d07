package claude

import (
	"slices"
	"sync"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// taskTransfer is the background work that a process had begun when it turned to another session,
// and that only the first session's transcript shows. It will wake the second.
type taskTransfer struct {
	process proc.ID
	tasks   []string
}

// taskTransfers holds them until the second session's cursor has them. It is safe for concurrent use.
type taskTransfers struct {
	mu sync.Mutex
	to map[events.SessionID]taskTransfer
}

// transferTasks leaves the session's silent work to the one that its process hosts now.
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
	o.Adapter.host.Touch(h.Session)
}

// adoptTasks takes on what was left to the session, except for work whose end its transcript already shows.
func (o *observation) adoptTasks(h *host) {
	c, b := &o.cursor, &o.taskTransfers
	b.mu.Lock()
	left := b.to[o.id]
	taken := left.process != h.process() || slices.Equal(left.tasks, c.Adopted)
	if taken {
		delete(b.to, o.id)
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
