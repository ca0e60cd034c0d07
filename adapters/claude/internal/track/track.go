// Package track turns the records of one Claude Code transcript into events. It
// does no I/O and has no clock. No single record ends a turn, so it keeps the
// evidence so far, and reports an outcome only once nothing can change it.
package track

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// State is what must be remembered between two reads. Its tags are stored format.
type State struct {
	Facts Facts `msgpack:"f,omitempty"`
	Turn  *turn `msgpack:"t,omitempty"`

	// Queue holds what was enqueued and no turn has taken. Dequeued counts those that
	// have left it for a turn that is not on record yet; a dequeue names no input.
	Queue    []queued `msgpack:"q,omitempty"`
	Dequeued int      `msgpack:"dq,omitempty"`
	// Early holds the open turn's inputs whose enqueue may still be written.
	Early []events.Input `msgpack:"e,omitempty"`
	Holds []hold         `msgpack:"h,omitempty"`
	Tasks []task         `msgpack:"bg,omitempty"`
	Sends []send         `msgpack:"s,omitempty"`
	// Command is a slash command of an old client, which may turn out to start a turn.
	Command *events.Input `msgpack:"c,omitempty"`

	// Process is when the process began whose queue and turn these are.
	Process events.Time `msgpack:"p,omitempty"`
	// Latest is the newest time in the conversation, and Newest on any record.
	Latest events.Time `msgpack:"l,omitempty"`
	Newest events.Time `msgpack:"n,omitempty"`
	// Reread is how far a file had been read when it was replaced.
	Reread events.Time `msgpack:"rr,omitempty"`

	// Modern: this version of the client marks the start of a turn. Timed: it has marked an end.
	Modern bool `msgpack:"m,omitempty"`
	Timed  bool `msgpack:"td,omitempty"`
	// Limited: the last turn met a usage limit.
	Limited bool `msgpack:"lim,omitempty"`
	// Owed: the latest instruction was bus mail, so replies are wanted.
	Owed bool `msgpack:"o,omitempty"`
	// LastGate is what the settings have done to mail since GateSince.
	LastGate  events.Gate `msgpack:"g,omitempty"`
	GateSince events.Time `msgpack:"gs,omitempty"`
	// Scheduled: the process has been given a prompt to run later, which its queue does not show.
	Scheduled bool `msgpack:"sc,omitempty"`
	// ReplyTo holds the latest addresses that the model was given to reply to.
	ReplyTo []string `msgpack:"rt,omitempty"`
}

// Facts are what the records say about the session itself.
type Facts struct {
	Name       string      `msgpack:"n,omitempty"`
	Title      string      `msgpack:"t,omitempty"`
	Retitled   bool        `msgpack:"rt,omitempty"`
	Cwd        string      `msgpack:"c,omitempty"`
	FirstCwd   string      `msgpack:"fc,omitempty"`
	Branch     string      `msgpack:"b,omitempty"`
	Version    string      `msgpack:"v,omitempty"`
	Entrypoint string      `msgpack:"e,omitempty"`
	Model      string      `msgpack:"m,omitempty"`
	Effort     string      `msgpack:"f,omitempty"`
	Mode       string      `msgpack:"pm,omitempty"`
	CreatedAt  events.Time `msgpack:"at,omitempty"`
}

// World answers what one record cannot.
type World interface {
	// Repeats reports whether an earlier line has this uuid. Unless suspect is set,
	// it may say no without looking.
	Repeats(uuid []byte, offset int64, suspect bool) bool
	// Record reads the line at an offset again, or returns nil.
	Record(offset int64) *record.Record
	// Session returns the session that had a name or an address at some time, or "".
	Session(address string, at events.Time) events.SessionID
}

// Tracker is one read of a transcript.
type Tracker struct {
	*State
	Session events.SessionID
	World   World
	// Started is when the oldest process that may be alive began, or zero.
	Started events.Time
	Now     events.Time
	// Gate is what the settings do to mail now.
	Gate events.Gate
	// Zone is that of a reset time which names none.
	Zone *time.Location

	Events []events.Event
	// Damage lists the record types that have no rule.
	Damage *events.Damage
	// Moved: the conversation went on. Cleared is when /clear began it, if this read saw that.
	Moved   bool
	Cleared events.Time

	// replaced: this is the first look at a process that has taken the place of another.
	replaced bool

	lead   lead
	at     events.Time
	offset int64
}

func (t *Tracker) emit(e events.Event) { t.Events = append(t.Events, e) }

// bookkeeping lists the record types that say nothing about turns or inputs.
var bookkeeping = strings.Fields(`mode atis-latch tools-used last-prompt cost-state file-history-snapshot file-history-delta
	api-request api-request-shape api-request-blob progress tag agent-color agent-setting pr-link worktree-state
	attribution-snapshot content-replacement bridge-session`)

// Read takes in the record at an offset of the file.
func (t *Tracker) Read(r *record.Record, offset int64) {
	t.offset = offset
	var apply func(*record.Record)
	switch {
	case r.Sidechain.True():
	case r.Type.Is("assistant"):
		apply = t.assistant
	case r.Type.Is("user"):
		apply = t.user
	case r.Type.Is("system"):
		apply = t.system
	case r.Type.Is("queue-operation"):
		apply = t.queueOperation
	case r.Type.Is("continued-in"):
		apply = t.continuedIn
	case !r.Type.Is("attachment"):
		t.bookkeeping(r)
	case r.Attachment.Type.Is("queued_command"):
		apply = t.absorb
	case r.Attachment.Type.Is("hook_stopped_continuation"):
		apply = t.hookStopped
	}
	if apply == nil {
		return
	}
	stamp := events.At(r.Timestamp.Time())
	t.at = cmp.Or(stamp, t.Newest)
	if t.isCopy(r, stamp) {
		return
	}
	if t.byLiveProcess() {
		t.Handover()
	}
	t.Newest = max(t.Newest, t.at)
	t.describe(r)
	apply(r)
}

// moved notes that the present record is part of the conversation.
func (t *Tracker) moved() { t.Latest, t.Moved = max(t.Latest, t.at), true }

func (t *Tracker) bookkeeping(r *record.Record) {
	f := &t.Facts
	switch {
	case r.Type.Is("permission-mode"):
		r.PermissionMode.Store(&f.Mode)
	case r.Type.Is("custom-title"):
		f.Title, f.Retitled = events.Preview(r.Title.Text()), true
	case r.Type.Is("ai-title"), r.Type.Is("summary"):
		if !f.Retitled {
			f.Title = events.Preview(r.Title.Text())
		}
	case r.Type.Is("agent-name"):
		f.Name = events.Preview(r.Name.Text())
	case r.Type.Is("relocated"):
		r.Relocated.Store(&f.Cwd)
	case !slices.ContainsFunc(bookkeeping, r.Type.Is):
		adapters.NoteUnknownType(t.Damage, cmp.Or(r.Type.Text(), "(none)"))
	}
}

func (t *Tracker) describe(r *record.Record) {
	f := &t.Facts
	if r.Version.IsText() && !r.Version.Is(f.Version) {
		f.Version, t.Modern, t.Timed = events.Preview(r.Version.Text()), false, false
	}
	r.Cwd.Store(&f.Cwd)
	r.Branch.Store(&f.Branch)
	r.Entrypoint.Store(&f.Entrypoint)
	r.Effort.Store(&f.Effort)
	r.PermissionMode.Store(&f.Mode)
	f.FirstCwd, f.CreatedAt = cmp.Or(f.FirstCwd, f.Cwd), cmp.Or(f.CreatedAt, t.at)
}

// byLiveProcess reports whether the present record is of the process that began at
// Started. Times ahead of the clock are from before that was set back.
func (t *Tracker) byLiveProcess() bool {
	ahead := func(at events.Time) bool { return at > t.Now.Add(stampSlack) }
	if ahead(t.Started) {
		return t.at >= t.Started || ahead(t.Newest) && !ahead(t.at)
	}
	return t.at >= t.Started && !ahead(t.at)
}

// Handover ends what earlier processes had in memory, unless that has been done for the one that began at Started.
func (t *Tracker) Handover() {
	if t.Started == 0 || t.Started == t.Process {
		return
	}
	before := t.Started
	if t.Newest > t.Now.Add(stampSlack) && t.Started <= t.Now {
		// The clock has been set back, so their records look younger than they are.
		before = t.Newest + 1
	}
	t.Exited(before, false)
	t.Process, t.replaced = t.Started, t.Process != 0
}

// Exited ends what a process had in memory before a time. busy says that it was
// known to be at work when it died.
func (t *Tracker) Exited(before events.Time, busy bool) {
	if t.Turn != nil && t.Turn.Start < before {
		t.endAtExit(busy)
	}
	t.loseQueued(func(q queued) bool { return q.Input.At < before }, events.ReasonSessionExited, endedFirst)
	t.loseHeld(func(h hold) bool { return h.Input.At < before }, events.ReasonSessionExited, "the session ended while it held the message")
	t.Tasks, t.Sends, t.Scheduled = nil, nil, false
}

// forgetTurns drops all that is known about the turns so far, and reports nothing.
func (t *Tracker) forgetTurns() {
	t.Turn, t.Early, t.Command, t.Limited, t.Owed = nil, nil, nil, false, false
}

// Abandon forgets the queue, which /clear has handed to another session.
func (t *Tracker) Abandon() { t.Queue, t.Holds, t.Dequeued = nil, nil, 0 }
