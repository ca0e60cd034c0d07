package codex

import (
	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const namesFile = "session_index.jsonl"

// names holds the threads' names. Codex appends a line to namesFile whenever it names a thread, and the last line counts.
type names struct {
	stamp    tail.Stamp
	position tail.Position
	of       map[events.SessionID]string
}

// refresh reads the lines that were appended, and calls renamed for each thread whose name they change.
func (n *names) refresh(path string, renamed func(events.SessionID)) {
	now := tail.StampOf(path)
	if now == n.stamp {
		return
	}
	f, err := tail.Open(path, n.position)
	if err != nil {
		return // Names are optional, so the known ones are kept.
	}
	defer f.Close()
	for line := range f.All {
		var entry struct {
			ID   events.SessionID `json:"id"`
			Name string           `json:"thread_name"`
		}
		if json.Unmarshal(line.Bytes, &entry, lenient) == nil && n.of[entry.ID] != entry.Name {
			n.of[entry.ID] = events.Preview(entry.Name)
			renamed(entry.ID)
		}
	}
	n.stamp, n.position = now, f.Position()
}
