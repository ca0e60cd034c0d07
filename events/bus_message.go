package events

// BusMessage is a message sent through ccbus. Its flags are those of bus.Message.
type BusMessage struct {
	ID   MessageID `msgpack:"id" json:"id"`
	From Party     `msgpack:"f" json:"from"`
	Body string    `msgpack:"b,omitempty" json:"body"`
	// SendKey is the key that the sender chose, if any. It stays on the sender's machine.
	SendKey string `msgpack:"sk,omitempty" json:"key,omitempty"`
	// ExpiresAt ends the time to live.
	ExpiresAt   Time `msgpack:"x,omitempty" json:"expiresAt"`
	NoRetry     bool `msgpack:"nr,omitempty" json:"noRetry,omitempty"`
	Steer       bool `msgpack:"st,omitempty" json:"steer,omitempty"`
	ExplicitAck bool `msgpack:"ea,omitempty" json:"explicitAck,omitempty"`
	Wake        bool `msgpack:"w,omitempty" json:"wake,omitempty"`
	Notify      bool `msgpack:"nt,omitempty" json:"notify,omitempty"`
	// Path is the PATH for a client that is woken for the message. Empty means the daemon's PATH.
	Path string `msgpack:"pa,omitempty" json:"path,omitempty"`
	// Agent is the profile with which a client is woken for the message, if any.
	Agent AgentName `msgpack:"ag,omitempty" json:"agent,omitempty"`
	// Notice marks a message in which ccbus tells a sender what became of another message.
	Notice bool `msgpack:"no,omitempty" json:"notice,omitempty"`
	// ForTask marks a task's own message to its worker.
	ForTask bool `msgpack:"ft,omitempty" json:"forTask,omitempty"`
	// ResendOf is the nacked message that this one repeats.
	ResendOf MessageID `msgpack:"ro,omitempty" json:"resendOf,omitempty"`
	// MovedFrom is the session of that message, if it is another. Untried means that no turn can have worked on it.
	MovedFrom SessionID `msgpack:"mf,omitempty" json:"movedFrom,omitempty"`
	Untried   bool      `msgpack:"ut,omitempty" json:"untried,omitempty"`
}

// Repeats reports whether a turn may have worked on an earlier message that this one goes on for. A message that has
// come from another machine's session has only MovedFrom.
func (m BusMessage) Repeats() bool { return (m.ResendOf != "" || m.MovedFrom != "") && !m.Untried }

// Delivery is one attempt at giving a bus message to a session's client.
type Delivery struct {
	BusMessage
	To      SessionID
	Attempt int
	// MayRepeat means that the log has lost frames, which may have had an earlier delivery.
	MayRepeat bool
}

// MessageStored accepts a bus message for the frame's session.
type MessageStored struct {
	Message BusMessage `msgpack:"m" json:"mail"`
}

// DeliveryStarted is logged before a message is written to the client. After a crash,
// the client is assumed to have the message until its files show otherwise.
type DeliveryStarted struct {
	ID      MessageID `msgpack:"id" json:"id"`
	Attempt int       `msgpack:"n" json:"attempt"`
	// Woke means that a process is started to take the message.
	Woke bool `msgpack:"w,omitempty" json:"woke,omitempty"`
	// Passenger means that the message asked for no wake, and goes to a process that is woken for another message.
	Passenger bool `msgpack:"p,omitempty" json:"passenger,omitempty"`
}

// DeliveryFailed says that the client certainly did not get a message. The delivery does not count as an attempt.
type DeliveryFailed struct {
	ID     MessageID `msgpack:"id" json:"id"`
	Detail string    `msgpack:"d" json:"detail"`
}

// WakeRanOut says that no turn took a message in time, so the process that was woken for it is let go.
type WakeRanOut struct {
	ID MessageID `msgpack:"id" json:"id"`
}

// NeverShown says that a message was delivered, and that the client's files have no trace of it.
type NeverShown struct {
	ID     MessageID `msgpack:"id" json:"id"`
	Reason Reason    `msgpack:"r" json:"reason"`
	Detail string    `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// RetractionRequested asks for a message to be taken out of the client's queue.
type RetractionRequested struct {
	// Then names the message, and is logged if the retraction succeeds.
	Then Nacked `msgpack:"t" json:"then"`
}

// RetractionFailed says that the client keeps a message that was to be taken back.
type RetractionFailed struct {
	ID     MessageID `msgpack:"id" json:"id"`
	Detail string    `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// Nacked ends a message for good, as when it expires, is cancelled or refused, or the receiving agent declines it.
type Nacked struct {
	ID     MessageID `msgpack:"id" json:"id"`
	Reason Reason    `msgpack:"r" json:"reason"`
	Detail string    `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// Confirmed is the receiving agent's own ack. It counts when the agent's turn completes.
type Confirmed struct {
	ID    MessageID `msgpack:"id" json:"id"`
	Reply string    `msgpack:"r,omitempty" json:"reply,omitempty"`
}

// Replied is a text that the receiving agent addressed to the sender of a message.
type Replied struct {
	ID   MessageID `msgpack:"id" json:"id"`
	Text string    `msgpack:"t" json:"text"`
}

// NoticeSettled says that the sender of a final message has been sent a notice, or needs none.
type NoticeSettled struct {
	ID MessageID `msgpack:"id" json:"id"`
}

// Dismissed strikes a message off the unanswered list.
type Dismissed struct {
	ID MessageID `msgpack:"id" json:"id"`
}

func (MessageStored) kind() Kind       { return "mail_stored" }
func (DeliveryStarted) kind() Kind     { return "handed_over" }
func (DeliveryFailed) kind() Kind      { return "hand_over_failed" }
func (WakeRanOut) kind() Kind          { return "wake_ran_out" }
func (NeverShown) kind() Kind          { return "never_shown" }
func (RetractionRequested) kind() Kind { return "retraction_requested" }
func (RetractionFailed) kind() Kind    { return "retraction_failed" }
func (Nacked) kind() Kind              { return "nacked" }
func (Confirmed) kind() Kind           { return "confirmed" }
func (Replied) kind() Kind             { return "replied" }
func (NoticeSettled) kind() Kind       { return "followed_up" }
func (Dismissed) kind() Kind           { return "dismissed" }

func init() {
	register(MessageStored{}, DeliveryStarted{}, DeliveryFailed{}, WakeRanOut{}, NeverShown{}, RetractionRequested{},
		RetractionFailed{}, Nacked{}, Confirmed{}, Replied{}, NoticeSettled{}, Dismissed{})
}
