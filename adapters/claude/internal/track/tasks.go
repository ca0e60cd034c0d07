package track

import (
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
)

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
