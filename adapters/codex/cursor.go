package codex

import (
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// cursor is all that is remembered of a thread between two observations. It is
// stored in the log, so a key is never reused for another meaning.
type cursor struct {
	// Files say how far each of the thread's files has been read. Path is the file
	// that the thread continues in, and Home is the config folder of that file's process.
	Files []fileProgress `msgpack:"pl,omitempty"`
	Path  string         `msgpack:"pa,omitempty"`
	Home  string         `msgpack:"h,omitempty"`
	// Read is the position in time of the latest record that was applied.
	Read watermark `msgpack:"w"`
	// Last is the time of the record before the one that is being applied.
	Last events.Time `msgpack:"a,omitempty"`

	Profile events.Profile `msgpack:"p"`
	// Provider serves the thread's model, and Permissions are those of its last turn.
	Provider    string      `msgpack:"mp,omitempty"`
	Permissions permissions `msgpack:"pm,omitempty"`
	// FirstPrompt stands in for a title.
	FirstPrompt string `msgpack:"fp,omitempty"`
	// Bracketed: the rollout marks where tasks start and end, which early versions did not.
	Bracketed bool `msgpack:"b,omitempty"`
	// Copying says whose history the records being read are a copy of, if they are a copy.
	Copying copySource `msgpack:"cp,omitempty"`
	// Tasks are the open tasks, oldest first. There are several only if several processes write.
	Tasks []*task `msgpack:"ts,omitempty"`
	// SpentUntil is when the usage windows that were last reported as used up will have reset.
	SpentUntil events.Time `msgpack:"sp,omitempty"`
	// Quota is as it was last told.
	Quota []events.QuotaWindow `msgpack:"qt,omitempty"`
	// AfterBusMessage: the last message from outside the thread was a bus message, so replies are kept.
	AfterBusMessage bool `msgpack:"m,omitempty"`
	// HeadlessEndedAt is when the last task ended, if `codex exec` ran it.
	HeadlessEndedAt events.Time `msgpack:"x,omitempty"`

	// Counter and Subagents say which tokens have been counted.
	Counter   counter                            `msgpack:"tk,omitempty"`
	Subagents *driver.Subagents[subagentCounter] `msgpack:"sa,omitempty"`

	// QueueDir is the folder of the stored queue. QueueDirKnown: the thread's last process showed it.
	QueueDir      string     `msgpack:"qd,omitempty"`
	QueueDirKnown bool       `msgpack:"qp,omitempty"`
	Queue         []queueRow `msgpack:"q,omitempty"`
	// Rewound is how far the rollout had been read before a rewind. Records up to there must not settle rows of Queue.
	Rewound watermark `msgpack:"rd,omitempty"`
	// Paused: the last task was interrupted, which stops the stored queue. PausedByExit: an exit interrupted it, not a person.
	Paused       bool `msgpack:"s,omitempty"`
	PausedByExit bool `msgpack:"se,omitempty"`
	// Unrecorded is why a task took an item off the queue and never recorded it.
	Unrecorded events.Reason `msgpack:"sw,omitempty"`

	// Lock is the thread's lock as it was last known, and Since is when its holder loaded the thread.
	Lock  writerLock  `msgpack:"l"`
	Since events.Time `msgpack:"n,omitempty"`
	// Holders are the locks that were held on the thread at the last visit, in any config folder.
	Holders []writerLock `msgpack:"hs,omitempty"`
	// LocksStamp is the stamp that the folder of locks had at the last visit.
	LocksStamp tail.Stamp `msgpack:"ls,omitempty"`
	// LostFile is how far a file had been read that has since gone, if no copy holds as much.
	// RolloutLostAt is when the process was found to write to a file that ccbus cannot read.
	LostFile      *tail.Position `msgpack:"lo,omitempty"`
	RolloutLostAt events.Time    `msgpack:"sv,omitempty"`
	// KeepsLock: the thread has been seen with a lock, so its Codex keeps one.
	KeepsLock bool `msgpack:"lk,omitempty"`
	// HiddenWriter: the conversation grew although no process is visible.
	HiddenWriter bool `msgpack:"u,omitempty"`

	// Prompting: a prompt was open when Codex last told. AnsweredAt is when one was last found closed. The
	// next prompt is no older than that, though it may be for the same calls.
	Prompting  bool        `msgpack:"wp,omitempty"`
	AnsweredAt events.Time `msgpack:"wa,omitempty"`

	Damage   events.Damage   `msgpack:"d"`
	Reported driver.Reported `msgpack:"r"`
}

// fileProgress is how far one file has been read.
type fileProgress struct {
	Path string `msgpack:"p"`
	// Key is the rolloutFile's key.
	Key      string        `msgpack:"k,omitempty"`
	Position tail.Position `msgpack:"o"`
	// CompressedSize is the size of the compressed file that was read, if it was one. Fault says what stopped that read.
	CompressedSize int64  `msgpack:"z,omitempty"`
	Fault          string `msgpack:"f,omitempty"`
	// Rereading is how far a replaced file has been read again. It is nil once that passes the records read before.
	Rereading *watermark `msgpack:"rw,omitempty"`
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

// Rewind implements [adapters.Rewinder]. It keeps what only a process or the stored queue has shown.
func (*Adapter) Rewind(stored events.Cursor) events.Cursor {
	return driver.Rewind(stored, func(c *cursor) {
		if !c.rereading() {
			c.Rewound = c.Read
		}
		for i := range c.Queue {
			c.Queue[i].Unreported = true
		}
		*c = cursor{
			Profile: events.Profile{Account: c.Profile.Account},
			Home:    c.Home, QueueDir: c.QueueDir, QueueDirKnown: c.QueueDirKnown, Queue: c.Queue, Rewound: c.Rewound, KeepsLock: c.KeepsLock,
		}
	})
}

// rereading reports whether the record that is being applied was read before a rewind.
func (c *cursor) rereading() bool { return !c.Read.after(c.Rewound) }
