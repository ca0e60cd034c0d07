package bus

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// Message is a request to send a text to one session.
type Message struct {
	To   string `json:"to"`
	Body string `json:"body"`
	// ID is a key that makes the send idempotent: the same key gives the same receipt, and is refused with
	// another body or target. Calls that take a message id take the key too. It has at most 1 KiB.
	ID string `json:"id,omitempty"`
	// TTL is how long the bus keeps trying. Default: the daemon's ttl, 8 days.
	TTL Duration `json:"ttl,omitempty"`
	// NoRetry makes the first failure final.
	NoRetry bool `json:"noRetry,omitempty"`
	// Steer lets the message pass earlier messages and join the running turn.
	Steer bool `json:"steer,omitempty"`
	// ExplicitAck tells the agent to ack or nack the message itself.
	ExplicitAck bool `json:"explicitAck,omitempty"`
	// Wake resumes a Gone session headlessly, so that it takes the message as a live session would. The
	// client's process gets the Caller's PATH, and few of the daemon's variables. It also holds for a pending
	// message with the same ID that was sent without it. Another machine uses its own PATH and profiles, and nacks
	// the message with ReasonRefused unless it takes tasks from this one.
	Wake bool `json:"wake,omitempty"`
	// Agent names the profile that Wake resumes the session with, as for [Client.WakeAs]. A resend or a move does not keep it.
	Agent AgentName `json:"agent,omitempty"`
	// Notify sends the sending session a notice on an ack too, with the reply.
	Notify bool `json:"notify,omitempty"`

	// AwaitAck waits until the receipt is final.
	AwaitAck bool `json:"awaitAck,omitempty"`
	// ReturnOnWaiting ends that wait when a person is needed.
	ReturnOnWaiting bool `json:"returnOnWaiting,omitempty"`
	// Timeout ends that wait. Zero: none.
	Timeout Duration `json:"timeout,omitempty"`
}

// RandomID returns an ID for a Message or a Broadcast that makes it safe to repeat, and that no receipt shows as its Key.
func RandomID() string { return events.MadeUpKey() }

var sendVerb = wire.Declare[Message, Receipt]("send", "The receipt").OnSession(func(m *Message) *string { return &m.To }, wire.ServedHere)

// Send stores a message, and returns its receipt once it is on disk.
//
// With AwaitAck it returns nil only for an acked message. With ErrNacked,
// ErrTimeout, ErrNeedsPerson, or an error after the message was stored, the
// latest receipt is returned too. A message stays pending when its wait ends.
//
// If the daemon is silent at the Timeout and has given no receipt, the error is ErrUnavailable.
// Whenever a message may have been stored without a receipt, the error says so, and gives its ID.
func (c *Client) Send(ctx context.Context, m Message) (Receipt, error) {
	if err := CheckBody(m.Body); err != nil {
		return Receipt{}, err
	}
	m.ID = cmp.Or(m.ID, RandomID())
	var latest Receipt
	// The name was resolved once; a repeat after a restart means the same session.
	ctx = onReceipt(ctx, func(r Receipt) { latest, m.To = r, r.Address() })
	receipt, doubt, err := callInDoubt(ctx, c, sendVerb, &m, &m.Timeout)
	switch {
	case err != nil && latest.MessageID == "":
		return latest, unconfirmed(err, doubt, m.ID)
	case err != nil:
		return latest, err
	case !m.AwaitAck:
		return receipt, nil
	}
	return receipt, verdict([]Receipt{receipt}, m.ReturnOnWaiting)
}

// CheckBody says why a text cannot be sent, if it cannot.
func CheckBody(body string) error {
	size := len(body)
	if size <= MaxBody {
		var encoded bytes.Buffer
		enc := json.NewEncoder(&encoded)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(body) // A string always encodes.
		size = encoded.Len() - len(`""`+"\n")
	}
	switch {
	case size > MaxBody:
		return Errorf(CodeBadRequest, "the message is too large: the limit is 256 KiB once JSON-encoded; put the text in a file and send its path")
	case strings.ContainsRune(body, 0):
		return Errorf(CodeBadRequest, "the message is not text: it has NUL bytes, as UTF-16 without a byte-order mark does; send it as UTF-8")
	case !utf8.ValidString(body):
		return Errorf(CodeBadRequest, "the message is not valid UTF-8")
	case strings.TrimSpace(body) == "":
		return Errorf(CodeBadRequest, "the message is empty")
	}
	return nil
}

// Broadcast is a message for every session that is not Gone, except the caller's.
type Broadcast struct {
	Body string `json:"body"`
	// Repo narrows the sessions as Filter.Repo does.
	Repo string `json:"repo,omitempty"`
	// Machine narrows them as Filter.Machine does.
	Machine Machine `json:"machine,omitempty"`
	// ID, TTL, NoRetry, Steer and Notify are as in Message.
	ID      string   `json:"id,omitempty"`
	TTL     Duration `json:"ttl,omitempty"`
	NoRetry bool     `json:"noRetry,omitempty"`
	Steer   bool     `json:"steer,omitempty"`
	Notify  bool     `json:"notify,omitempty"`
}

var broadcastVerb = wire.Declare[Broadcast, []Receipt]("broadcast", "Receipts")

// Broadcast sends a message to many sessions, and returns a receipt for each. If a session's inbox is
// sealed or full, its receipt is already nacked.
func (c *Client) Broadcast(ctx context.Context, b Broadcast) ([]Receipt, error) {
	if err := CheckBody(b.Body); err != nil {
		return nil, err
	}
	b.ID = cmp.Or(b.ID, RandomID())
	return call(ctx, c, broadcastVerb, b)
}
