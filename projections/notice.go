package projections

import (
	"cmp"
	"fmt"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// ccbus is the sender of notices.
var ccbus = events.Party{Name: "ccbus"}

// needsNotice reports whether the sender of a message that has just settled is to be told.
func (f *fold) needsNotice(m *message) bool {
	if m.Bus != nil {
		return !m.Bus.Notice && m.Reason != events.ReasonMoved && !m.From.Remote && m.From.Session != "" && (m.State == bus.Nacked || m.Bus.Notify)
	}
	return m.Source == events.FromPeer && m.State == bus.Nacked && m.Reason != events.ReasonUnconfirmed && !f.history && f.now.Sub(m.changedAt()) < noticeLife
}

func (s *session) noticeSettled(id events.MessageID) {
	if m := s.byID[id]; m != nil && m.NoticeDue {
		m.NoticeDue = false
		s.noticesDue = without(s.noticesDue, m)
	}
}

// planNotice tells the sender of a settled message. A peer message that is to be adopted
// is resent first, so that the notice can say so.
func (a *agenda) planNotice(s *session, m *message) {
	switch {
	case !a.takeIfDue(m.LoggedAt.Add(noticeGrace)):
	case a.adopts(m):
		a.start(s.id, *a.RecallFor(a.receipt(m)))
	default:
		a.skipsReading = s.Unread != nil && m.Bus != nil
		a.notify(m)
	}
}

func (d *decision) notify(m *message) {
	d.sendNotice(d.receipt(m), cmp.Or(d.Sessions[m.session].name(), string(m.session)))
}

// sendNotice tells a sender of a final receipt, if the sender is a session that is still known. receiver names who got the message.
func (d *decision) sendNotice(r bus.Receipt, receiver string) {
	about := fmt.Sprintf("Your message %s to %s (%q)", r.MessageID, receiver, r.Preview)
	body := fmt.Sprintf("%s was nacked (%s): %s\n", about, r.Reason, r.Detail)
	switch {
	case r.State == bus.Acked:
		body = fmt.Sprintf("%s was acked: its turn completed. The reply:\n\n%s", about, r.Reply)
	case r.ResentAs != "":
		body += fmt.Sprintf("ccbus is sending it again as %s, so do not repeat it.", r.ResentAs)
	case r.Reason == events.ReasonNeedsInput:
		to := string(r.SessionID)
		if r.Machine != d.machine {
			to = events.Address{Machine: r.Machine, Session: r.SessionID}.String()
		}
		body += fmt.Sprintf("The work waits for an answer. Send it with the ccbus tool send_message, or `ccbus send %s TEXT`.", to)
	case r.IsUnanswered:
		body += fmt.Sprintf("Do not count on the work being done. `ccbus resend %s` sends it again.", r.MessageID)
	case r.Reason == events.ReasonUnconfirmed && r.Machine != d.machine:
		body += "Do not count on the work being done, and do not send it again before you know that it was not."
	default:
		body += "Do not count on the work being done."
	}
	if sender := d.Successor(r.From.SessionID); d.Sessions[sender] != nil {
		id := events.DeriveID("notice", string(r.SessionID), string(r.MessageID))
		if p := d.remoteMessageOf(r); p != nil && p.Report.Corrects {
			id = events.DeriveID("correction", string(id))
		}
		d.log(sender, events.MessageStored{Message: events.BusMessage{ID: id, From: ccbus, Body: body, ExpiresAt: d.now.Add(noticeLife), Notice: true}})
	}
	d.log(d.logOf(r), events.NoticeSettled{ID: r.MessageID})
}

// Seen spares a session the notices for its own bus messages whose final receipts it has just been given.
type Seen struct {
	Session  events.SessionID
	Receipts []bus.Receipt
}

func (c Seen) decide(d *decision) error {
	for _, r := range c.Receipts {
		p, m := d.remoteMessageOf(r), d.messageOf(r)
		due := p != nil && p.NoticeDue || m != nil && m.NoticeDue
		if due && r.State.Final() && r.Source == bus.FromBus && d.Successor(r.From.SessionID) == c.Session {
			d.log(d.logOf(r), events.NoticeSettled{ID: r.MessageID})
		}
	}
	return nil
}
