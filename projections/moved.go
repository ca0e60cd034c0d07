package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A message that is moved, or resent to another session, goes on there under a new id. Its first receipt is final
// and names the next, so the receipts make a chain, which waits and keys follow to its end.

var moveKind = kind{apply: func(f *fold, s *session, e events.Event) {
	switch e := e.(type) {
	case events.Moved:
		f.moved(s, e)
	case events.MovedAway:
		f.movedAway(s, e)
	case events.DeliveriesPaused:
		s.PausedUntil = e.Until
	case events.TakenBack:
		if m := s.pending(e.ID); m != nil {
			f.takenBack(m)
		}
	case events.ClockSetBack:
		s.PausedUntil = min(s.PausedUntil, f.now.Add(pauseLimit))
	}
}}

func (f *fold) moved(s *session, e events.Moved) {
	m := s.pending(e.ID)
	if s.PausedUntil = 0; m == nil || m.Bus == nil || f.busMessages[e.As] != nil {
		return
	}
	sent := goingOn(*m.Bus, e.As, s.id, !m.mayHaveRun())
	m.ResentAs = e.As
	f.nack(s, m, events.ReasonMoved, fmt.Sprintf("%s moved it to session %s, as message %s", e.By.Label(), e.To, e.As), f.now)
	f.messageStored(f.session(e.To), sent)
	f.busMessages[e.As].MovedBy = e.Request
}

// goingOn returns the message that goes on for m in another session.
func goingOn(m events.BusMessage, as events.MessageID, from events.SessionID, untried bool) events.BusMessage {
	// A steer was meant for the turn of its own session, and would overtake the messages that move with it.
	m.ID, m.ResendOf, m.MovedFrom, m.Untried, m.Steer = as, m.ID, from, untried, false
	// A task does not follow its message to another session, so a failure there must call for a person.
	m.Agent, m.ForTask = "", false
	return m
}

// mayHaveRun reports whether a turn may have worked on a bus message that is in the bus, or on one that it repeats.
func (m *message) mayHaveRun() bool {
	return m.MayRepeat || m.Bus.Repeats() ||
		slices.ContainsFunc(m.History, func(s step) bool { return s.State == bus.Processing || s.State == bus.Retrying })
}

// movedOn returns the message that goes on for m in another session, or nil.
func (st *State) movedOn(m *message) *message {
	if m.ResentAs == "" {
		return nil
	}
	if next := st.busMessages[m.ResentAs]; next != nil && next.Bus.MovedFrom != "" {
		return next
	}
	return nil
}

// addressee is the session that a bus message was stored for.
func (m *message) addressee() events.SessionID { return cmp.Or(m.AddressedTo, m.session) }

// hasMovedTo reports whether a receipt's message has come to a session from another.
func (st *State) hasMovedTo(r bus.Receipt, to events.SessionID) bool {
	m := st.busMessages[r.MessageID]
	return m != nil && m.Bus.MovedFrom != "" && st.Successor(m.session) == to
}

// MovedOn returns the receipt that follows one whose message has moved. If this machine
// does not keep that receipt, it is a blank one with the id, for the hub to fill in.
func (st *State) MovedOn(r bus.Receipt) (next bus.Receipt, moved bool) {
	if r.MovedTo == "" || !r.State.Final() {
		return r, false
	}
	if p := st.remoteMessageOf(r); p != nil {
		if next := st.Outbox.movedOn(p); next != nil {
			return next.receipt(), true
		} else if next := st.busMessages[r.ResentAs]; next != nil && p.isSentOn() {
			return st.receipt(next), true
		}
		return r, false
	}
	if r.Machine == st.machine {
		if next, known := st.Receipt(r.ResentAs); known {
			return next, true
		}
		return r, false
	}
	return bus.Receipt{
		MessageID: r.ResentAs, SessionID: r.MovedTo, Machine: r.Machine, Source: bus.FromBus, From: r.From,
		State: bus.Stored, SentAt: r.SettledAt, History: []bus.Change{{At: r.SettledAt, State: bus.Stored}},
	}, true
}

// Followed is Latest, and then follows the message through all its moves.
func (st *State) Followed(r bus.Receipt) bus.Receipt {
	r = st.Latest(r)
	for moved := true; moved; {
		r, moved = st.MovedOn(r)
	}
	return r
}

// beforeMove returns the receipt that a move has ended to make r, or else r. A move logs
// no text, and the message that is moved keeps its body.
func (st *State) beforeMove(r bus.Receipt) bus.Receipt {
	m, p := st.busMessages[r.MessageID], st.remoteMessageOf(r)
	if m != nil && m.MovedBy != "" || p != nil && p.Message.MovedFrom != "" {
		if earlier, known := st.Receipt(st.resendOf(r.MessageID)); known {
			return earlier
		}
	}
	return r
}

// wasFor reports whether the message with an id has been for a session at any time.
func (st *State) wasFor(id events.MessageID, to bus.Session) bool {
	for r, known := st.Receipt(id); known; r, known = st.MovedOn(r) {
		if p := st.remoteMessageOf(r); p != nil {
			if p.To.Machine == to.Machine && (p.To.Session == to.SessionID || p.Report.Session == to.SessionID) {
				return true
			}
		} else if to.Machine == st.machine && st.Successor(st.busMessages[r.MessageID].addressee()) == st.Successor(to.SessionID) {
			return true
		}
	}
	return false
}

// AwaitedBySend returns the sessions that must take a turn before a wait for a send can end. If the send
// is a repeat, its message may have moved.
func (st *State) AwaitedBySend(c Send) []events.SessionID {
	if r, repeated := st.Receipt(c.ID); repeated {
		return AwaitedSessions(bus.ReceiptRequest{}, []bus.Receipt{st.Followed(r)})
	}
	return []events.SessionID{c.To.SessionID}
}

// followRemote puts into the outbox the message that an owner has moved p to, so that the owner's reports of it count.
func (f *fold) followRemote(p *remoteMessage) {
	m, report := p.Message, p.Report
	if report.MovedTo == "" || p.state() != bus.Nacked || p.isSentOn() || f.Outbox.byID[report.ResentAs] != nil {
		return
	}
	m.ID, m.ResendOf, m.MovedFrom, p.NoticeDue = report.ResentAs, m.ID, report.Session, false
	f.remoteMessageStored(events.RemoteMessageStored{Message: m, To: events.Address{Machine: p.To.Machine, Session: report.MovedTo}, Key: p.Key})
	next := f.Outbox.byID[m.ID]
	next.MovedBySender, next.Message.Agent = false, ""
	next.Report.Detail = fmt.Sprintf("machine %s has moved it to this session, and has yet to say more", p.To.Machine)
}

// movedOn returns the remote message that goes on for p in another session, or nil.
func (o *outbox) movedOn(p *remoteMessage) *remoteMessage {
	if next := o.byID[p.Report.ResentAs]; next != nil && next.Message.MovedFrom != "" && next.Message.ResendOf == p.Message.ID {
		return next
	}
	return nil
}

// withOwner reports whether the owner is known to have p.
func (p *remoteMessage) withOwner() bool {
	return p.Report.Revision != 0 || p.Message.MovedFrom != "" && !p.MovedBySender
}

// remoteExpired reports whether a settled remote message may be pruned. It stays for as long as the last of its chain.
func (st *State) remoteExpired(p *remoteMessage, before events.Time) bool {
	if p.isSentOn() && st.busMessages[p.Report.ResentAs] != nil {
		return false
	}
	next := st.Outbox.movedOn(p)
	return p.state().Final() && p.LoggedAt < before && !p.NoticeDue && (next == nil || st.remoteExpired(next, before))
}
