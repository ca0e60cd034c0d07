package link

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Host is the daemon as its link sees it. Whatever must outlive a crash is in the
// host's log, and not in the link. The link holds none of its locks while it calls the host.
type Host interface {
	TaskHost

	// Views returns this machine's sessions, and the public form of their receipts that are pending or
	// have settled since a time.
	Views(since time.Time) ([]bus.Session, []bus.Receipt)
	// Tasks returns every task of the log.
	Tasks() []bus.Task
	// ShowTasks passes on all of the other machines' tasks, and the tombstones that have come since the last call. WithdrawTasks says that this has ended.
	ShowTasks(ctx context.Context, f projections.Fleet, removed []bus.Task) error
	WithdrawTasks()
	// Watched returns the machines whose views have subscribers here, or bus.Everyone.
	Watched(ctx context.Context) []bus.Machine
	// Show passes on changes of those machines' views, in order. With none, it says that a mirror has changed.
	Show(sessions []bus.Session, receipts []bus.Receipt)
	// Withdraw takes back all that was shown of some machines, or of bus.Everyone, and could still change. That
	// includes what earlier runs have shown. It may raise a session's revision by one.
	Withdraw(machines []bus.Machine) error

	// Waiting has an entry for each machine whose outbox is not empty. The entry counts
	// the messages that the machine has not confirmed, and so may be zero.
	Waiting() map[bus.Machine]int
	// Outbox returns the remote messages for a machine that are not final, oldest first.
	Outbox(to bus.Machine) []Outgoing
	// Settle records the owner's receipts for remote messages from this machine.
	Settle(owner bus.Machine, receipts []bus.Receipt, proofs projections.Proofs) error
	// Locate commits a projections.Routes, Depart or StoredInHub.
	Locate(projections.Command) error
	// Abandon nacks remote messages whose owner may never report their outcome.
	Abandon(owner bus.Machine, ids []bus.MessageID, cause projections.AbandonCause) error

	// Accept logs another machine's message, as stored or as refused, unless its id is
	// in the log already.
	Accept(ctx context.Context, from bus.Machine, message Message) (bus.Receipt, error)
	// Accepted returns the receipt of a message that Accept has logged.
	Accepted(from bus.Machine, id bus.MessageID) (bus.Receipt, bool)

	// Proofs returns what goes with some receipts to the sender of their messages.
	Proofs(receipts []bus.Receipt) projections.Proofs
	// InDoubt returns, by owner, the remote messages that were abandoned and may have run.
	InDoubt() map[bus.Machine][]bus.MessageID
	// ReceiptInDoubt returns the receipt of a message that a member is in doubt of.
	ReceiptInDoubt(member bus.Machine, id bus.MessageID) (bus.Receipt, bool)
	// Correspondents returns the machines whose messages Accept has logged.
	Correspondents() []bus.Machine

	// HasRevoked reports whether Revoke has been called for a key, in any run.
	HasRevoked(key string) bool
	// Revoke ends what a revoked machine has asked for.
	Revoke(projections.MemberRevoked) error
	// RosterHeard says that Revoke has been called for each revocation that the hub knows of.
	RosterHeard() error
	// Refuse is Accept for a message from a key that is revoked.
	Refuse(ctx context.Context, from bus.Machine, message Message) error

	// Waits says which sessions of this machine wait for which sessions.
	Waits() projections.Waits
	// Answer serves another machine's request. After a restart it may get the same request again.
	Answer(ctx context.Context, from bus.Machine, verb string, request json.RawMessage, report func(bus.Progress)) (json.RawMessage, error)
}

// Message is a remote message as it travels to the machine that owns its session.
type Message struct {
	ID      bus.MessageID `json:"id"`
	Session bus.SessionID `json:"session"`
	From    Sender        `json:"from"`
	Body    string        `json:"body"`
	// TTL is what is left of the time to live, so that no two machines' clocks are
	// compared. It may be negative.
	TTL         time.Duration `json:"ttl"`
	NoRetry     bool          `json:"noRetry,omitempty"`
	Steer       bool          `json:"steer,omitempty"`
	ExplicitAck bool          `json:"explicitAck,omitempty"`
	ResendOf    bus.MessageID `json:"resendOf,omitempty"`
	// The rest is as in events.BusMessage. Agent names one of the owner's profiles.
	MovedFrom bus.SessionID `json:"movedFrom,omitempty"`
	Untried   bool          `json:"untried,omitempty"`
	Wake      bool          `json:"wake,omitempty"`
	Agent     bus.AgentName `json:"agent,omitempty"`
}

// Outgoing is a remote message in its sender's outbox.
type Outgoing struct {
	Message
	// Key is the owner's nkey at the time of sending, since its name may pass to another machine.
	Key string
	// Confirmed means that a receipt has come back, so the owner has the message on disk.
	Confirmed bool
	// HasNotLeft means that the message may still be cancelled here, and so must not be published.
	HasNotLeft bool
}

// Sender is the author of a message or request, as the sending machine states it.
// It has no field for the machine, which the encryption proves.
type Sender struct {
	Name    string        `json:"name"`
	Session bus.SessionID `json:"session,omitempty"`
}

// SenderOf returns what another machine is told of a party.
func SenderOf(p events.Party) Sender { return Sender{p.Name, p.Session} }

// On returns the sender as a party of a machine. The name is cut to leave room for the machine's.
func (s Sender) On(machine bus.Machine) events.Party {
	p := events.Party{Name: fmt.Sprintf("%.100s", strings.TrimSpace(s.Name)), Machine: machine, Remote: true}
	if events.SubjectSafe(s.Session) {
		p.Session = s.Session
	}
	return p
}
