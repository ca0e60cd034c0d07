package track

import (
	"cmp"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// State is what the cursor keeps between two reads. Its tags are stored format.
type State struct {
	Facts Facts `msgpack:"f,omitempty"`
	// Turn is the open turn that started last. OlderTurns are the other open turns, the oldest first.
	Turn       *turn   `msgpack:"t,omitempty"`
	OlderTurns []*turn `msgpack:"b,omitempty"`
	// LastOwner is the turn that the last record belongs to, or zero. Offset is the offset of the last record.
	LastOwner events.TurnKey `msgpack:"w,omitempty"`
	Offset    int64          `msgpack:"at,omitempty"`
	// UnreadLines counts the lines that could not be read and have not been attributed to a turn.
	UnreadLines int `msgpack:"ho,omitempty"`
	// LostRecords are the latest unreadable lines that have been attributed to a turn.
	LostRecords []lostRecord `msgpack:"br,omitempty"`
	Parking     parking      `msgpack:"cp,omitempty"`

	// Queue holds the enqueued messages that no turn has taken. Dequeued counts those of them that the client has
	// dequeued for a turn that is not on record yet. A dequeue record does not say which message left.
	Queue    []queued `msgpack:"q,omitempty"`
	Dequeued int      `msgpack:"dq,omitempty"`
	// Batch counts the dequeues since the last prompt or command.
	Batch int `msgpack:"ba,omitempty"`
	// TakenEarly holds the latest turn's messages whose enqueue record may still be written.
	TakenEarly []events.Message `msgpack:"e,omitempty"`
	Holds      []hold           `msgpack:"h,omitempty"`
	Tasks      []task           `msgpack:"bg,omitempty"`
	Sends      []send           `msgpack:"s,omitempty"`
	// Orphans names the messages that were queued or held before the live process started.
	Orphans []events.MessageID `msgpack:"or,omitempty"`
	Command *command           `msgpack:"cm,omitempty"`
	Limit   *limit             `msgpack:"lt,omitempty"`
	Summary *summary           `msgpack:"su,omitempty"`
	// Restartable is a turn that an exit has cut, for as long as a supervisor's next process may continue it.
	Restartable *turn `msgpack:"ra,omitempty"`

	// ProcessStart is the start time of the process that the queue and the turns belong to.
	ProcessStart events.Time `msgpack:"p,omitempty"`
	// ResumedAt is when a new process last found another process's turn open.
	ResumedAt events.Time `msgpack:"rs,omitempty"`
	// Latest is the newest time of a record of the conversation. Newest also counts others, such as the queue's.
	Latest events.Time `msgpack:"l,omitempty"`
	Newest events.Time `msgpack:"n,omitempty"`
	// RereadUntil is Newest as it was when the file was replaced. Records up to that time have been read before.
	RereadUntil events.Time `msgpack:"rr,omitempty"`

	// MarksStart and MarksEnd: this version of the client has written turnOrigin on a prompt, and turn_duration.
	MarksStart bool `msgpack:"m,omitempty"`
	MarksEnd   bool `msgpack:"td,omitempty"`
	// RecordsStopHooks: the client has recorded a Stop hook after one turn, so it would after the next.
	RecordsStopHooks bool `msgpack:"hk,omitempty"`
	// Team: the process has started a teammate.
	Team bool `msgpack:"tm,omitempty"`
	// Limited: the last turn met a usage limit.
	Limited bool `msgpack:"lim,omitempty"`
	// WantsReply: the last message, apart from wake-ups, was a bus message, so turns are reported with their replies.
	WantsReply bool `msgpack:"o,omitempty"`
	// LastGate is what the settings have done to messages from outside since GateSince.
	LastGate  events.Gate `msgpack:"g,omitempty"`
	GateSince events.Time `msgpack:"gs,omitempty"`
	// Scheduled: the process has been given a prompt to run later, which its queue does not show.
	Scheduled bool `msgpack:"sc,omitempty"`
	// ReplyTo holds the latest addresses of ccbus's reply sockets that the session was given.
	ReplyTo []string `msgpack:"rt,omitempty"`
	// Responses says which tokens have been counted. SidechainAt is the time of the latest that a subagent wrote here.
	Responses   Responses   `msgpack:"tk,omitempty"`
	SidechainAt events.Time `msgpack:"sd,omitempty"`
}

// Lookup answers the questions that need more than the current record.
type Lookup interface {
	// Repeats reports whether an earlier line has this uuid. Unless suspect is set, it may say no without looking.
	Repeats(uuid []byte, offset int64, suspect bool) bool
	// Where returns the offset of the first record with this uuid, if that is less than before.
	Where(uuid []byte, before int64) (offset int64, found bool)
	// Record reads the line at an offset again, or returns nil.
	Record(offset int64) *record.Record
	// Session returns the session that had a name or an address at some time, or "".
	Session(address string, at events.Time) events.SessionID
	// DenialsOf reads the transcript of a subagent.
	DenialsOf(agent string) Denials
}

// Tracker applies the new records of one observation to a State.
type Tracker struct {
	*State
	Session events.SessionID
	Lookup  Lookup
	// Started is when the oldest process that may be alive began, or zero.
	Started events.Time
	Now     events.Time
	// Supervised: a supervisor has started the session's live process, or will start one.
	Supervised bool
	// Gate is what the settings do to messages from outside now.
	Gate events.Gate
	// MayOweRecords, if set, reports whether the live process is stopped, so that quiet files prove nothing.
	MayOweRecords func() bool

	Events []events.Event
	Meter  driver.Meter
	// Damage lists the record types that have no rule.
	Damage *events.Damage
	// Advanced: this read found more conversation. ClearedAt is when /clear began the session, if this read saw that.
	Advanced  bool
	ClearedAt events.Time

	// repeating: the last record was a copy of an earlier one.
	repeating bool
	// replaced: this is the first observation of a process that has taken the place of another.
	replaced bool

	prefix copiedPrefix
	at     events.Time
	offset int64
	place
	// previousTip is the owner's Tip as it was before the current record.
	previousTip link
}

func (t *Tracker) emit(e events.Event) { t.Events = append(t.Events, e) }

// appendBounded appends an item to a list, and drops the oldest items beyond limit.
func appendBounded[T any](list []T, limit int, item T) []T {
	return append(list[max(len(list)+1-limit, 0):], item)
}

// bookkeeping lists the record types that say nothing about turns or messages.
var bookkeeping = strings.Fields(`mode atis-latch tools-used last-prompt cost-state file-history-snapshot file-history-delta
	api-request api-request-shape api-request-blob api-request-route api-request-resumed call-started progress tag agent-color
	agent-setting pr-link frame-link worktree-state attribution-snapshot content-replacement bridge-session
	artifact-autoreact-ledger artifact-comment-monitor data-flow-incomplete data-flow-records derived-from dev-mods ended-by-model
	fork-context-ref history-suppression isolation-latch memory-mode observer-ref resume-head-vouch session-owner`)

// Read applies the record at an offset of the file.
func (t *Tracker) Read(r *record.Record, offset int64) {
	if r.Sidechain.True() {
		t.sidechain(r, offset)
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
	// A queue record has no uuid. It is a copy if it follows a copy and is older than the newest record.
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
	}
	apply(r)
}

// ruleFor returns the handler of a record that bears on turns or messages, or nil for any other.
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
	case r.AttachmentType.Is("queued_command"):
		return t.absorb
	case r.AttachmentType.Is("hook_stopped_continuation"):
		return t.hookStopped
	}
	return nil
}

// passOver handles a record that says nothing about turns, though it may be the parent of a turn's next record.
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
	}
}

// advance notes that the current record is part of the conversation.
func (t *Tracker) advance() { t.Latest, t.Advanced = max(t.Latest, t.at), true }
