package events

// StallCause says what has stood still.
type StallCause string

// The causes of a stall.
const (
	// StallTurn means that the session is at work, and that none of its files grows.
	StallTurn StallCause = "turn"
	// StallMail means that a bus message waits for a session that will not take it without help.
	StallMail StallCause = "mail"
)

// Growth measures all the files that a session's work writes to, its subagents' included.
type Growth struct {
	Bytes int64 `msgpack:"b,omitempty" json:"bytes"`
	// At is when the last of them was written.
	At Time `msgpack:"at,omitempty" json:"at"`
}

// Grew gives a new measure of the files of a session that would otherwise count as stalled.
type Grew struct {
	Growth Growth `msgpack:"g" json:"growth"`
}

// Stalled says that a session has stood still since a time, and for at least the period After.
type Stalled struct {
	Since Time   `msgpack:"s" json:"since"`
	After Millis `msgpack:"a" json:"afterMs"`
}

// StallPutOff says that a stall fell due while the daemon was not running, so the session gets until a time to go on.
type StallPutOff struct {
	Until Time `msgpack:"u" json:"until"`
}

func (Grew) kind() Kind        { return "grew" }
func (Stalled) kind() Kind     { return "stalled" }
func (StallPutOff) kind() Kind { return "stall_put_off" }

func init() { register(Grew{}, Stalled{}, StallPutOff{}) }
