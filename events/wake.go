package events

// WakeRequested asks for the frame's session to be resumed for messages that are stored already.
type WakeRequested struct {
	// ID names a message that was sent again with a wake, and is from now on as if it had had one. Without
	// it, the request is for all pending bus messages, and a wake that fails costs them nothing.
	ID MessageID `msgpack:"id,omitempty" json:"id,omitempty"`
	// Path and Agent are as in [BusMessage].
	Path  string    `msgpack:"pa,omitempty" json:"path,omitempty"`
	Agent AgentName `msgpack:"ag,omitempty" json:"agent,omitempty"`
	// Member is the other machine that has asked, if one has.
	Member Machine `msgpack:"m,omitempty" json:"member,omitempty"`
}

// WakeWithdrawn takes the wake from a pending message, since the machine that asked for it has lost the grant.
type WakeWithdrawn struct {
	ID MessageID `msgpack:"id" json:"id"`
}

func (WakeWithdrawn) kind() Kind { return "wake_withdrawn" }

func (WakeRequested) kind() Kind { return "wake_requested" }

func init() { register(WakeWithdrawn{}, WakeRequested{}) }
