package events

// The events of this file are about what the store holds.

// Forgotten takes the text from final messages of the frame's session, or on BusSession from remote messages.
type Forgotten struct {
	IDs []MessageID `msgpack:"ids,omitempty" json:"ids,omitempty"`
	// All stands for every message that the session has had, and for its title.
	All bool `msgpack:"all,omitempty" json:"all,omitempty"`
}

// Erased says that no text which has been forgotten so far is left in the store's files.
type Erased struct{}

// DamageDismissed says that a person has seen to what the log has lost.
type DamageDismissed struct{}

func (Forgotten) kind() Kind       { return "forgotten" }
func (Erased) kind() Kind          { return "erased" }
func (DamageDismissed) kind() Kind { return "damage_dismissed" }

func init() { register(Forgotten{}, Erased{}, DamageDismissed{}) }
