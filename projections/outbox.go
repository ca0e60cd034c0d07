package projections

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// AddressOf names a session among all machines.
func AddressOf(v bus.Session) events.Address {
	return events.Address{Machine: v.Machine, Session: v.SessionID}
}

// remoteMessageOf returns the message of a receipt, if that went from this machine to another.
func (st *State) remoteMessageOf(r bus.Receipt) *remoteMessage {
	if p := st.Outbox.byID[r.MessageID]; p != nil && p.To.Machine == r.Machine {
		return p
	}
	return nil
}

// SentFromHere reports whether a receipt is that of a message from this machine to another.
func (st *State) SentFromHere(r bus.Receipt) bool { return st.remoteMessageOf(r) != nil }

// KnownOnlyToHub reports whether only the hub can say what becomes of a message, since this machine neither sent nor got it.
func (st *State) KnownOnlyToHub(r bus.Receipt) bool {
	return r.Machine != st.machine && st.Sessions[r.SessionID] == nil && !st.SentFromHere(r)
}

// HasReport reports whether the log has caught up with a receipt that its owner has given, or does not follow that receipt.
func (st *State) HasReport(r bus.Receipt) bool {
	p := st.remoteMessageOf(r)
	return p == nil || p.Report.Revision >= r.Revision
}

// PendingRemoteMessages yields the remote messages that are not final, oldest first, and whether their owners have them.
func (st *State) PendingRemoteMessages(yield func(events.RemoteMessageStored, bool) bool) {
	for _, p := range st.Outbox.Pending {
		if !yield(events.RemoteMessageStored{Message: p.Message, To: p.To, Key: p.Key}, p.withOwner()) {
			return
		}
	}
}

func (st *State) pendingFor(at events.Address) (ids []events.MessageID) {
	for _, p := range st.Outbox.Pending {
		if p.To == at {
			ids = append(ids, p.Message.ID)
		}
	}
	return ids
}

// OnItsWay reports whether a remote message is pending, and its owner has not confirmed it.
func (st *State) OnItsWay(id events.MessageID) bool {
	p := st.Outbox.byID[id]
	return p != nil && !p.withOwner() && !p.state().Final()
}

// OnTheirWay returns the messages for a session for which OnItsWay is true.
func (st *State) OnTheirWay(at events.Address) []events.MessageID {
	return slices.DeleteFunc(st.pendingFor(at), func(id events.MessageID) bool { return !st.OnItsWay(id) })
}

// WithOutbox adds to another machine's session the messages that are still on their way to it.
func (st *State) WithOutbox(v bus.Session) bus.Session {
	if count := len(st.OnTheirWay(AddressOf(v))); count > 0 {
		v.QueuedMessagesCount, v.IsDrained = v.QueuedMessagesCount+count, false
	}
	return v
}

// OwnerReports logs what an owner says of this machine's remote messages.
type OwnerReports struct {
	Owner    bus.Machine
	Receipts []bus.Receipt
	Proofs   Proofs
}

func (c OwnerReports) decide(d *decision) error {
	var news []events.Event
	handedBack := map[events.MessageID]events.RemoteReceiptChanged{}
	for _, r := range c.Receipts {
		e := events.RemoteReceiptChanged{
			ID: r.MessageID, Revision: r.Revision, Session: r.SessionID, Detail: string(r.Detail), NeedsPerson: r.NeedsPerson,
			Attempts: r.Attempts, RetryAt: events.At(r.RetryAt.Time), Generation: r.Generation, Reply: events.CutReply(string(r.Reply)),
			Replies: r.Replies, Tokens: loggedTokens(r.Tokens), Background: r.BackgroundPending, Unanswered: r.IsUnanswered, ResentAs: r.ResentAs, MovedTo: r.MovedTo,
		}
		if !events.SubjectSafe(e.ResentAs) || !events.SubjectSafe(e.MovedTo) {
			e.MovedTo = ""
		}
		for _, change := range r.History {
			e.History = append(e.History, events.Step{At: events.At(change.At.Time), State: string(change.State), Reason: change.Reason})
		}
		switch p, doubted := d.remoteMessageOf(r), d.Outbox.byID[e.ID]; {
		case doubted != nil && c.corrects(doubted, e):
			news = append(news, correction(e))
		case p == nil || r.Machine != c.Owner:
		case p.isHandedBackBy(e):
			handedBack[e.ID] = e
		case p.isNews(e):
			news = append(news, e)
		}
	}
	if len(news) > 0 {
		d.log(events.BusSession, news...)
	}
	d.takeBack(handedBack)
	return nil
}

// Abandon nacks remote messages whose owner may never say how they end.
type Abandon struct {
	Owner bus.Machine
	IDs   []events.MessageID
	Cause AbandonCause
}

func (c Abandon) decide(d *decision) error {
	for _, id := range c.IDs {
		if p := d.Outbox.byID[id]; p != nil && p.To.Machine == c.Owner && !p.state().Final() {
			d.abandon(p, c.Cause)
		}
	}
	return nil
}

func (d *decision) abandon(p *remoteMessage, cause AbandonCause) {
	reason, outcome := events.ReasonUnconfirmed, "how the message ends is not known here: it may have run, or may still run"
	if p.location() == bus.AtSender {
		reason, outcome = events.ReasonDropped, "the message never left this machine"
	}
	d.log(events.BusSession, events.Nacked{ID: p.Message.ID, Reason: reason, Detail: cause.Detail(p.To.Machine) + ", and " + outcome})
}

// LeaveHub abandons every remote message that is pending, forgets every remote barrier and bid, and lifts the barriers of other members.
type LeaveHub struct{}

func (LeaveHub) decide(d *decision) error {
	for _, b := range d.Bids {
		d.log(events.BusSession, events.BidClosed{ID: b.ID})
	}
	for _, p := range d.Outbox.Pending {
		d.abandon(p, SenderLeft)
	}
	for _, b := range d.Outbox.Barriers {
		d.log(events.BusSession, events.RemoteBarrierClosed{ID: b.ID})
	}
	for s := range d.sessionsWithBarrier {
		if b := s.Seal.Barrier; b.By.Remote {
			d.endBarrier(s, events.BarrierEnded{ID: b.ID, Detail: "this machine left the hub"})
		}
	}
	return LoseTasks{Cause: TaskSenderLeft}.decide(d)
}

// CountAbandoned counts the messages that the frames of a LeaveHub abandon.
func CountAbandoned(frames []events.Frame) (count int) {
	for _, frame := range frames {
		if _, nacked := frame.Events[0].(events.Nacked); nacked {
			count++
		}
	}
	return count
}
