package projections

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A sender gives its remote messages to a session elsewhere in three steps:
//
//  1. It logs their destination, which changes no receipt.
//  2. It asks their owner to hand them back. The owner ends them all, or refuses.
//  3. The owner's receipts say so, and the decision that logs each of them stores its message for the destination.
//
// The third step needs no request, so a cut or a crash after the second only delays it. Without the second nothing has happened.

// MoveOwner returns the machine that has the messages of a move. That is this one if they have all arrived.
func (st *State) MoveOwner(c Move) (owner bus.Machine, _ error) {
	owner = c.From.Machine
	for _, r := range c.Receipts {
		switch r = st.Followed(r); {
		case st.hasArrived(r, c.To.Session):
		case owner != "" && r.Machine != owner:
			return "", badRequest("the messages are on both %s and %s, and a move is all or none only on one machine; move each machine's by themselves", owner, r.Machine)
		default:
			owner = r.Machine
		}
	}
	return cmp.Or(owner, st.machine), nil
}

// hasArrived reports whether a receipt's message has come to a session of any machine from another session.
func (st *State) hasArrived(r bus.Receipt, to bus.Session) bool {
	if p := st.remoteMessageOf(r); p != nil {
		return p.Message.MovedFrom != "" && r.Machine == to.Machine && (r.SessionID == to.SessionID || p.To.Session == to.SessionID)
	}
	return to.Machine == st.machine && st.hasMovedTo(r, st.Successor(to.SessionID))
}

// Redirect is the first step. Receipts or From name the messages, as in Move.
type Redirect struct {
	Key      events.RequestKey
	Receipts []bus.Receipt
	From     bus.Session
	To       Destination
	// Resend means that the one message is nacked.
	Resend bool
}

// Redirected returns the ids of the messages that a Redirect means, in their order.
func (st *State) Redirected(c Redirect) (ids []events.MessageID) {
	named := map[events.MessageID]bool{}
	for _, r := range c.Receipts {
		r = st.Followed(r)
		named[r.MessageID] = !st.hasArrived(r, c.To.Session) || c.Resend && r.State == bus.Nacked && r.MessageID == c.Receipts[0].MessageID
	}
	for _, p := range st.Outbox.inOwnersOrder() {
		waits := !p.state().Final() && p.To.Machine == c.From.Machine && (p.To.Session == c.From.SessionID || p.Report.Session == c.From.SessionID)
		if waits || named[p.Message.ID] || p.isSentOn() && p.Redirect.Request == c.Key {
			ids = append(ids, p.Message.ID)
		}
	}
	return ids
}

// inOwnersOrder lists the messages so that those of one owner are in the order in which it has stored them. The outbox's own
// order differs after a move at the owner, whose receipts come in any order. Those with no report yet are last.
func (o *outbox) inOwnersOrder() []*remoteMessage {
	storedAt := func(p *remoteMessage) events.Time {
		if p.Report.Revision == 0 {
			return math.MaxInt64
		}
		return p.Report.History[0].At
	}
	list := slices.Concat(o.Settled, o.Pending)
	slices.SortStableFunc(list, func(a, b *remoteMessage) int {
		return cmp.Or(cmp.Compare(storedAt(a), storedAt(b)), cmp.Compare(a.Report.Generation, b.Report.Generation))
	})
	return list
}

// AwaitsReport reports whether a remote message is pending, and its owner has said nothing of it. Its place in the order is not known then.
func (st *State) AwaitsReport(id events.MessageID) bool {
	p := st.Outbox.byID[id]
	return p != nil && p.Report.Revision == 0 && !p.state().Final()
}

func (c Redirect) decide(d *decision) error {
	for _, r := range c.Receipts {
		switch r = d.Followed(r); {
		case d.SentFromHere(r), d.hasArrived(r, c.To.Session):
		case r.Machine == d.machine:
			return hasLeftMachine(r)
		default:
			return notTheSender(r.MessageID, d.machine)
		}
	}
	request := events.RedirectRequested{To: AddressOf(c.To.Session), Key: c.To.OwnerKey, Request: c.Key}
	var list []events.BusMessage
	for _, id := range d.Redirected(c) {
		if p := d.Outbox.byID[id]; !p.isSentOn() {
			if err := c.check(p); err != nil {
				return err
			}
			request.IDs, list = append(request.IDs, id), append(list, p.Message)
		}
	}
	if len(list) == 0 {
		return nil
	}
	d.log(events.BusSession, request)
	if p := d.Outbox.byID[request.IDs[0]]; c.Resend && p.isOutOfOwnersHands() {
		d.sendOn(p, p.Report, request)
	}
	return d.checkTakes(c.To, list)
}

func (c Redirect) check(p *remoteMessage) error {
	switch r := p.receipt(); {
	case AddressOf(c.To.Session) == events.Address{Machine: r.Machine, Session: r.SessionID}:
		return badRequest("message %s was for the session %s; to send it there again, name no session", r.MessageID, c.To.Address())
	case !c.Resend:
		return checkPending(r, c.To.Address())
	case r.State == bus.Nacked && p.Message.Body == "":
		return erased(r.MessageID)
	default:
		return cmp.Or(checkResendable(r), p.checkEnded())
	}
}

// isOutOfOwnersHands reports whether a nacked message needs no handing back, since its owner never took it or will say no more of it.
func (p *remoteMessage) isOutOfOwnersHands() bool {
	return p.Abandoned || p.Report.Attempts == 0 && p.last().Reason == events.ReasonRefused
}

// isSentOn reports whether the message has been stored for its destination.
func (p *remoteMessage) isSentOn() bool {
	return p.Redirect != nil && p.Report.ResentAs == awayID(p.Message.ID)
}

// isHandedBackBy reports whether an owner's report gives the message back, and it has not gone on yet.
func (p *remoteMessage) isHandedBackBy(e events.RemoteReceiptChanged) bool {
	nacked := len(e.History) > 0 && e.History[len(e.History)-1].State == string(bus.Nacked)
	return nacked && e.ResentAs == awayID(e.ID) && p.Report.ResentAs == "" && !p.Abandoned && p.state() != bus.Acked
}

// takeBack logs the owner's reports of messages that it has handed back, and sends those messages on in their order.
func (d *decision) takeBack(reports map[events.MessageID]events.RemoteReceiptChanged) {
	if len(reports) == 0 {
		return
	}
	// A report that overtakes that of an earlier message is passed over. The link asks for it again.
	overtaken := map[events.RequestKey]bool{}
	for _, p := range d.Outbox.inOwnersOrder() {
		e, back := reports[p.Message.ID]
		switch to := p.Redirect; {
		case !back:
			if to != nil && !p.state().Final() {
				overtaken[to.Request] = true
			}
		case to == nil || p.Message.Body == "" || to.To.Machine == d.machine && d.Sessions[to.To.Session] == nil:
			// The log has lost the destination, so a person must choose one.
			e.ResentAs, e.Unanswered = "", true
			d.log(events.BusSession, e)
		case !overtaken[to.Request]:
			d.log(events.BusSession, e)
			d.sendOn(p, e, *to)
		}
	}
}

// sendOn stores a message that has ended with a report for its destination. One that was nacked before it was asked back is resent.
func (d *decision) sendOn(p *remoteMessage, report events.RemoteReceiptChanged, to events.RedirectRequested) {
	ran := slices.ContainsFunc(report.History, func(s events.Step) bool { return s.State == string(bus.Processing) || s.State == string(bus.Retrying) })
	m := goingOn(p.Message, awayID(p.Message.ID), report.Session, !ran && !p.Message.Repeats())
	if report.History[len(report.History)-1].Reason != events.ReasonMoved {
		m.ExpiresAt, m.NoRetry, m.Untried = d.expiresAt(0), false, false
	}
	recipient := Recipient{Session: bus.Session{Machine: to.To.Machine, SessionID: to.To.Session}, OwnerKey: to.Key}
	if to.To.Machine == d.machine {
		recipient.Session = d.Current(to.To.Session)
	}
	d.storeOrNack(recipient, m, false)
}

func (f *fold) redirectRequested(e events.RedirectRequested) {
	ids := e.IDs
	e.IDs = nil
	for _, id := range ids {
		if p := f.Outbox.byID[id]; p != nil {
			p.Redirect = &e
		}
	}
}

// resentRemote notes that a message which is being stored repeats a remote message, if it does.
func (f *fold) resentRemote(m events.BusMessage) {
	if original := f.Outbox.byID[m.ResendOf]; original != nil {
		original.Report.ResentAs, original.Report.Unanswered = m.ID, false
		original.NoticeDue = original.NoticeDue && !original.isSentOn()
		f.touchRemote(original)
	}
}

// NotSentOn returns those of some remote messages that have yet to be stored for their destination.
func (st *State) NotSentOn(ids []events.MessageID) []events.MessageID {
	return slices.DeleteFunc(slices.Clone(ids), func(id events.MessageID) bool {
		p := st.Outbox.byID[id]
		return p == nil || p.Report.ResentAs != "" || p.Redirect == nil || p.Message.Body == "" && p.state() == bus.Nacked
	})
}

// RedirectAnswer returns the receipts that the messages of a Redirect have at their destination. ids is what Redirected gave before.
func (st *State) RedirectAnswer(c Redirect, ids []events.MessageID) []bus.Receipt {
	list := []bus.Receipt{}
	add := func(r bus.Receipt) {
		if r = st.Followed(r); st.hasArrived(r, c.To.Session) && !slices.ContainsFunc(list, func(had bus.Receipt) bool { return had.MessageID == r.MessageID }) {
			list = append(list, r)
		}
	}
	for _, id := range ids {
		r, _ := st.Receipt(id)
		add(r)
	}
	for _, r := range c.Receipts {
		add(r)
	}
	return list
}

// HandBackInDoubt words the failure of a request that the owner may have served.
func HandBackInDoubt(cause error, owner bus.Machine) error {
	return fmt.Errorf("%w; if machine %s has given the messages back, they go on by themselves once it is heard again, and otherwise they stay where they are", cause, owner)
}

// WentElsewhere is the answer to a resend whose message another request has sent on first.
func WentElsewhere(id events.MessageID) error {
	return conflict("another request has dealt with message %[1]s meanwhile; see `ccbus receipt %[1]s`", id)
}
