package projections

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Recall is the effect that reads the whole text of a message from a transcript again.
// When the dispatcher runs it, to adopt a peer message, its result is [Adopt].
type Recall struct {
	// Receipt is the message's. Message says where its text is in the files of Recorded.
	Receipt  bus.Receipt
	Message  events.Message
	Recorded events.SessionID
}

// Terms implements [Effect].
func (e Recall) Terms() events.EffectStarted {
	return terms(SessionEntity(e.Receipt.SessionID).Key(), events.Repeat, time.Minute, "recall %s", e.Message.ID)
}

// RecallFor returns what must be read before a message can be resent, or nil if nothing must.
func (st *State) RecallFor(r bus.Receipt) *Recall {
	m := st.messageOf(r)
	if m == nil || m.Bus != nil || m.State != bus.Nacked || m.ResentAs != "" {
		return nil
	}
	return &Recall{
		Receipt: st.receipt(m), Recorded: cmp.Or(m.RecordedIn, m.session),
		Message: events.Message{ID: m.ID, Source: m.Source, From: m.From, Preview: m.Preview, Digest: m.Digest, Offset: m.Offset, At: m.SentAt},
	}
}

// Recalled is a text that was read again, or why it could not be.
type Recalled struct {
	Text    string
	Failure error
}

// Resend sends a nacked message again as a bus message, in its first sender's name if that is known.
type Resend struct {
	Receipt bus.Receipt
	// Recalled is needed if RecallFor asked for it.
	Recalled Recalled
	// By, with its Path, asks for the resend.
	By   events.Party
	Path string
	To   Recipient
	// Heard is as in Destination.
	Heard Heartbeat
	Disk  Disk
	// Elsewhere means that the request has named To, which is to be another session than the message's.
	Elsewhere bool
}

// ResendID returns the id of a message's resend. It is the same on the sender's machine
// and on the owner's, so that a message is resent once.
func ResendID(r bus.Receipt) events.MessageID {
	return cmp.Or(r.ResentAs, events.DeriveID("resend", string(r.SessionID), string(r.MessageID)))
}

func (c Resend) decide(d *decision) error {
	r := c.Receipt
	if c.Elsewhere {
		if r = d.Followed(r); d.hasArrived(r, c.To.Session) && (r.State != bus.Nacked || r.MessageID != c.Receipt.MessageID) {
			return nil
		}
		if err := c.checkElsewhere(d); err != nil {
			return err
		}
	}
	switch {
	case r.State != bus.Nacked:
		return conflict("message %s is %s, and only one that is nacked can be resent", r.MessageID, r.State)
	case r.ResentAs != "":
		return nil
	case d.isForgotten(r.SessionID, r.MessageID):
		return erased(r.MessageID)
	}
	if err := d.remoteMessageOf(r).checkEnded(); err != nil {
		return err
	}
	original, err := c.original(d.State)
	if err != nil {
		return fmt.Errorf("the text of message %s cannot be read again: %w", r.MessageID, err)
	}
	if original.From.Name == "" && original.From.Session == "" {
		original.From = c.By
	}
	wake := original.Wake && d.mayStart(c.By) && d.mayStart(original.From)
	request := bus.Message{ID: original.SendKey, Body: original.Body, ExplicitAck: original.ExplicitAck, Notify: original.Notify, Wake: wake}
	m, err := d.compose(ResendID(r), original.From, request, cmp.Or(c.Path, original.Path))
	if err != nil {
		return err
	}
	if m.ResendOf = r.MessageID; c.Elsewhere && c.To.Machine != d.machine {
		m.ID, m.MovedFrom = awayID(r.MessageID), r.SessionID
		d.log(r.SessionID, events.MovedAway{ID: r.MessageID, To: AddressOf(c.To.Session), By: c.By})
		return cmp.Or(d.checkTakes(Destination{c.To, c.Heard}, []events.BusMessage{m}), d.store(c.To, m, c.Disk))
	} else if c.Elsewhere {
		m.MovedFrom, c.To.Session = r.SessionID, d.Current(c.To.SessionID)
	}
	return d.store(c.To, m, c.Disk)
}

// checkElsewhere refuses a resend to another session for the reasons for which a move is refused.
func (c Resend) checkElsewhere(d *decision) error {
	r, to := d.Latest(c.Receipt), d.Successor(c.To.SessionID)
	switch m := d.messageOf(r); {
	case r.Machine != d.machine:
		return hasLeftMachine(r)
	case !r.State.Final():
		return conflict("message %[1]s is %[2]s, and only one that is nacked can be resent; `ccbus move %[1]s --to %[3]s` moves it", r.MessageID, r.State, to)
	case r.ResentAs != "":
		return checkResendable(r)
	case d.Successor(r.SessionID) == to:
		return badRequest("message %s was for the session %s; to send it there again, name no session", r.MessageID, to)
	case m == nil || r.State != bus.Nacked:
		return nil
	case c.To.Machine != d.machine:
		return cmp.Or(checkLeaves(m, c.By, nil), d.Sessions[m.session].checkMovable(m, d.now))
	default:
		return cmp.Or(d.checkMayRedirect(c.By, m), d.Sessions[m.session].checkMovable(m, d.now), d.checkTarget(d.Sessions[to], 1))
	}
}

// checkResendable refuses to resend a message to another session, unless it is nacked and has not been resent.
func checkResendable(r bus.Receipt) error {
	switch {
	case r.State != bus.Nacked:
		return conflict("message %s is %s, and only one that is nacked can be resent; `ccbus move` moves one that is pending", r.MessageID, r.State)
	case r.ResentAs != "":
		return conflict("message %s has been sent again already, as %s; move or resend that one", r.MessageID, r.ResentAs)
	}
	return nil
}

func erased(id events.MessageID) error {
	return conflict("the text of message %s has been erased with `ccbus forget`, so it cannot be resent", id)
}

// ResendIsEarly is MoveIsEarly for a resend to another session.
func (st *State) ResendIsEarly(r bus.Receipt, now events.Time) bool {
	m := st.messageOf(r)
	return m != nil && st.Sessions[m.session].justCut(m, now)
}

// ResendAnswer returns the receipt that answers a resend which has been decided and applied.
func (st *State) ResendAnswer(c Resend) bus.Receipt {
	if c.Elsewhere {
		return st.Followed(c.Receipt)
	}
	r, _ := st.Receipt(ResendID(c.Receipt))
	return r
}

// original returns the sender, the text and the flags of the message that is resent.
func (c Resend) original(st *State) (events.BusMessage, error) {
	switch p, m := st.remoteMessageOf(c.Receipt), st.messageOf(c.Receipt); {
	case p != nil:
		return p.Message, nil
	case m == nil:
		return events.BusMessage{}, errors.New("no transcript is known to hold it")
	case m.Bus == nil:
		return events.BusMessage{From: m.From, Body: c.Recalled.Text}, c.Recalled.Failure
	case m.Bus.Body == "":
		return events.BusMessage{}, errors.New("the text of a message that is not accepted is not kept")
	default:
		return *m.Bus, nil
	}
}

// Adopt resends a peer message that was dropped. If it cannot be resent, its sender gets
// the notice that it would get without the setting adoptPeerMessages.
type Adopt struct {
	Receipt  bus.Receipt
	Recalled Recalled
	Disk     Disk
}

func (c Adopt) decide(d *decision) error {
	m := d.messageOf(c.Receipt)
	if m == nil || !m.NoticeDue || !d.adopts(m) {
		return nil
	}
	resend := Resend{Receipt: d.receipt(m), Recalled: c.Recalled, By: ccbus, To: Recipient{Session: d.Current(m.session)}, Disk: c.Disk}
	if resend.decide(d) != nil || len(d.frames) == 0 {
		d.notify(m)
	}
	return nil
}

func (st *State) adopts(m *message) bool {
	return st.Settings.AdoptPeerMessages && m.Source == events.FromPeer && m.unanswered()
}
