package events

import (
	"cmp"
	"strings"
)

// Source says where an input came from.
type Source string

// The sources of input.
const (
	// FromBus: mail sent through ccbus.
	FromBus Source = "bus"
	// FromPeer: a client's own cross-session message.
	FromPeer Source = "peer"
	// FromUser: a typed, scripted or scheduled prompt.
	FromUser Source = "user"
	// FromClient: a wake-up or command of the client's own. It counts as a
	// generation, and has no receipt.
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
)

// MarshalJSON writes the absence of a reason as null.
func (r Reason) MarshalJSON() ([]byte, error) { return NullIfEmpty(r) }

// Party is a sender: a session, or a person with a name alone.
type Party struct {
	Name    string    `msgpack:"n,omitempty" json:"name"`
	Session SessionID `msgpack:"s,omitempty" json:"sessionId"`
	Machine Machine   `msgpack:"m,omitempty" json:"machine"`
	// Remote: it spoke through the hub, which proves Machine alone. Names are not
	// compared to tell, since this machine's changes when it joins.
	Remote bool `msgpack:"r,omitempty" json:"remote,omitempty"`
}

// Label names the sender to a reader. Another machine's word for a name must not pass
// for a sender of this one, or of a third.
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

// Message is one thing that a session was asked, as its own files show it.
type Message struct {
	// ID is the bus's id for bus mail, else the client's own. Where the client has
	// none yet, the adapter derives one that is the same each time it reads the record.
	ID MessageID `msgpack:"id" json:"id"`
	// Was is the ID under which this input was reported before, if that differs.
	Was    MessageID `msgpack:"w,omitempty" json:"was,omitempty"`
	Source Source    `msgpack:"s,omitempty" json:"source,omitempty"`
	// Attempt is read from the mark on bus mail, and is zero for all else.
	Attempt int    `msgpack:"n,omitempty" json:"attempt,omitempty"`
	From    Party  `msgpack:"f,omitempty" json:"from,omitzero"`
	Preview string `msgpack:"p,omitempty" json:"preview,omitempty"`
	Digest  Digest `msgpack:"d,omitempty" json:"-"`
	// Offset lets the adapter find the whole text again.
	Offset int64 `msgpack:"o,omitempty" json:"-"`
	At     Time  `msgpack:"at,omitempty" json:"at"`
}

// MessageHeld says that an input waits for a person's approval.
type MessageHeld struct {
	Message Message `msgpack:"i" json:"input"`
	// Detail names what lets it in.
	Detail string `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// MessageQueued says that the session shows an input in its queue.
type MessageQueued struct {
	Message Message `msgpack:"i" json:"input"`
}

// MessageTaken says that the open turn carries an input.
type MessageTaken struct {
	Message Message `msgpack:"i" json:"input"`
	// Turn says which turn, where several may be open.
	Turn TurnKey `msgpack:"k,omitempty" json:"-"`
	// Inherited: the turn began in another session, which has handed its conversation to this one.
	Inherited bool `msgpack:"h,omitempty" json:"inherited,omitempty"`
}

// MessageLost says that an input left the session without a turn taking it.
type MessageLost struct {
	Message Message `msgpack:"i" json:"input"`
	Reason  Reason  `msgpack:"r" json:"reason"`
	Detail  string  `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// PeerSent says that the session sent Input to another with its client's own
// tool. It gives a receipt even to a message that the receiver never records.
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
