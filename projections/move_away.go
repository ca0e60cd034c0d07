package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A message goes from a session of one machine to a session of another only by the hand of the machine that sent it, so no
// owner passes on another's text. This file has the side of the machine that it leaves, and redirect.go the sender's.
//
// If that machine is the sender, one decision ends the message and stores the next. If it is not, the message is handed back.

// awayID is the id under which a message goes on after it has moved away. The sender knows a message that is handed back by it.
func awayID(id events.MessageID) events.MessageID { return events.DeriveID("moved away", string(id)) }

// Destination is the session that a move or a resend names.
type Destination struct {
	Recipient
	// Heard is the last heartbeat of its machine, if that is another.
	Heard Heartbeat
}

// checkTakes refuses to take messages from where they are, if their destination is known to turn them away.
func (st *State) checkTakes(to Destination, list []events.BusMessage) error {
	if to.Machine == st.machine {
		return st.checkTarget(st.Sessions[st.Successor(to.SessionID)], len(list))
	}
	switch err := st.obstruction(to.Recipient); {
	case err != nil:
		return err
	case len(st.pendingFor(AddressOf(to.Session)))+len(list) > MaxPending:
		return bus.Errorf(bus.CodeInboxFull, "%s has no room for %d more messages: the limit is %d", label(to.Session), len(list), MaxPending)
	case to.Heard.State == "":
		return nil
	case slices.ContainsFunc(list, func(m events.BusMessage) bool { return m.Wake }):
		return CheckGrant(to.Machine, to.Heard.TasksFrom, st.machine)
	case !Accepts(to.Heard.AcceptFrom, st.machine):
		return conflict("refused: %s", notAccepted(to.Machine, st.machine))
	}
	return nil
}

// HandBack is in a request with which a sender asks for its messages back.
type HandBack struct {
	// IDs are the messages that the sender has logged a destination for. No other may be handed back.
	IDs []events.MessageID `json:"ids"`
}

// checkLeaves refuses to let a message leave this machine by the wrong hand. back is nil if this machine is to send it on.
func checkLeaves(m *message, by events.Party, back *HandBack) error {
	switch own := m.From.Remote && m.From.Machine == by.Machine; {
	case back != nil && !own:
		return notTheSender(m.ID, by.Machine)
	case back != nil && !slices.Contains(back.IDs, m.ID):
		return conflict("nothing was moved: message %s has only just come to that session; try again", m.ID)
	case back == nil && m.From.Remote:
		return notTheSender(m.ID, by.Machine)
	case m.isForTask():
		return conflict("message %s is a task's own, and stays on the task's machine; `ccbus task retry --on` moves the task", m.ID)
	}
	return nil
}

func notTheSender(id events.MessageID, machine bus.Machine) error {
	return conflict("nothing was moved: machine %s did not send message %s, and only the machine that sent a message can give it to a session of another machine", machine, id)
}

// moveAway is the end of a Move whose messages leave this machine, once they are all in the bus.
func (c Move) moveAway(d *decision, list []*message) {
	for _, m := range list {
		d.log(m.session, events.MovedAway{ID: m.ID, To: AddressOf(c.To.Session), By: c.By, Request: c.Key})
		if c.HandBack == nil {
			d.logStored(c.To.Recipient, goingOn(*m.Bus, awayID(m.ID), m.session, !m.mayHaveRun()))
		}
	}
}

// departure is what a message keeps of having moved away. To is empty if it was handed back.
type departure struct {
	To      events.SessionID  `msgpack:"to,omitempty"`
	Request events.RequestKey `msgpack:"request,omitempty"`
}

func (f *fold) movedAway(s *session, e events.MovedAway) {
	m := s.byID[e.ID]
	if m == nil {
		return
	}
	m.ResentAs, m.Away = awayID(m.ID), &departure{e.To.Session, e.Request}
	if m.State.Final() {
		f.touch(m)
		s.recount()
		return
	}
	where := cmp.Or(string(e.To.Machine), "another machine")
	s.PausedUntil = 0
	f.nack(s, m, events.ReasonMoved, fmt.Sprintf("%s moved it to a session on %s, as message %s", e.By.Label(), where, m.ResentAs), f.now)
}

func (st *State) movedAwayBy(key events.RequestKey) (list []*message) {
	for _, m := range st.busMessages {
		if m.Away != nil && m.Away.Request == key {
			list = append(list, m)
		}
	}
	return list
}

// HandedBack returns the receipts of those of a member's messages that it has got back.
func (st *State) HandedBack(member bus.Machine, back HandBack) []bus.Receipt {
	list := []bus.Receipt{}
	for _, id := range back.IDs {
		if r, own := st.ReceivedFrom(member, id); own && r.ResentAs == awayID(id) {
			list = append(list, r)
		}
	}
	return list
}

// ResendHandBack hands a nacked message back to its sender, which is going to resend it to another session.
type ResendHandBack struct {
	Receipt bus.Receipt
	By      events.Party
	Key     events.RequestKey
}

func (c ResendHandBack) decide(d *decision) error {
	r, own := d.ReceivedFrom(c.By.Machine, c.Receipt.MessageID)
	switch m := d.busMessages[r.MessageID]; {
	case !own:
		return notTheSender(c.Receipt.MessageID, c.By.Machine)
	case r.ResentAs == awayID(m.ID):
		return nil
	default:
		d.log(m.session, events.MovedAway{ID: m.ID, By: c.By, Request: c.Key})
		return cmp.Or(checkResendable(r), d.Sessions[m.session].checkMovable(m, d.now))
	}
}
