package events

// Moved gives a pending bus message of the frame's session to another session, under a new id. One event
// ends the first message and stores the second, so that no damage to the log can leave both, or neither.
type Moved struct {
	ID MessageID `msgpack:"id" json:"id"`
	To SessionID `msgpack:"to" json:"to"`
	As MessageID `msgpack:"as" json:"as"`
	// By asked for the move, in the request with the key Request.
	By      Party      `msgpack:"by" json:"by"`
	Request RequestKey `msgpack:"k" json:"request"`
}

// DeliveriesPaused keeps a session's messages in the bus while some are taken back for a move. A zero Until ends the pause.
type DeliveriesPaused struct {
	Until Time `msgpack:"u,omitempty" json:"until,omitempty"`
}

// TakenBack says that a message has left its client's queue, and waits in the bus again.
type TakenBack struct {
	ID MessageID `msgpack:"id" json:"id"`
}

// MovedAway ends a pending message, or marks a nacked one as resent, since it goes on outside this machine. To is
// zero if the message is handed back to the machine that sent it. The rest is as in Moved.
type MovedAway struct {
	ID      MessageID  `msgpack:"id" json:"id"`
	To      Address    `msgpack:"to" json:"to"`
	By      Party      `msgpack:"by" json:"by"`
	Request RequestKey `msgpack:"k" json:"request"`
}

// RedirectRequested says, on BusSession, where some remote messages go if their owner hands them back.
type RedirectRequested struct {
	IDs []MessageID `msgpack:"ids,omitempty" json:"ids"`
	To  Address     `msgpack:"to" json:"to"`
	// Key is as in RemoteMessageStored.
	Key     string     `msgpack:"key,omitempty" json:"key,omitempty"`
	Request RequestKey `msgpack:"k" json:"request"`
}

func (MovedAway) kind() Kind         { return "moved_away" }
func (RedirectRequested) kind() Kind { return "redirect_requested" }
func (Moved) kind() Kind             { return "moved" }
func (DeliveriesPaused) kind() Kind  { return "deliveries_paused" }
func (TakenBack) kind() Kind         { return "taken_back" }

func init() { register(Moved{}, DeliveriesPaused{}, TakenBack{}, MovedAway{}, RedirectRequested{}) }
