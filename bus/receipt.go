package bus

import "github.com/ccbus/ccbus/events"

// ReceiptState says how far a message has come.
type ReceiptState string

// The states of a message.
const (
	// Stored: on disk in the bus. The session may not have seen it.
	Stored ReceiptState = "stored"
	// Held: the receiver wants a person to approve it.
	Held ReceiptState = "held"
	// Queued: the session itself shows it in its queue.
	Queued ReceiptState = "queued"
	// Processing: a turn has taken it up.
	Processing ReceiptState = "processing"
	// Retrying: an attempt failed, and it will go again.
	Retrying ReceiptState = "retrying"
	// Acked is final: the turn that carried it completed. That does not prove
	// that the work is right, or finished.
	Acked ReceiptState = "acked"
	// Nacked is final, with a reason. Part of the work may have been done.
	Nacked ReceiptState = "nacked"
)

// Final reports whether the state can no longer change.
func (s ReceiptState) Final() bool { return s == Acked || s == Nacked }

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

// Receipt is the view of one input.
type Receipt struct {
	MessageID MessageID `json:"messageId"`
	// FormerID is the id it had until the client revealed its own.
	FormerID  MessageID `json:"formerId,omitempty"`
	SessionID SessionID `json:"sessionId"`
	Machine   Machine   `json:"machine"`
	Source    Source    `json:"source"`
	From      Sender    `json:"from"`
	Preview   Text      `json:"preview"`

	State  ReceiptState `json:"state"`
	Reason Reason       `json:"reason"`
	// Detail says what it waits for, or why it failed.
	Detail Text `json:"detail"`
	// NeedsPerson: it cannot go on until a person acts.
	NeedsPerson bool   `json:"needsPerson"`
	Attempts    int    `json:"attempts"`
	RetryAt     Time   `json:"retryAt"`
	Generation  uint64 `json:"generation"`
	// Reply is the last text of the turn that acked bus mail.
	Reply Text `json:"reply"`
	// Replies are what the agent sent to the sender with its client's own tool.
	Replies           []string `json:"replies,omitempty"`
	BackgroundPending bool     `json:"backgroundPending"`
	// IsUnanswered: nacked by nobody's choice, and neither resent nor dismissed.
	IsUnanswered bool      `json:"isUnanswered"`
	ResentAs     MessageID `json:"resentAs,omitempty"`

	SentAt    Time     `json:"sentAt"`
	SettledAt Time     `json:"settledAt"`
	History   []Change `json:"history"`
	Revision  uint64   `json:"revision"`
}

// Address is that of the receipt's session.
func (r Receipt) Address() string {
	return events.Address{Machine: r.Machine, Session: r.SessionID}.String()
}
