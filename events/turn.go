package events

// Outcome is how a turn ended.
type Outcome string

// The outcomes of a turn. Only Completed acks what the turn carried.
const (
	// Completed: the turn ended with a real reply.
	Completed Outcome = "completed"
	// Interrupted: a person stopped it, or its process ended.
	Interrupted Outcome = "interrupted"
	// UsageLimited: it hit a usage limit.
	UsageLimited Outcome = "usage_limited"
	// RateLimited: it hit a throttle, or a 429 that cannot be told from one.
	RateLimited Outcome = "rate_limited"
	// Errored: it ended in any other error, or with no reply.
	Errored Outcome = "error"
	// Unconfirmed: it is over, and the files cannot show whether it completed. Views give it as not known.
	Unconfirmed Outcome = "unconfirmed"
)

// MarshalJSON writes the absence of an outcome as null.
func (o Outcome) MarshalJSON() ([]byte, error) { return NullIfEmpty(o) }

// TurnKey tells apart turns that are open at once, as when two processes host one session.
type TurnKey Digest

// TurnStarted opens a turn. An adapter ends the one before it first, unless that goes on beside it.
type TurnStarted struct {
	At Time `msgpack:"at" json:"at"`
	// Continues: the client goes on by itself with the turn that a limit or an exit cut.
	Continues bool `msgpack:"c,omitempty" json:"continues,omitempty"`
	// Turn is its key. A continuation has that of the turn which it goes on with.
	Turn TurnKey `msgpack:"k,omitempty" json:"-"`
	// Beside: another turn stays open.
	Beside bool `msgpack:"b,omitempty" json:"beside,omitempty"`
}

// TurnEnded closes the open turn for good. An adapter reports it only once no
// later record can change the outcome.
type TurnEnded struct {
	At      Time    `msgpack:"at" json:"at"`
	Outcome Outcome `msgpack:"o" json:"outcome"`
	// Exited: it was Interrupted by the end of its process, not by a person.
	Exited bool `msgpack:"x,omitempty" json:"exited,omitempty"`
	// Restarts: it Exited, and its host starts another process, which may go on with it by itself.
	Restarts bool `msgpack:"ra,omitempty" json:"restarts,omitempty"`
	// Refused: it was Interrupted by a hook before the model saw its inputs.
	Refused bool `msgpack:"rf,omitempty" json:"refused,omitempty"`
	// Error is a Preview of the client's message.
	Error    string `msgpack:"e,omitempty" json:"error,omitempty"`
	ResetsAt Time   `msgpack:"rs,omitempty" json:"resetsAt,omitempty"`
	// Incurable: neither waiting nor resending will help.
	Incurable bool `msgpack:"i,omitempty" json:"incurable,omitempty"`
	// Reply is the turn's last text, after CutReply. It is given only for a turn
	// that carried bus mail, and for the wake-ups and continuations that follow one.
	Reply string `msgpack:"r,omitempty" json:"reply,omitempty"`
	// Background: work that will wake the session outlived the turn.
	Background bool `msgpack:"bg,omitempty" json:"background,omitempty"`
	// Only is set while another turn stays open. Then just the inputs that were taken under this key end.
	Only TurnKey `msgpack:"k,omitempty" json:"-"`
	// Overtaken: a later turn has ended before, and that one's outcome stays the session's last.
	Overtaken bool `msgpack:"ov,omitempty" json:"overtaken,omitempty"`
}

// ContinueArmed says that the client will continue by itself after the reset.
type ContinueArmed struct{}

// ContinueOff says that it will not: that was cancelled, or is overdue.
type ContinueOff struct {
	At Time `msgpack:"at,omitempty" json:"at,omitempty"`
}

func (TurnStarted) kind() Kind   { return "turn_started" }
func (TurnEnded) kind() Kind     { return "turn_ended" }
func (ContinueArmed) kind() Kind { return "continue_armed" }
func (ContinueOff) kind() Kind   { return "continue_off" }

func init() { register(TurnStarted{}, TurnEnded{}, ContinueArmed{}, ContinueOff{}) }
