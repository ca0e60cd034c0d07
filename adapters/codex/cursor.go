package codex

import (
	"fmt"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// cursor is all that is remembered of a thread between two observations. It is
// stored in the log, so a key is never reused for another meaning.
type cursor struct {
	// Part and Position say how far the rollout has been read. Packed is the size
	// of the compressed file that was read to its end, if it was one.
	Part     string        `msgpack:"f,omitempty"`
	Position tail.Position `msgpack:"o"`
	Packed   int64         `msgpack:"z,omitempty"`
	// Read is the last record that counted. While a file that was replaced is read
	// again, Rereading follows it until it passes Read.
	Read      watermark  `msgpack:"w"`
	Rereading *watermark `msgpack:"rw,omitempty"`
	// Last is the time of the record before the one in hand.
	Last events.Time `msgpack:"a,omitempty"`

	Profile events.Profile `msgpack:"p"`
	// Bracketed: the rollout marks where tasks start and end, which early versions did not.
	Bracketed bool `msgpack:"b,omitempty"`
	// Copying: the records are those that a fork copied from its source.
	Copying bool  `msgpack:"c,omitempty"`
	Task    *task `msgpack:"t,omitempty"`
	// Mail: the last input from outside was bus mail, so replies are kept.
	Mail bool `msgpack:"m,omitempty"`
	// Headless is when the last task ended, if `codex exec` ran it.
	Headless events.Time `msgpack:"x,omitempty"`

	Queue []pending `msgpack:"q,omitempty"`
	// Paused: the last task was interrupted, which stops the stored queue.
	Paused bool `msgpack:"s,omitempty"`
	// Swallowed is why a task took an item off the queue and never recorded it.
	Swallowed events.Reason `msgpack:"sw,omitempty"`

	// Writer is the lock as it was last known, and Since is when its holder took up the thread.
	Writer writer      `msgpack:"l"`
	Since  events.Time `msgpack:"n,omitempty"`
	// Locking: the thread has been seen with a lock, so its Codex keeps one.
	Locking bool `msgpack:"lk,omitempty"`
	// Unseen: the conversation grew under a lock that looks free.
	Unseen bool `msgpack:"u,omitempty"`

	Damage   events.Damage     `msgpack:"d"`
	Reported adapters.Reported `msgpack:"r"`
}

// watermark places a record by its time, and among the records of that millisecond.
type watermark struct {
	At    events.Time `msgpack:"a,omitempty"`
	Count int         `msgpack:"n,omitempty"`
}

func (w *watermark) advance(at events.Time) {
	if at > w.At {
		*w = watermark{At: at}
	}
	w.Count++
}

func (w watermark) after(other watermark) bool {
	return w.At > other.At || w.At == other.At && w.Count > other.Count
}

func decodeCursor(stored events.Cursor) (c cursor, err error) {
	if err := events.Unmarshal(stored, &c); err != nil {
		return c, fmt.Errorf("read the Codex cursor: %w", err)
	}
	return c, nil
}
