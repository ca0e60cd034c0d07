package adapters

import (
	"bytes"
	"sync"

	"github.com/ccbus/ccbus/events"
)

// Unlogged keeps the cursors that the daemon drops because no event came with
// them. Without it, Observe would read the same records again, and a grace period
// that began without an event would never end. A restart loses them, at no cost
// but that. The zero value is ready, and safe for concurrent use.
type Unlogged struct {
	mu    sync.Mutex
	ahead map[events.SessionID]advance
}

type advance struct{ from, to events.Cursor }

// Resume returns the cursor to go on from, given the one in the log.
func (u *Unlogged) Resume(id events.SessionID, stored events.Cursor) events.Cursor {
	u.mu.Lock()
	defer u.mu.Unlock()
	if a, ok := u.ahead[id]; ok && bytes.Equal(a.from, stored) {
		return a.to
	}
	return stored
}

// Note takes what Observe is about to return for the cursor in the log.
func (u *Unlogged) Note(id events.SessionID, stored events.Cursor, seen Observation) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(seen.Events) > 0 || stored == nil || seen.Cursor == nil || bytes.Equal(stored, seen.Cursor) {
		delete(u.ahead, id)
		return
	}
	if u.ahead == nil {
		u.ahead = map[events.SessionID]advance{}
	}
	u.ahead[id] = advance{stored, seen.Cursor}
}
