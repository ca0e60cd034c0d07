package link

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// Host is the daemon as its link sees it. The link keeps nothing that must outlive
// a crash: the host's log does. It holds no lock of its own while it calls the host.
type Host interface {
	// Views returns this machine's sessions, and their receipts that are pending or
	// have settled since a time.
	Views(since time.Time) ([]bus.Session, []bus.Receipt)
	// Show passes on changes of the other machines' views, in order.
	Show(sessions []bus.Session, receipts []bus.Receipt)

	// Waiting has an entry for each machine with mail from here that is not final.
	// It counts what that machine has not confirmed.
	Waiting() map[bus.Machine]int
	// Outbox returns the mail for a machine that is not final, oldest first.
	Outbox(to bus.Machine) []Outgoing
	// Settle records what the owner says of mail from here.
	Settle(owner bus.Machine, receipts []bus.Receipt) error
	// Abandon nacks mail of which the owner will never say more.
	Abandon(owner bus.Machine, ids []bus.MessageID, detail string) error

	// Accept puts a letter on disk, as mail or as a refusal, unless its id is there already.
	Accept(ctx context.Context, from bus.Machine, letter Letter) (bus.Receipt, error)
	// Accepted returns the receipt of an id that Accept was given.
	Accepted(from bus.Machine, id bus.MessageID) (bus.Receipt, bool)

	// Waits says which sessions here wait for which.
	Waits() Waits
	// Answer serves another machine's request. It is repeated after a restart.
	Answer(ctx context.Context, from bus.Machine, verb wire.Verb, request json.RawMessage, report func(bus.Progress)) (json.RawMessage, error)
}

// Letter is mail on its way to the machine that owns its session.
type Letter struct {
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
}

// Sender is who speaks, in its machine's own word. The machine is proved, not stated.
type Sender struct {
	Name    string        `json:"name"`
	Session bus.SessionID `json:"session,omitempty"`
}

// SenderOf returns what another machine is told of a party.
func SenderOf(p events.Party) Sender { return Sender{p.Name, p.Session} }

// On returns the party that a sender on a machine is. Its name is cut to leave room for the machine's.
func (s Sender) On(machine bus.Machine) events.Party {
	p := events.Party{Name: fmt.Sprintf("%.100s", strings.TrimSpace(s.Name)), Machine: machine, Remote: true}
	if events.SubjectSafe(s.Session) {
		p.Session = s.Session
	}
	return p
}

// Waits has, for each session that is blocked in a wait, those that it waits for.
type Waits map[bus.SessionID][]bus.SessionID

// Outgoing is a letter in the sender's log.
type Outgoing struct {
	Letter
	// Key is the nkey that the owner had, since its name may pass to another machine.
	Key string
	// Confirmed: a receipt has come back, so the owner has it on disk.
	Confirmed bool
}
