package bus

import "github.com/ccbus/ccbus/events"

// ReceiptState says how far a message has come.
type ReceiptState string

// The states of a message.
const (
	// Stored: the message is on disk in the bus. The session may not have seen it.
	Stored ReceiptState = "stored"
	// Held: the receiving session wants a person to approve the message.
	Held ReceiptState = "held"
	// Queued: the session's own records show the message in its queue.
	Queued ReceiptState = "queued"
	// Processing: a turn has taken the message.
	Processing ReceiptState = "processing"
	// Retrying: an attempt failed, and the message will be tried again.
	Retrying ReceiptState = "retrying"
	// Acked is final: the turn that carried the message completed. That does not prove that the work is right, or finished.
	Acked ReceiptState = "acked"
	// Nacked is final, with a reason. Part of the work may have been done.
	Nacked ReceiptState = "nacked"
)

// Final reports whether the state can no longer change.
func (s ReceiptState) Final() bool { return s == Acked || s == Nacked }

// Location says where a pending message for another machine's session is.
type Location = events.Location

// The locations of a message, in the order in which it passes them.
const (
	// AtSender: the message has never left its sender's machine, so a cancel needs no other machine.
	AtSender Location = "sender"
	// InTransit: the message has been sent, and nobody has confirmed that it has arrived.
	InTransit Location = "transit"
	// InHub: the hub has stored the message while its owner was away.
	InHub Location = "hub"
	// AtOwner: the machine of its session has the message on disk.
	AtOwner Location = "owner"
)

// Sender is who sent a message.
type Sender struct {
	Name      Text      `json:"name"`
	SessionID SessionID `json:"sessionId"`
	Machine   Machine   `json:"machine"`
}

// Change is one step in a receipt's history.
type Change struct {
	At     Time         `json:"at"`
	State  ReceiptState `json:"state"`
	Reason Reason       `json:"reason"`
}

// Receipt is the view of how far one message has come.
type Receipt struct {
	MessageID MessageID `json:"messageId"`
	// FormerID is the id that ccbus gave the message before the client revealed its own id for it.
	FormerID MessageID `json:"formerId,omitempty"`
	// Key is the ID that the message was sent with, if its sender chose one. Only the sender's machine has it.
	Key       Text      `json:"key"`
	SessionID SessionID `json:"sessionId"`
	Machine   Machine   `json:"machine"`
	Source    Source    `json:"source"`
	From      Sender    `json:"from"`
	Preview   Text      `json:"preview"`

	State  ReceiptState `json:"state"`
	Reason Reason       `json:"reason"`
	// Detail says what the message waits for, or why it failed.
	Detail Text `json:"detail"`
	// Location is set while a message that this machine has sent to another is pending.
	Location Location `json:"location,omitempty"`
	// NeedsPerson is true if the message cannot go on until a person acts.
	NeedsPerson bool   `json:"needsPerson"`
	Attempts    int    `json:"attempts"`
	RetryAt     Time   `json:"retryAt"`
	Generation  uint64 `json:"generation"`
	// Tokens are those of the turns that carried the message, in all attempts. It is nil until the client has told of any.
	Tokens *Tokens `json:"tokens"`
	// Reply is the last text of the turn that acked a bus message.
	Reply Text `json:"reply"`
	// Replies are what the agent sent to the sender with its client's own tool.
	Replies           []string `json:"replies,omitempty"`
	BackgroundPending bool     `json:"backgroundPending"`
	// IsUnanswered is true if the message was nacked by nobody's choice, and has been neither resent nor dismissed.
	IsUnanswered bool      `json:"isUnanswered"`
	ResentAs     MessageID `json:"resentAs,omitempty"`
	// MovedTo is the session of the message ResentAs, if that is another session. A wait then goes on with that message.
	MovedTo SessionID `json:"movedTo,omitempty"`

	SentAt    Time     `json:"sentAt"`
	SettledAt Time     `json:"settledAt"`
	History   []Change `json:"history"`
	Revision  uint64   `json:"revision"`
}

// Address returns the address of the receipt's session, as Session.Address does.
func (r Receipt) Address() string {
	return events.Address{Machine: r.Machine, Session: r.SessionID}.String()
}
