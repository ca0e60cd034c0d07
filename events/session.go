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
	// NameIsPublic means that the client says that a person chose the name, or that it comes from the folder.
	NameIsPublic bool `msgpack:"np,omitempty" json:"nameIsPublic,omitempty"`
	Account      Stay `msgpack:"ac,omitempty" json:"account,omitzero"`
}

// Liveness says whether a process hosts a session.
type Liveness string

// The zero Liveness is Undetermined.
const (
	// Undetermined means that the evidence does not say whether a process hosts the session.
	Undetermined Liveness = ""
	// Alive means that an identified process hosts the session now.
	Alive Liveness = "alive"
	// Parked means that the session has no process, but that a host app can bring it back.
	Parked Liveness = "parked"
	// Ended means that no process hosts the session, and that its records have been read to their end.
	Ended Liveness = "ended"
)

// Activity is what a live process says it is doing.
type Activity string

// The zero Activity is Unreported.
const (
	// Unreported means that the client does not say what it is doing, so the session's state is unknown.
	Unreported Activity = ""
	// Idle means that the process says it is between turns. If the records show an open turn, the records count.
	Idle Activity = "idle"
	// Busy means that a turn or a command is running, though no record may show it yet.
	Busy Activity = "busy"
	// Delegating means that only a background subagent is running, so a new message is taken at once.
	Delegating Activity = "delegating"
	// Blocked means that the process waits on a person.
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
	// Tool is the name of the tool that a permission prompt is about, if the client's files leave no doubt of it.
	Tool string `msgpack:"t,omitempty" json:"tool,omitempty"`
}

// Gate is what a receiving session's settings do to messages from outside the session.
type Gate string

// The zero Gate is GateOpen.
const (
	GateOpen   Gate = ""
	GateHold   Gate = "hold"
	GateRefuse Gate = "refuse"
)

// Inbox describes how a session takes messages.
type Inbox struct {
	// Obstacle says why no message can be delivered, and how to fix that. It is empty if messages can be delivered.
	Obstacle string `msgpack:"o,omitempty" json:"obstacle,omitempty"`
	// Gate does not stop a delivery. The client itself holds or refuses the message, and ccbus reports that.
	Gate Gate `msgpack:"g,omitempty" json:"gate,omitempty"`
	// GateFix names the setting behind Gate and where to change it.
	GateFix string `msgpack:"gf,omitempty" json:"gateFix,omitempty"`
	// Eager means that the process exits when its turn ends, so a delivery cannot wait for the end of the turn.
	Eager bool `msgpack:"e,omitempty" json:"eager,omitempty"`
	// Durable means that the client's queue outlives its process.
	Durable bool `msgpack:"d,omitempty" json:"durable,omitempty"`
	// Retractable means that a bus message can be taken back out of the client's queue.
	Retractable bool `msgpack:"r,omitempty" json:"retractable,omitempty"`
	// Guarded means that a hook refuses prompts and peer messages while the session is sealed.
	Guarded bool `msgpack:"h,omitempty" json:"guarded,omitempty"`
	// The client accepts Burst messages at once, and then one every Refill milliseconds. Zero means no limit.
	Burst  int  `msgpack:"b,omitempty" json:"burst,omitempty"`
	Refill Time `msgpack:"rf,omitempty" json:"-"`
}

// Presence is the state of the process behind a session. It is comparable.
type Presence struct {
	Liveness Liveness `msgpack:"l,omitempty" json:"liveness,omitempty"`
	// Evidence is a clause that names what shows the liveness: "process 12 has ended".
	Evidence string `msgpack:"ev,omitempty" json:"evidence,omitempty"`
	PID      int    `msgpack:"pid,omitempty" json:"pid,omitempty"`
	// Started is when this process began to host the session. Whatever the client had in memory before
	// then is lost, and a usage limit from before then no longer holds messages back.
	Started  Time     `msgpack:"st,omitempty" json:"started,omitempty"`
	Activity Activity `msgpack:"a,omitempty" json:"activity,omitempty"`
	Wait     Wait     `msgpack:"w,omitempty" json:"wait,omitzero"`
	// IdleSince is when the client says that it became idle. It reveals a turn that began and ended
	// between two readings, and whose records are not on disk yet.
	IdleSince Time `msgpack:"is,omitempty" json:"idleSince,omitempty"`
	// Background means that a running task or subagent will wake the session. For a Parked session, it
	// means that the host app will bring the session back to finish a turn.
	Background bool `msgpack:"bg,omitempty" json:"background,omitempty"`
	// Queued counts the messages in the client's own queue, bus messages included.
	Queued int `msgpack:"q,omitempty" json:"queued,omitempty"`
	// QueueExact means that the client can hide no part of its queue.
	QueueExact bool `msgpack:"qx,omitempty" json:"queueExact,omitempty"`
	// QueueUnread means that a queue which outlives the process cannot be read. Evidence says why.
	QueueUnread bool  `msgpack:"qu,omitempty" json:"queueUnread,omitempty"`
	Inbox       Inbox `msgpack:"in,omitempty" json:"inbox,omitzero"`
	// Unresumable means that the transcript was deleted, so the session cannot come back.
	Unresumable bool `msgpack:"u,omitempty" json:"unresumable,omitempty"`
	// Unrecorded means that the process writes no transcript, or cannot. A message that is delivered to
	// the process and never shows is nacked as unconfirmed, and is not sent again.
	Unrecorded bool `msgpack:"ur,omitempty" json:"unrecorded,omitempty"`
	// LostUntil is when records were last found to be missing, as from a deleted transcript. A message
	// that was delivered before then is treated as if the process were Unrecorded.
	LostUntil Time `msgpack:"lu,omitempty" json:"lostUntil,omitempty"`
	// MovedTo is the session to which this session's process has switched, taking its queue along.
	MovedTo SessionID `msgpack:"mt,omitempty" json:"movedTo,omitempty"`
}

// PresenceChanged replaces a session's presence. In a frame, it follows the events of the records that were read.
type PresenceChanged struct {
	Presence Presence `msgpack:"p" json:"presence"`
	// At is when the presence changed, if that was before the adapter noticed.
	At Time `msgpack:"at,omitempty" json:"at,omitempty"`
}

// Active says that the session wrote to its conversation.
type Active struct {
	At Time `msgpack:"at" json:"at"`
}

// Quiet says that a session has been at rest for the whole quiet period, and that its files were read
// again at the end of that period.
type Quiet struct{}

// Superseded says that the session By replaces this session, as after a /clear.
type Superseded struct {
	By SessionID `msgpack:"by" json:"by"`
	// Continues means that nothing was cleared: By goes on with the whole conversation in another process,
	// and so takes over the open turn and all pending messages.
	Continues bool `msgpack:"c,omitempty" json:"continues,omitempty"`
}

// Succeeded says that this session replaced the session that the same process hosted before. It is Superseded as
// seen from the new session, which knows only the process. Whichever of the two events is logged first takes effect.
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
	// Broken counts the lines that are not valid records.
	Broken int `msgpack:"b,omitempty" json:"brokenLines"`
	// NULs counts lines that held NUL bytes.
	NULs int `msgpack:"n,omitempty" json:"nulLines"`
	// Oversize counts the lines that are over the line limit.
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

// Rescanned forgets what was read from a session's files, so that the files are read again from their
// start. Bus messages, generations, seals and claims stay.
type Rescanned struct {
	// Lost counts the frames that are missing from the log, if they are the cause of the rescan.
	Lost uint64 `msgpack:"l,omitempty" json:"lostFrames,omitempty"`
	// Pruned is a time before which receipts may have been pruned. The rescan does not bring those receipts back.
	Pruned Time `msgpack:"p,omitempty" json:"pruned,omitempty"`
}

// ReadFailed says that a session's files or processes could not be read. Nothing is known of the session until ReadAgain.
type ReadFailed struct {
	// Cause is a clause, like the Evidence of a presence.
	Cause string `msgpack:"c" json:"cause"`
}

// ReadAgain says that a session has been read to its end after ReadFailed. The rest of its frame is what was new.
type ReadAgain struct{}

// ClockSetBack says that the system clock has been set back since a session's timers were set.
type ClockSetBack struct{}

func (Described) kind() Kind       { return "described" }
func (PresenceChanged) kind() Kind { return "presence_changed" }
func (Active) kind() Kind          { return "active" }
func (Quiet) kind() Kind           { return "quiet" }
func (Superseded) kind() Kind      { return "superseded" }
func (Succeeded) kind() Kind       { return "succeeded" }
func (Damaged) kind() Kind         { return "damaged" }
func (Rescanned) kind() Kind       { return "rescanned" }
func (ReadFailed) kind() Kind      { return "read_failed" }
func (ReadAgain) kind() Kind       { return "read_again" }
func (ClockSetBack) kind() Kind    { return "clock_set_back" }

func init() {
	register(Described{}, PresenceChanged{}, Active{}, Quiet{}, Superseded{},
		Succeeded{}, Damaged{}, Rescanned{}, ReadFailed{}, ReadAgain{}, ClockSetBack{})
}
