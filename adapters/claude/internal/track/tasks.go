package track

import (
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
)

// maxTasks bounds the lists of tasks and sends. With an old client, no task is ever seen to end.
const maxTasks = 32

// task is background work whose end will wake the session.
type task struct {
	ID    string `msgpack:"id,omitempty"`
	Agent bool   `msgpack:"a,omitempty"`
	// Silent: the registry says idle while the task runs.
	Silent bool `msgpack:"s,omitempty"`
}

func (t *Tracker) addTask(k task) { t.Tasks = appendBounded(t.Tasks, maxTasks, k) }

func (t *Tracker) finishTask(id string) {
	t.Tasks = slices.DeleteFunc(t.Tasks, func(k task) bool { return k.ID == id })
}

// namesTask reports whether a wake-up names a task, and so reports it as finished.
func namesTask(wakeUp, id string) bool { return strings.Contains(wakeUp, "<task-id>"+id+"<") }

// Background reports whether work is under way that will wake the session.
func (s *State) Background(status Status) bool {
	return status == Shell || slices.ContainsFunc(s.Tasks, func(k task) bool { return k.Silent || status != Idle })
}

// Delegating reports whether a background subagent is at work.
func (s *State) Delegating() bool {
	return slices.ContainsFunc(s.Tasks, func(k task) bool { return k.Agent })
}

// SilentTasks returns the ids of the background work that the registry does not show.
func (s *State) SilentTasks() (ids []string) {
	for _, k := range s.Tasks {
		if k.Silent {
			ids = append(ids, k.ID)
		}
	}
	return ids
}

// AdoptTask adds a silent task that the process started in another session, and that will wake this session.
func (t *Tracker) AdoptTask(id string) {
	if !slices.Contains(t.SilentTasks(), id) {
		t.addTask(task{ID: id, Silent: true})
	}
}

// ReportsOn reports whether a record holds the wake-up for a task.
func ReportsOn(r *record.Record, id string) bool {
	return !r.Type.Is("assistant") && slices.ContainsFunc(Texts(r), func(text string) bool {
		return strings.HasPrefix(text, taskNotice) && namesTask(text, id)
	})
}
