package events

import (
	"cmp"
	"strings"
)

// Source says where a message came from.
type Source string

// The sources of a message.
const (
	// FromBus marks a bus message, which was sent through ccbus.
	FromBus Source = "bus"
	// FromPeer marks a peer message, which another session sent with its client's own tool.
	FromPeer Source = "peer"
	// FromUser marks a prompt, whether typed, scripted or scheduled.
	FromUser Source = "user"
	// FromClient marks a wake-up or a command of the client itself. It counts as a generation, and has no receipt.
	FromClient Source = "client"
)

// Reason says why an attempt or a message failed.
type Reason string

// The reasons for a retry or a nack.
const (
	ReasonUsageLimited  Reason = "usage_limited"
	ReasonRateLimited   Reason = "rate_limited"
	ReasonError         Reason = "error"
	ReasonSessionExited Reason = "session_exited"
	ReasonDropped       Reason = "dropped"
	ReasonInterrupted   Reason = "interrupted"
	ReasonRefused       Reason = "refused"
	ReasonDeclined      Reason = "declined"
	ReasonNeedsInput    Reason = "needs_input"
	ReasonUnconfirmed   Reason = "unconfirmed"
	ReasonExpired       Reason = "expired"
	ReasonCancelled     Reason = "cancelled"
	ReasonSealed        Reason = "sealed"
	ReasonSuperseded    Reason = "superseded"
	ReasonMoved         Reason = "moved"
)

// MarshalJSON writes the absence of a reason as null.
func (r Reason) MarshalJSON() ([]byte, error) { return NullIfEmpty(r) }

// Party is a sender: a session, or a person who has only a name.
type Party struct {
	Name    string    `msgpack:"n,omitempty" json:"name"`
	Session SessionID `msgpack:"s,omitempty" json:"sessionId"`
	Machine Machine   `msgpack:"m,omitempty" json:"machine"`
	// Remote marks a sender on another machine. The hub proves its Machine, but not its Name or Session.
	// Comparing machine names cannot replace this flag, since a machine's name changes when it joins a hub.
	Remote bool `msgpack:"r,omitempty" json:"remote,omitempty"`
	// Named means that the sender has chosen the Name, which is then not that of its Session.
	Named bool `msgpack:"c,omitempty" json:"named,omitempty"`
}

// Label names the sender to a reader. A remote sender's label ends in its machine's name, so that
// another machine cannot pose as a sender of this machine or of a third.
func (p Party) Label() string {
	name := cmp.Or(p.Name, string(p.Session))
	if at := "@" + string(p.Machine); p.Remote && !strings.HasSuffix(name, at) {
		return name + at
	}
	return name
}

// Key identifies the sender, whatever its session is called at the moment.
func (p Party) Key() Digest {
	if p.Remote {
		return DigestOf(string(p.Machine) + "@" + cmp.Or(string(p.Session), p.Name))
	}
	if p.Session != "" {
		return DigestOf(string(p.Session))
	}
	return DigestOf(p.Name)
}

// Message is anything that a session is given to act on, as the session's own files show it.
type Message struct {
	// ID is ccbus's id for a bus message, and the client's id for any other message. If the client has
	// given no id yet, the adapter derives one that is the same each time it reads the record.
	ID MessageID `msgpack:"id" json:"id"`
	// Was is the ID under which the adapter reported this message before, if that differs.
	Was    MessageID `msgpack:"w,omitempty" json:"was,omitempty"`
	Source Source    `msgpack:"s,omitempty" json:"source,omitempty"`
	// Attempt is read from the mark that ccbus puts on a bus message. It is zero for any other message.
	Attempt int    `msgpack:"n,omitempty" json:"attempt,omitempty"`
	From    Party  `msgpack:"f,omitempty" json:"from,omitzero"`
	Preview string `msgpack:"p,omitempty" json:"preview,omitempty"`
	Digest  Digest `msgpack:"d,omitempty" json:"-"`
	// Offset lets the adapter find the whole text again.
	Offset int64 `msgpack:"o,omitempty" json:"-"`
	At     Time  `msgpack:"at,omitempty" json:"at"`
}

// MessageHeld says that a message waits for a person's approval.
type MessageHeld struct {
	Message Message `msgpack:"i" json:"input"`
	// Detail says how a person can let the message in.
	Detail string `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// MessageQueued says that the session shows a message in its queue.
type MessageQueued struct {
	Message Message `msgpack:"i" json:"input"`
}

// MessageTaken says that the open turn carries a message, so that the turn's outcome decides the receipt.
type MessageTaken struct {
	Message Message `msgpack:"i" json:"input"`
	// Turn identifies the turn, since several may be open.
	Turn TurnKey `msgpack:"k,omitempty" json:"-"`
	// Inherited means that the turn began in another session, whose conversation this session continues.
	Inherited bool `msgpack:"h,omitempty" json:"inherited,omitempty"`
}

// MessageLost says that a message left the session without a turn taking it.
type MessageLost struct {
	Message Message `msgpack:"i" json:"input"`
	Reason  Reason  `msgpack:"r" json:"reason"`
	Detail  string  `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// PeerSent says that the session sent a peer message to another session. The sender's record gives the
// message a receipt even if the receiver never records it.
type PeerSent struct {
	Message Message   `msgpack:"i" json:"input"`
	To      SessionID `msgpack:"to" json:"to"`
}

func (MessageHeld) kind() Kind   { return "input_held" }
func (MessageQueued) kind() Kind { return "input_queued" }
func (MessageTaken) kind() Kind  { return "input_taken" }
func (MessageLost) kind() Kind   { return "input_lost" }
func (PeerSent) kind() Kind      { return "peer_sent" }

func init() { register(MessageHeld{}, MessageQueued{}, MessageTaken{}, MessageLost{}, PeerSent{}) }
