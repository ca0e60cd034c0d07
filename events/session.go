package events

// Described replaces what is known about a session's identity and place.
type Described struct {
	Profile Profile `msgpack:"p" json:"profile"`
}

// Profile is what a client tells about a session. Empty means not known.
type Profile struct {
	Name         string   `msgpack:"n,omitempty" json:"name,omitempty"`
	Title        string   `msgpack:"t,omitempty" json:"title,omitempty"`
	Aliases      []string `msgpack:"a,omitempty" json:"aliases,omitempty"`
	Entrypoint   string   `msgpack:"e,omitempty" json:"entrypoint,omitempty"`
	Version      string   `msgpack:"v,omitempty" json:"version,omitempty"`
	Model        string   `msgpack:"m,omitempty" json:"model,omitempty"`
	Effort       string   `msgpack:"f,omitempty" json:"effort,omitempty"`
	Cwd          string   `msgpack:"c,omitempty" json:"cwd,omitempty"`
	OriginCwd    string   `msgpack:"oc,omitempty" json:"originCwd,omitempty"`
	Branch       string   `msgpack:"b,omitempty" json:"branch,omitempty"`
	SourceBranch string   `msgpack:"sb,omitempty" json:"sourceBranch,omitempty"`
	WorktreePath string   `msgpack:"wp,omitempty" json:"worktreePath,omitempty"`
	WorktreeName string   `msgpack:"wn,omitempty" json:"worktreeName,omitempty"`
	CreatedAt    Time     `msgpack:"at,omitempty" json:"createdAt,omitempty"`
	Archived     bool     `msgpack:"ar,omitempty" json:"archived,omitempty"`
	Remote       bool     `msgpack:"r,omitempty" json:"remote,omitempty"`
}

// Liveness says whether a process hosts a session.
type Liveness string

// The zero Liveness is Undetermined.
const (
	// Undetermined: the evidence does not say.
	Undetermined Liveness = ""
	// Alive: a process that was identified hosts it now.
	Alive Liveness = "alive"
	// Parked: it has no process, but a host app can bring it back.
	Parked Liveness = "parked"
	// Ended: no process hosts it, and its records have been read to their end.
	Ended Liveness = "ended"
)

// Activity is what a live process says it is doing.
type Activity string

// The zero Activity is Unreported.
const (
	// Unreported: the client does not say, so the session reads unknown.
	Unreported Activity = ""
	// Idle: between turns, as far as the process says. An open turn outranks it.
	Idle Activity = "idle"
	// Busy: a turn or a command is at work, though no record may show it yet.
	Busy Activity = "busy"
	// Delegating: only a background subagent is at work; input is taken up at once.
	Delegating Activity = "delegating"
	// Blocked: it waits on a person.
	Blocked Activity = "blocked"
)

// WaitKind says what a blocked session wants from a person.
type WaitKind string

// The things that a session waits for.
const (
	WaitPermission  WaitKind = "permission"
	WaitQuestion    WaitKind = "question"
	WaitHeldMessage WaitKind = "held_message"
	WaitLimitMenu   WaitKind = "limit_menu"
	WaitDialog      WaitKind = "dialog"
)

// Wait describes what blocks a session.
type Wait struct {
	Kind    WaitKind `msgpack:"k,omitempty" json:"kind"`
	Preview string   `msgpack:"p,omitempty" json:"preview"`
	Since   Time     `msgpack:"s,omitempty" json:"since"`
}

// Gate is what a receiver's settings do to mail from outside.
type Gate string

// The zero Gate is GateOpen.
const (
	GateOpen   Gate = ""
	GateHold   Gate = "hold"
	GateRefuse Gate = "refuse"
)

// Inbox describes how a session takes mail.
type Inbox struct {
	// Obstacle says why mail cannot be handed over, and the fix. Empty: it can.
	Obstacle string `msgpack:"o,omitempty" json:"obstacle,omitempty"`
	// Gate is reported and never acted on before the receiver has: mail is still handed over.
	Gate Gate `msgpack:"g,omitempty" json:"gate,omitempty"`
	// GateFix names the setting behind Gate and where to change it.
	GateFix string `msgpack:"gf,omitempty" json:"gateFix,omitempty"`
	// Eager: the process exits when its turn ends, so mail cannot wait for that.
	Eager bool `msgpack:"e,omitempty" json:"eager,omitempty"`
	// Durable: the client's queue outlives its process.
	Durable bool `msgpack:"d,omitempty" json:"durable,omitempty"`
	// Retractable: queued mail can be taken back out.
	Retractable bool `msgpack:"r,omitempty" json:"retractable,omitempty"`
	// Guarded: a hook refuses typed and native input while the session is sealed.
	Guarded bool `msgpack:"h,omitempty" json:"guarded,omitempty"`
	// Burst messages are accepted at once, and then one per Refill milliseconds. Zero: no limit.
	Burst  int  `msgpack:"b,omitempty" json:"burst,omitempty"`
	Refill Time `msgpack:"rf,omitempty" json:"-"`
}

// Presence is the state of the process behind a session. It is comparable.
type Presence struct {
	Liveness Liveness `msgpack:"l,omitempty" json:"liveness,omitempty"`
	// Evidence is a clause that names what shows the liveness: "process 12 has ended".
	Evidence string `msgpack:"ev,omitempty" json:"evidence,omitempty"`
	PID      int    `msgpack:"pid,omitempty" json:"pid,omitempty"`
	// Started is when this process took up the session. Whatever the client had in
	// memory before then is lost, and a usage limit from before then is tried again.
	Started  Time     `msgpack:"st,omitempty" json:"started,omitempty"`
	Activity Activity `msgpack:"a,omitempty" json:"activity,omitempty"`
	Wait     Wait     `msgpack:"w,omitempty" json:"wait,omitzero"`
	// IdleSince is when the client says that it came to rest. It shows a turn that
	// came and went between two looks, and whose records are not on disk yet.
	IdleSince Time `msgpack:"is,omitempty" json:"idleSince,omitempty"`
	// Background: a task or subagent is at work that will wake the session. For one
	// that is Parked, its host will bring it back to finish a turn.
	Background bool `msgpack:"bg,omitempty" json:"background,omitempty"`
	// Queued counts the inputs in the client's own queue, bus mail included.
	Queued int `msgpack:"q,omitempty" json:"queued,omitempty"`
	// QueueExact: the client can hide no part of its queue.
	QueueExact bool `msgpack:"qx,omitempty" json:"queueExact,omitempty"`
	// QueueUnread: a queue that outlives the process cannot be read. Evidence says why.
	QueueUnread bool  `msgpack:"qu,omitempty" json:"queueUnread,omitempty"`
	Inbox       Inbox `msgpack:"in,omitempty" json:"inbox,omitzero"`
	// Unresumable: its transcript was deleted, so it cannot come back.
	Unresumable bool `msgpack:"u,omitempty" json:"unresumable,omitempty"`
	// Unrecorded: the process writes no transcript, or cannot. Mail that it is handed
	// and never shows is nacked unconfirmed, and not sent again.
	Unrecorded bool `msgpack:"ur,omitempty" json:"unrecorded,omitempty"`
	// LostUntil is when records were last found to be missing, as from a transcript that
	// was deleted. Mail from before then is treated as with Unrecorded.
	LostUntil Time `msgpack:"lu,omitempty" json:"lostUntil,omitempty"`
	// MovedTo is the session that its process has turned to, taking its queue along.
	MovedTo SessionID `msgpack:"mt,omitempty" json:"movedTo,omitempty"`
}

// PresenceChanged replaces a session's presence. An adapter reports the records
// that it read first, and this after them.
type PresenceChanged struct {
	Presence Presence `msgpack:"p" json:"presence"`
	// At is when it changed, if that was before it was noticed.
	At Time `msgpack:"at,omitempty" json:"at,omitempty"`
}

// Active says that the session wrote to its conversation.
type Active struct {
	At Time `msgpack:"at" json:"at"`
}

// Quiet says that a session has been at rest for the whole quiet period, and
// that its files were read again at the end of it.
type Quiet struct{}

// Superseded says that the session goes on as By, as it does after /clear.
type Superseded struct {
	By SessionID `msgpack:"by" json:"by"`
	// Continues: nothing was cleared. By goes on with the whole conversation in another
	// process, so the open turn and all mail are its too.
	Continues bool `msgpack:"c,omitempty" json:"continues,omitempty"`
}

// Succeeded is Superseded as seen from the new session, which knows only its
// process. Whichever of the two is logged first takes effect.
type Succeeded struct {
	PID     int  `msgpack:"pid" json:"pid"`
	Started Time `msgpack:"st" json:"started"`
}

// Damaged gives the running totals of what could not be read in one file.
type Damaged struct {
	Damage Damage `msgpack:"d" json:"damage"`
}

// Damage counts the faults of one file.
type Damage struct {
	Path string `msgpack:"p,omitempty" json:"path"`
	// Broken lines are no valid record.
	Broken int `msgpack:"b,omitempty" json:"brokenLines"`
	// NULs counts lines that held NUL bytes.
	NULs int `msgpack:"n,omitempty" json:"nulLines"`
	// Oversize lines are over the line limit.
	Oversize int `msgpack:"o,omitempty" json:"oversizeLines"`
	// Rewrites counts the times the file was cut short or replaced.
	Rewrites int `msgpack:"r,omitempty" json:"rewrites"`
	// UnknownTypes lists record types that the adapter has no rule for.
	UnknownTypes []string `msgpack:"u,omitempty" json:"unknownTypes,omitempty"`
}

// None reports whether the file has no fault.
func (d Damage) None() bool {
	return d.Broken+d.NULs+d.Oversize+d.Rewrites+len(d.UnknownTypes) == 0
}

// Rescanned forgets what was read from a session's files, so that they are read
// again from their start. Bus mail, generations, seals and claims stay.
type Rescanned struct {
	// Lost counts frames missing from the log, when that is the cause.
	Lost uint64 `msgpack:"l,omitempty" json:"lostFrames,omitempty"`
	// Pruned is a time before which receipts may have been pruned. Those do not come back.
	Pruned Time `msgpack:"p,omitempty" json:"pruned,omitempty"`
}

// ClockSetBack says that the clock now reads earlier than a session's timers were set by.
type ClockSetBack struct{}

func (Described) kind() Kind       { return "described" }
func (PresenceChanged) kind() Kind { return "presence_changed" }
func (Active) kind() Kind          { return "active" }
func (Quiet) kind() Kind           { return "quiet" }
func (Superseded) kind() Kind      { return "superseded" }
func (Succeeded) kind() Kind       { return "succeeded" }
func (Damaged) kind() Kind         { return "damaged" }
func (Rescanned) kind() Kind       { return "rescanned" }
func (ClockSetBack) kind() Kind    { return "clock_set_back" }

func init() {
	register(Described{}, PresenceChanged{}, Active{}, Quiet{}, Superseded{},
		Succeeded{}, Damaged{}, Rescanned{}, ClockSetBack{})
}
