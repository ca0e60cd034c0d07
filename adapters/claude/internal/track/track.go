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
	// Turn is the open turn that began last, and Beside holds the others.
	Turn       *turn   `msgpack:"t,omitempty"`
	OlderTurns []*turn `msgpack:"b,omitempty"`
	// LastOwner is the turn that the last record belongs to, if that has one. Offset is that record's.
	LastOwner events.TurnKey `msgpack:"w,omitempty"`
	Offset    int64          `msgpack:"at,omitempty"`
	// UnreadLines counts the lines that could not be read, and that no turn has accounted for.
	UnreadLines int `msgpack:"ho,omitempty"`
	// LostRecords are the latest that one has.
	LostRecords []lostRecord `msgpack:"br,omitempty"`
	Parking     parking      `msgpack:"cp,omitempty"`

	// Queue holds what was enqueued and no turn has taken. Dequeued counts those that
	// have left it for a turn that is not on record yet; a dequeue names no input.
	Queue    []queued `msgpack:"q,omitempty"`
	Dequeued int      `msgpack:"dq,omitempty"`
	// Batch counts the dequeues since the last prompt or command.
	Batch int `msgpack:"ba,omitempty"`
	// TakenEarly holds the open turn's inputs whose enqueue may still be written.
	TakenEarly []events.Message `msgpack:"e,omitempty"`
	Holds      []hold           `msgpack:"h,omitempty"`
	Tasks      []task           `msgpack:"bg,omitempty"`
	Sends      []send           `msgpack:"s,omitempty"`
	// Orphans names what was queued or held before the live process began.
	Orphans []events.MessageID `msgpack:"or,omitempty"`
	Command *command           `msgpack:"cm,omitempty"`
	Limit   *limit             `msgpack:"lt,omitempty"`
	Summary *summary           `msgpack:"su,omitempty"`
	// Restartable is the turn that an exit has cut, while a supervisor's next process may go on with it.
	Restartable *turn `msgpack:"ra,omitempty"`

	// ProcessStart is when the process began whose queue and turn these are.
	ProcessStart events.Time `msgpack:"p,omitempty"`
	// ResumedAt is when a process last found a turn open that was not its own.
	ResumedAt events.Time `msgpack:"rs,omitempty"`
	// Latest is the newest time in the conversation, and Newest on any record.
	Latest events.Time `msgpack:"l,omitempty"`
	Newest events.Time `msgpack:"n,omitempty"`
	// RereadUntil is how far a file had been read when it was replaced.
	RereadUntil events.Time `msgpack:"rr,omitempty"`

	// MarksStart: this version of the client marks the start of a turn. Timed: it has marked an end.
	MarksStart bool `msgpack:"m,omitempty"`
	MarksEnd   bool `msgpack:"td,omitempty"`
	// RecordsStopHooks: it has recorded a Stop hook after a turn, so it would after the next.
	RecordsStopHooks bool `msgpack:"hk,omitempty"`
	// Team: the process has started a teammate.
	Team bool `msgpack:"tm,omitempty"`
	// Limited: the last turn met a usage limit.
	Limited bool `msgpack:"lim,omitempty"`
	// WantsReply: the latest instruction was bus mail, so replies are wanted.
	WantsReply bool `msgpack:"o,omitempty"`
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

// Lookup answers what one record cannot.
type Lookup interface {
	// Repeats reports whether an earlier line has this uuid. Unless suspect is set,
	// it may say no without looking.
	Repeats(uuid []byte, offset int64, suspect bool) bool
	// Where returns the offset of the first line before an offset that has this uuid.
	Where(uuid []byte, before int64) (offset int64, found bool)
	// Record reads the line at an offset again, or returns nil.
	Record(offset int64) *record.Record
	// Session returns the session that had a name or an address at some time, or "".
	Session(address string, at events.Time) events.SessionID
}

// Tracker is one read of a transcript.
type Tracker struct {
	*State
	Session events.SessionID
	Lookup  Lookup
	// Started is when the oldest process that may be alive began, or zero.
	Started events.Time
	Now     events.Time
	// Supervised: a supervisor has started the session's live process, or will start one.
	Supervised bool
	// Gate is what the settings do to mail now.
	Gate events.Gate
	// Zone is that of a reset time which names none.
	Zone *time.Location

	Events []events.Event
	// Damage lists the record types that have no rule.
	Damage *events.Damage
	// Advanced: the conversation went on. Cleared is when /clear began it, if this read saw that.
	Advanced  bool
	ClearedAt events.Time

	// repeating: the last record only repeated history.
	repeating bool
	// replaced: this is the first look at a process that has taken the place of another.
	replaced bool

	prefix copiedPrefix
	at     events.Time
	offset int64
	place
	// previousTip is the record that was its turn's last until the present one.
	previousTip link
}

func (t *Tracker) emit(e events.Event) { t.Events = append(t.Events, e) }

// bookkeeping lists the record types that say nothing about turns or inputs.
var bookkeeping = strings.Fields(`mode atis-latch tools-used last-prompt cost-state file-history-snapshot file-history-delta
	api-request api-request-shape api-request-blob api-request-route api-request-resumed call-started progress tag agent-color
	agent-setting pr-link frame-link worktree-state attribution-snapshot content-replacement bridge-session
	artifact-autoreact-ledger artifact-comment-monitor data-flow-incomplete data-flow-records derived-from dev-mods ended-by-model
	fork-context-ref history-suppression isolation-latch memory-mode observer-ref resume-head-vouch session-owner`)

// Read takes in the record at an offset of the file.
func (t *Tracker) Read(r *record.Record, offset int64) {
	if r.Sidechain.True() {
		return
	}
	if offset < t.Offset {
		t.rewound()
	}
	t.offset, t.Offset, t.place = offset, offset, place{}
	apply := t.ruleFor(r)
	if apply == nil {
		t.passOver(r)
		return
	}
	stamp := events.At(r.Timestamp.Time())
	t.at = cmp.Or(stamp, t.Newest)
	// A record of the queue has no uuid, and is a copy if it stands among copies and is older than what has been read.
	if t.repeating = t.isCopy(r, stamp) || t.repeating && !r.UUID.IsText() && stamp < t.Newest; t.repeating {
		t.relocate(r)
		return
	}
	if t.byLiveProcess() {
		t.markOrphans()
	}
	t.Newest = max(t.Newest, t.at)
	t.describe(r)
	if !r.Type.Is("queue-operation") && !r.Type.Is("continued-in") {
		t.locate(r)
		t.applySummary()
	}
	apply(r)
}

// ruleFor returns what follows a record of the conversation, or nil for any other.
func (t *Tracker) ruleFor(r *record.Record) func(*record.Record) {
	switch {
	case r.Type.Is("assistant"):
		return t.assistant
	case r.Type.Is("user"):
		return t.user
	case r.Type.Is("system"):
		return t.system
	case r.Type.Is("queue-operation"):
		return t.queueOperation
	case r.Type.Is("continued-in"):
		return t.continuedIn
	case !r.Type.Is("attachment"):
	case r.Attachment.Type.Is("queued_command"):
		return t.absorb
	case r.Attachment.Type.Is("hook_stopped_continuation"):
		return t.hookStopped
	}
	return nil
}

// passOver follows a record that says nothing about turns, though it may be a link in their chain.
func (t *Tracker) passOver(r *record.Record) {
	if !r.Type.Is("attachment") {
		t.bookkeeping(r)
	}
	switch {
	case !r.UUID.IsText() || r.Parent == nil:
	case t.Lookup.Repeats(r.UUID, t.offset, false), t.RereadUntil != 0 && events.At(r.Timestamp.Time()) <= t.RereadUntil:
		t.relocate(r)
	default:
		t.locate(r)
		t.applySummary()
	}
}

// advance notes that the present record is part of the conversation.
func (t *Tracker) advance() { t.Latest, t.Advanced = max(t.Latest, t.at), true }

func (t *Tracker) bookkeeping(r *record.Record) {
	f := &t.Facts
	switch {
	case r.Type.Is("permission-mode"):
		r.PermissionMode.Store(&f.Mode)
	case r.Type.Is("custom-title"):
		f.Title, f.Retitled = events.Preview(r.Title.Text()), true
	case r.Type.Is("ai-title"):
		f.suggest(events.Preview(r.Title.Text()))
	case r.Type.Is("summary"):
		t.summarised(r)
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
		f.Version, t.MarksStart, t.MarksEnd, t.RecordsStopHooks = events.Preview(r.Version.Text()), false, false, false
	}
	r.Cwd.Store(&f.Cwd)
	r.Branch.Store(&f.Branch)
	r.Entrypoint.Store(&f.Entrypoint)
	r.Effort.Store(&f.Effort)
	r.PermissionMode.Store(&f.Mode)
	f.FirstCwd, f.CreatedAt = cmp.Or(f.FirstCwd, f.Cwd), cmp.Or(f.CreatedAt, t.at)
}
