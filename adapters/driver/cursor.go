package driver

import (
	"bytes"
	"fmt"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// Decode reads a stored cursor into its client's type. Nil gives the zero value.
func Decode[C any](stored events.Cursor) (cursor C, err error) {
	if err := events.Unmarshal(stored, &cursor); err != nil {
		return cursor, fmt.Errorf("decode the session's cursor: %w", err)
	}
	return cursor, nil
}

// Rewind implements [adapters.Rewinder], given a function that resets what was read and reported.
func Rewind[C any](stored events.Cursor, reset func(*C)) events.Cursor {
	cursor, _ := Decode[C](stored) // A cursor that cannot be decoded has nothing to keep.
	reset(&cursor)
	rewound, _ := events.Marshal(&cursor) // Plain structs always encode.
	return rewound
}

// unloggedCursor is a cursor that the daemon has dropped because no event came with it.
// If it were not kept, Observe would read the same records again, and a grace period
// that began without an event would never end. A restart loses it, at only that cost.
type unloggedCursor struct{ logged, latest events.Cursor }

// resume returns the cursor to go on from, given the cursor in the log.
func (d *Driver) resume(id events.SessionID, logged events.Cursor) events.Cursor {
	if kept := d.unlogged.Get(id); kept.latest != nil && bytes.Equal(kept.logged, logged) {
		return kept.latest
	}
	return logged
}

// keepUnlogged keeps the cursor of an observation that the daemon will not log.
func (d *Driver) keepUnlogged(id events.SessionID, logged events.Cursor, seen adapters.Observation) {
	ahead := len(seen.Events) == 0 && logged != nil && seen.Cursor != nil && !bytes.Equal(logged, seen.Cursor)
	d.unlogged.SetIf(ahead && !d.opts.Reread, id, unloggedCursor{logged, seen.Cursor})
}
