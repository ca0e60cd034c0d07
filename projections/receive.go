package projections

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Receive logs a message from another machine, as stored or as nacked, unless the log has its id already.
type Receive struct {
	To events.SessionID
	// Message has its sender's machine in From. TTL is what is left of its time to live.
	Message events.BusMessage
	TTL     time.Duration
	Disk    Disk
	// Revoked means that the key which has sent the message is revoked.
	Revoked bool
}

func (c Receive) decide(d *decision) error {
	m, from := c.Message, c.Message.From.Machine
	to, known := d.Session(c.To)
	if repeated, _ := d.repeats(Recipient{Session: to}, m); repeated || !known {
		return nil
	}
	objection := d.objectionTo(from)
	if err := bus.CheckBody(m.Body); c.Revoked {
		objection = revokedWords(from)
	} else if objection == "" && err != nil {
		objection = err.Error()
	}
	if m.Wake && !c.Revoked {
		objection = cmp.Or(d.objectionToWake(c.To, m), objection)
	}
	if !m.Wake || objection != "" {
		m.Wake, m.Agent = false, ""
	}
	if !events.SubjectSafe(m.MovedFrom) {
		m.MovedFrom, m.Untried = "", false
	}
	if _, own := d.ReceivedFrom(from, m.ResendOf); !own || objection != "" {
		m.ResendOf = ""
	}
	m.ExpiresAt = d.now.Add(c.TTL)
	switch {
	case objection != "":
		// The refusal is logged so that it stands, but with no text that could be resent.
		m.Body = ""
		d.logStored(Recipient{Session: to}, m, events.Nacked{ID: m.ID, Reason: events.ReasonRefused, Detail: objection})
	case c.TTL <= 0:
		detail := fmt.Sprintf("its time to live ran out before it reached machine %s", d.machine)
		d.logStored(Recipient{Session: to}, m, events.Nacked{ID: m.ID, Reason: events.ReasonExpired, Detail: detail})
	default:
		d.storeOrNack(Recipient{Session: to}, m, true)
	}
	return c.Disk.check(len(m.Body))
}

// Received returns the receipt to send back once c has been decided and applied. A message
// that has no place in the log gets a refusal that is not logged either.
func (st *State) Received(c Receive, now events.Time) bus.Receipt {
	to, known := st.Session(c.To)
	r, own := st.ReceivedFrom(c.Message.From.Machine, c.Message.ID)
	detail := fmt.Sprintf("machine %s has no such session", st.machine)
	if known {
		// The receipt of another message must never pass for this one's.
		if _, differs := st.repeats(Recipient{Session: to}, c.Message); own && (differs == nil || r.State == bus.Nacked) {
			return r
		}
		detail = fmt.Sprintf("machine %s has another message with this id; send it with another --id", st.machine)
	}
	at := TimeOf(now)
	return bus.Receipt{
		MessageID: c.Message.ID, SessionID: c.To, Machine: st.machine, Source: bus.FromBus, From: SenderOf(c.Message.From),
		State: bus.Nacked, Reason: bus.ReasonRefused, Detail: bus.Text(detail), SentAt: at, SettledAt: at, Revision: 1,
		History: []bus.Change{{At: at, State: bus.Nacked, Reason: bus.ReasonRefused}},
	}
}

// ReceivedFrom returns the receipt of a message, if that came from a given other machine.
func (st *State) ReceivedFrom(from bus.Machine, id events.MessageID) (bus.Receipt, bool) {
	if m := st.busMessages[id]; m != nil && m.Bus.From.Remote && m.Bus.From.Machine == from {
		return st.receipt(m), true
	}
	return bus.Receipt{}, false
}
