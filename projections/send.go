package projections

import (
	"cmp"
	"errors"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Recipient is a session of any machine that a message is for.
type Recipient struct {
	bus.Session
	// OwnerKey is the public key of another machine. Unreachable says why no message can be stored for that machine.
	OwnerKey    string
	Unreachable error
	Route       events.Route
}

// Disk is how much room the store has. The zero Disk means that the system does not say.
type Disk struct {
	Dir  string
	Free uint64
}

// reserve is the room on the disk that new messages leave for receipts to settle in.
const reserve = 2 << 20

// check refuses bodies of a size while the disk is nearly full.
func (disk Disk) check(size int) error {
	if disk.Dir != "" && disk.Free < reserve+2*uint64(size) {
		return bus.Errorf(bus.CodeDiskFull, "the disk is full: %s has %d KiB free, so the message was not stored", disk.Dir, disk.Free>>10)
	}
	return nil
}

// Send stores a bus message, unless the log has it already.
type Send struct {
	ID      events.MessageID
	Message bus.Message
	From    events.Party
	To      Recipient
	// Path is the sender's PATH, for a session that the message wakes.
	Path string
	Disk Disk
}

func (c Send) decide(d *decision) error {
	m, err := d.compose(c.ID, c.From, c.Message, c.Path)
	if err != nil {
		return err
	}
	if repeated, err := d.repeats(c.To, m); repeated && err == nil && m.Wake {
		return d.wakeForRepeat(m)
	}
	if c.To.Machine == d.machine {
		if err := d.checkWakeAgent(c.To.SessionID, m.Agent); err != nil {
			return err
		}
	}
	return d.store(c.To, m, c.Disk)
}

// compose checks a request, and returns the message that it asks for.
func (d *decision) compose(id events.MessageID, from events.Party, request bus.Message, path string) (events.BusMessage, error) {
	m := events.BusMessage{
		ID: id, From: from, Body: request.Body, SendKey: events.ChosenKey(request.ID), ExpiresAt: d.expiresAt(request.TTL),
		NoRetry: request.NoRetry, Steer: request.Steer, ExplicitAck: request.ExplicitAck, Wake: request.Wake, Agent: request.Agent, Notify: request.Notify,
	}
	if m.Wake {
		m.Path = path
	}
	switch err := bus.CheckBody(m.Body); {
	case err != nil:
		return m, err
	case len(m.SendKey) > events.MaxSendKey:
		return m, badRequest("the key of --id has %d bytes, and the limit is 1 KiB", len(m.SendKey))
	case m.Agent != "" && !m.Wake:
		return m, badRequest("--agent names the profile that a session is woken with, so it needs --wake")
	case m.Notify && from.Session == "":
		return m, badRequest("--notify tells the sending session, and this command runs in none; use --await-ack")
	}
	return m, checkPath(m.Path)
}

// store logs a message, or refuses it. The log's one order decides between a message and a seal.
func (d *decision) store(to Recipient, m events.BusMessage, disk Disk) error {
	if repeated, err := d.repeats(to, m); repeated {
		return err
	}
	if err := cmp.Or(d.obstruction(to), disk.check(len(m.Body))); err != nil {
		return err
	}
	d.logStored(to, m)
	return nil
}

// storeOrNack gives a message a receipt even where store would refuse it. A sender that
// sees the receipt needs no notice of that nack.
func (d *decision) storeOrNack(to Recipient, m events.BusMessage, senderSeesReceipt bool) {
	err := d.obstruction(to)
	if err == nil {
		d.logStored(to, m)
		return
	}
	end := events.Nacked{ID: m.ID, Reason: events.ReasonRefused, Detail: err.Error()}
	if errors.Is(err, bus.ErrSealed) {
		end.Reason = events.ReasonSealed
	}
	if senderSeesReceipt {
		d.logStored(to, m, end, events.NoticeSettled{ID: m.ID})
	} else {
		d.logStored(to, m, end)
	}
}

// logStored logs a message in its session's frame, or in the outbox if another machine owns the session.
func (d *decision) logStored(to Recipient, m events.BusMessage, then ...events.Event) {
	session, stored := to.SessionID, events.Event(events.MessageStored{Message: m})
	if to.Machine != d.machine {
		session, stored = events.BusSession, events.RemoteMessageStored{Message: m, To: AddressOf(to.Session), Key: to.OwnerKey, Route: to.Route}
	}
	d.log(session, append([]events.Event{stored}, then...)...)
}

// repeats reports whether the log has a message's id already, and refuses another message under that id.
func (st *State) repeats(to Recipient, m events.BusMessage) (bool, error) {
	var sentTo string
	var digest events.Digest
	if p := st.Outbox.byID[m.ID]; p != nil {
		sentTo, digest = p.To.String(), p.Digest
	} else if earlier := st.busMessages[m.ID]; earlier != nil {
		sentTo, digest = string(earlier.addressee()), earlier.Digest
	} else {
		return false, nil
	}
	switch {
	case !st.wasFor(m.ID, to.Session):
		return true, badRequest("that id was used for a message to another session, %s", sentTo)
	case digest != events.DigestOf(m.Body):
		return true, badRequest("that id was used for message %s, which has another text", m.ID)
	}
	return true, nil
}

// SeemsSealed reports whether a view shows a seal, and is not merely the last that was heard of its session.
func SeemsSealed(v bus.Session) bool { return v.IsSealed && v.ExecutionState != bus.Unknown }

// obstruction says why a session takes no new message now, or returns nil. For another
// machine's session it goes by what is known here, and the owner turns away what gets past that.
func (st *State) obstruction(to Recipient) error {
	var pending int
	switch at := AddressOf(to.Session); {
	case to.Machine == st.machine:
		if seal := st.Sessions[st.Successor(at.Session)].Seal; seal.closed() {
			return bus.Errorf(bus.CodeSealed, "%s was sealed by %s, and takes no message until `ccbus unseal %s`", label(to.Session), seal.By.Label(), at.Session)
		}
		pending = st.Sessions[at.Session].pendingBusMessages()
	case to.Unreachable != nil:
		return to.Unreachable
	case SeemsSealed(to.Session) || st.hasRemoteBarrierOn(at):
		return bus.Errorf(bus.CodeSealed, "%s is sealed, and takes no message until `ccbus unseal %s`", label(to.Session), at)
	default:
		pending = len(st.pendingFor(at))
	}
	if pending >= MaxPending {
		return bus.Errorf(bus.CodeInboxFull, "%s has %d messages pending, which is the limit", label(to.Session), MaxPending)
	}
	return nil
}

// Broadcast stores one message for each of several sessions.
type Broadcast struct {
	Request bus.Broadcast
	From    events.Party
	To      []Recipient
	// IDs are what BroadcastID gives for each of To.
	IDs  []events.MessageID
	Disk Disk
}

// TakesBroadcast reports whether a session gets a sender's broadcast. One that was gone when its files
// could last be read gets none, or each old session of a folder that is no longer watched would.
func (st *State) TakesBroadcast(v bus.Session, from events.Party) bool {
	if s := st.Sessions[v.SessionID]; s != nil && s.Unread != nil && s.Unread.Liveness == events.Ended {
		return false
	}
	return v.ExecutionState != bus.Gone && v.SessionID != from.Session
}

// BroadcastID returns the id of one session's copy of a broadcast.
func (st *State) BroadcastID(key string, to bus.Session) events.MessageID {
	if to.Machine == st.machine {
		return st.IDOfKey(key, string(to.SessionID))
	}
	return st.IDOfKey(key, to.Address())
}

func (c Broadcast) decide(d *decision) error {
	b := c.Request
	m, err := d.compose("", c.From, bus.Message{ID: b.ID, Body: b.Body, TTL: b.TTL, NoRetry: b.NoRetry, Steer: b.Steer, Notify: b.Notify}, "")
	for i := 0; i < len(c.To) && err == nil; i++ {
		var repeated bool
		m.ID = c.IDs[i]
		if repeated, err = d.repeats(c.To[i], m); !repeated {
			d.storeOrNack(c.To[i], m, true)
		}
	}
	return cmp.Or(err, c.Disk.check(len(d.frames)*len(m.Body)))
}
