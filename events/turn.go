package events

// Outcome is how a turn ended.
type Outcome string

// The outcomes of a turn. Only Completed acks what the turn carried.
const (
	// Completed means that the turn ended with a real reply.
	Completed Outcome = "completed"
	// Interrupted means that a person stopped the turn, or that its process ended.
	Interrupted Outcome = "interrupted"
	// UsageLimited means that the turn hit a usage limit.
	UsageLimited Outcome = "usage_limited"
	// RateLimited means that the turn was throttled, or got an HTTP 429 that cannot be told from throttling.
	RateLimited Outcome = "rate_limited"
	// Errored means that the turn ended in any other error, or with no reply.
	Errored Outcome = "error"
	// Unconfirmed means that the turn is over, and the files cannot show whether it completed. Views show no outcome.
	Unconfirmed Outcome = "unconfirmed"
)

// MarshalJSON writes the absence of an outcome as null.
func (o Outcome) MarshalJSON() ([]byte, error) { return NullIfEmpty(o) }

// TurnKey tells apart turns that are open at once, as when two processes host one session.
type TurnKey Digest

// TurnStarted opens a turn. An adapter first ends the previous turn, unless Beside is set.
type TurnStarted struct {
	At Time `msgpack:"at" json:"at"`
	// Continues means that the client resumes, by itself, a turn that a usage limit or an exit cut short.
	Continues bool `msgpack:"c,omitempty" json:"continues,omitempty"`
	// Turn is the turn's key. A continuation has the key of the turn that it resumes.
	Turn TurnKey `msgpack:"k,omitempty" json:"-"`
	// Beside means that another turn stays open.
	Beside bool `msgpack:"b,omitempty" json:"beside,omitempty"`
}

// TurnEnded closes the open turn for good. An adapter reports it only once no
// later record can change the outcome.
type TurnEnded struct {
	At      Time    `msgpack:"at" json:"at"`
	Outcome Outcome `msgpack:"o" json:"outcome"`
	// Exited means that the turn was Interrupted by the end of its process, not by a person.
	Exited bool `msgpack:"x,omitempty" json:"exited,omitempty"`
	// Restarts means that the turn Exited, and that the host app starts another process, which may resume the turn.
	Restarts bool `msgpack:"ra,omitempty" json:"restarts,omitempty"`
	// Refused means that a hook Interrupted the turn before the model saw its messages.
	Refused bool `msgpack:"rf,omitempty" json:"refused,omitempty"`
	// Denied names a tool that a Completed turn could not use, because no person was there to approve or answer it.
	Denied string `msgpack:"dn,omitempty" json:"denied,omitempty"`
	// Error is a Preview of the client's error text.
	Error    string `msgpack:"e,omitempty" json:"error,omitempty"`
	ResetsAt Time   `msgpack:"rs,omitempty" json:"resetsAt,omitempty"`
	// Incurable means that neither waiting nor resending will help.
	Incurable bool `msgpack:"i,omitempty" json:"incurable,omitempty"`
	// Reply is the turn's last text, after CutReply. It is given only for a turn that carried a bus
	// message, and for the wake-ups and continuations that follow such a turn.
	Reply string `msgpack:"r,omitempty" json:"reply,omitempty"`
	// Background means that work which will wake the session outlived the turn.
	Background bool `msgpack:"bg,omitempty" json:"background,omitempty"`
	// Only is the turn's key if another turn stays open. The outcome then applies only to messages taken under that key.
	Only TurnKey `msgpack:"k,omitempty" json:"-"`
	// Overtaken means that a later turn has already ended, and that the later turn's outcome stays the session's last.
	Overtaken bool `msgpack:"ov,omitempty" json:"overtaken,omitempty"`
}

// ContinueArmed says that the client will resume the turn by itself after the usage limit resets.
type ContinueArmed struct{}

// ContinueOff says that the client will not resume the turn by itself: its continue was cancelled, or is overdue.
type ContinueOff struct {
	At Time `msgpack:"at,omitempty" json:"at,omitempty"`
}

func (TurnStarted) kind() Kind   { return "turn_started" }
func (TurnEnded) kind() Kind     { return "turn_ended" }
func (ContinueArmed) kind() Kind { return "continue_armed" }
func (ContinueOff) kind() Kind   { return "continue_off" }

func init() { register(TurnStarted{}, TurnEnded{}, ContinueArmed{}, ContinueOff{}) }
