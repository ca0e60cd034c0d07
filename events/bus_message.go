package events

// BusMessage is a message sent through ccbus.
type BusMessage struct {
	ID   MessageID `msgpack:"id" json:"id"`
	From Party     `msgpack:"f" json:"from"`
	Body string    `msgpack:"b,omitempty" json:"body"`
	// ExpiresAt ends the time to live.
	ExpiresAt   Time `msgpack:"x,omitempty" json:"expiresAt"`
	NoRetry     bool `msgpack:"nr,omitempty" json:"noRetry,omitempty"`
	Steer       bool `msgpack:"st,omitempty" json:"steer,omitempty"`
	ExplicitAck bool `msgpack:"ea,omitempty" json:"explicitAck,omitempty"`
	Wake        bool `msgpack:"w,omitempty" json:"wake,omitempty"`
	Notify      bool `msgpack:"nt,omitempty" json:"notify,omitempty"`
	// Path is the PATH of a client that is woken for it. Empty is the daemon's.
	Path string `msgpack:"pa,omitempty" json:"path,omitempty"`
	// Notice: the bus itself reports on another message.
	Notice bool `msgpack:"no,omitempty" json:"notice,omitempty"`
	// ResendOf is the unanswered input that this repeats.
	ResendOf MessageID `msgpack:"ro,omitempty" json:"resendOf,omitempty"`
}

// Delivery is one attempt at handing Mail to a session.
type Delivery struct {
	BusMessage
	To      SessionID
	Attempt int
}

// MessageStored accepts mail for the frame's session.
type MessageStored struct {
	Message BusMessage `msgpack:"m" json:"mail"`
}

// DeliveryStarted is logged before the mail is written to the client, so that after
// a crash the client is assumed to have it until its files show otherwise.
type DeliveryStarted struct {
	ID      MessageID `msgpack:"id" json:"id"`
	Attempt int       `msgpack:"n" json:"attempt"`
	// Woke: a process is started to take it.
	Woke bool `msgpack:"w,omitempty" json:"woke,omitempty"`
}

// DeliveryFailed says that the client certainly did not get the mail. It spends no attempt.
type DeliveryFailed struct {
	ID     MessageID `msgpack:"id" json:"id"`
	Detail string    `msgpack:"d" json:"detail"`
}

// NeverShown says that the client was handed the mail and has no trace of it.
type NeverShown struct {
	ID     MessageID `msgpack:"id" json:"id"`
	Reason Reason    `msgpack:"r" json:"reason"`
	Detail string    `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// Nacked ends a message for good: it expired, was cancelled or turned away, or
// the receiving agent declined it.
type Nacked struct {
	ID     MessageID `msgpack:"id" json:"id"`
	Reason Reason    `msgpack:"r" json:"reason"`
	Detail string    `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// Confirmed is the receiving agent's own ack. It counts when its turn completes.
type Confirmed struct {
	ID    MessageID `msgpack:"id" json:"id"`
	Reply string    `msgpack:"r,omitempty" json:"reply,omitempty"`
}

// Replied is a message that the receiving agent addressed to the mail's sender.
type Replied struct {
	ID   MessageID `msgpack:"id" json:"id"`
	Text string    `msgpack:"t" json:"text"`
}

// NoticeSettled says that the sender of a settled message has been told, or need not be.
type NoticeSettled struct {
	ID MessageID `msgpack:"id" json:"id"`
}

// Dismissed strikes an input off the unanswered list.
type Dismissed struct {
	ID MessageID `msgpack:"id" json:"id"`
}
