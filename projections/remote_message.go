package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// remoteMessage is a bus message for a session of another machine. That machine, its
// owner, decides what becomes of it, and reports each change of its receipt.
type remoteMessage struct {
	// Message loses its body on an ack.
	Message events.BusMessage `msgpack:"mail"`
	To      events.Address    `msgpack:"to"`
	Key     string            `msgpack:"key,omitempty"`
	Preview string            `msgpack:"preview,omitempty"`
	Digest  events.Digest     `msgpack:"digest,omitempty"`
	SentAt  events.Time       `msgpack:"sent,omitempty"`
	// Report is the owner's latest. Its Revision is zero until the owner has the message.
	Report events.RemoteReceiptChanged `msgpack:"report"`
	// Abandoned is set if this machine ended the message without the owner's word.
	Abandoned bool `msgpack:"abandoned,omitempty"`
	// Redirect says where the message goes if its owner hands it back.
	Redirect *events.RedirectRequested `msgpack:"redirect,omitempty"`
	// MovedBySender means that this machine has moved the message to its session, so that the owner has yet to get it.
	MovedBySender bool `msgpack:"movedBySender,omitempty"`
	// StillPending means that the owner has said since that it has the message, and that this has not ended.
	StillPending bool `msgpack:"stillPending,omitempty"`
	// Location is where the message was last, before its owner had it.
	Location bus.Location `msgpack:"location,omitempty"`
	Route    events.Route `msgpack:"route,omitempty"`
	// NoticeDue and LoggedAt are as in message.
	NoticeDue bool        `msgpack:"owed,omitempty"`
	LoggedAt  events.Time `msgpack:"logged,omitempty"`
	Revision  uint64      `msgpack:"rev,omitempty"`
}

// outbox is the part of the state that is about other machines.
type outbox struct {
	// Pending is in order of sending.
	Pending  []*remoteMessage `msgpack:"pending,omitempty"`
	Settled  []*remoteMessage `msgpack:"settled,omitempty"`
	Barriers []*remoteBarrier `msgpack:"barriers,omitempty"`

	byID map[events.MessageID]*remoteMessage
}

func (o *outbox) reindex() {
	o.byID = map[events.MessageID]*remoteMessage{}
	for _, p := range slices.Concat(o.Settled, o.Pending) {
		o.byID[p.Message.ID] = p
	}
}

func (p *remoteMessage) last() events.Step { return p.Report.History[len(p.Report.History)-1] }

func (p *remoteMessage) state() bus.ReceiptState { return bus.ReceiptState(p.last().State) }

var remoteMessageKind = kind{
	applyToBus: applyToOutbox,
	prune: func(st *State, before events.Time) {
		st.Outbox.Settled = shrunk(st.Outbox.Settled, func(p *remoteMessage) bool { return st.remoteExpired(p, before) })
		st.Outbox.reindex()
	},
	finish: func(f *fold, changes *Changes) {
		for _, p := range f.remoteMessages {
			if changes.Receipts = append(changes.Receipts, p.receipt()); p.NoticeDue || p.location() == bus.AtSender {
				changes.Touched = append(changes.Touched, remoteMessageEntity(p.Message.ID))
			}
		}
	},
	entities: func(st *State) (all []Entity) {
		for _, p := range slices.Concat(st.Outbox.Settled, st.Outbox.Pending) {
			if p.NoticeDue || p.location() == bus.AtSender {
				all = append(all, remoteMessageEntity(p.Message.ID))
			}
		}
		return all
	},
}

func applyToOutbox(f *fold, e events.Event) {
	o := &f.Outbox
	switch e := e.(type) {
	case events.RemoteMessageStored:
		f.remoteMessageStored(e)
	case events.RedirectRequested:
		f.redirectRequested(e)
	case events.RemoteMessagesLocated:
		f.remoteMessagesLocated(e)
	case events.RemoteReceiptChanged:
		if p := o.byID[e.ID]; p != nil && e.Corrects && p.inDoubt() {
			f.corrected(p, e)
		} else if p != nil && p.isNews(e) {
			p.Route = events.RouteOnline
			f.report(p, e)
			f.followRemote(p)
		}
	case events.Nacked:
		if p := o.byID[e.ID]; p != nil && !p.state().Final() {
			// A message that may have run is not offered to be sent again.
			r, offered := p.Report, !slices.Contains(deliberate, e.Reason) && e.Reason != events.ReasonUnconfirmed
			r.History = append(slices.Clip(r.History), events.Step{At: max(f.now, p.last().At), State: string(bus.Nacked), Reason: e.Reason})
			r.Detail, r.NeedsPerson, r.RetryAt, r.Unanswered, p.Abandoned = e.Detail, false, 0, offered, true
			f.report(p, r)
		}
	case events.Dismissed:
		if p := o.byID[e.ID]; p != nil && p.Report.Unanswered {
			p.Report.Unanswered = false
			f.touchRemote(p)
		}
	case events.NoticeSettled:
		if p := o.byID[e.ID]; p != nil {
			p.NoticeDue = false
		}
	}
}

func (f *fold) remoteMessageStored(e events.RemoteMessageStored) {
	o, m := &f.Outbox, e.Message
	if o.byID[m.ID] != nil {
		return
	}
	p := &remoteMessage{Message: m, To: e.To, Key: e.Key, Preview: events.Preview(m.Body), Digest: events.DigestOf(m.Body), SentAt: f.now, MovedBySender: m.MovedFrom != ""}
	p.Report = events.RemoteReceiptChanged{Session: e.To.Session, History: []events.Step{{At: f.now, State: string(bus.Stored)}}}
	p.Location, p.Route = firstLocation(e.Route), e.Route
	o.Pending, o.byID[m.ID] = append(o.Pending, p), p
	f.touchRemote(p)
	f.resentRemote(m)
}

// isNews reports whether an owner's report changes the receipt. A final receipt can still
// gain a reply or be dismissed, but keeps its state.
func (p *remoteMessage) isNews(e events.RemoteReceiptChanged) bool {
	if p.Abandoned || len(e.History) == 0 {
		return false
	}
	state := bus.ReceiptState(e.History[len(e.History)-1].State)
	if p.state().Final() {
		return state == p.state() && e.Revision > p.Report.Revision
	}
	// An owner that was restored from a backup counts its revisions again.
	return state.Final() || e.Revision > p.Report.Revision
}

func (f *fold) report(p *remoteMessage, e events.RemoteReceiptChanged) {
	wasFinal := p.state().Final()
	if e.ResentAs = cmp.Or(p.Report.ResentAs, e.ResentAs); e.ResentAs != "" {
		e.Unanswered = false
	}
	p.Report = e
	f.touchRemote(p)
	if wasFinal || !p.state().Final() {
		return
	}
	f.ends.messages = append(f.ends.messages, messageEnd{routeOutgoing, p.state(), p.last().Reason, f.now.Sub(p.SentAt)})
	o := &f.Outbox
	o.Pending, o.Settled = without(o.Pending, p), append(o.Settled, p)
	f.remoteSettled(p)
}

func (f *fold) remoteSettled(p *remoteMessage) {
	if p.LoggedAt = f.now; p.state() == bus.Acked {
		p.Message.Body = ""
	}
	p.NoticeDue = p.Message.From.Session != "" && (p.state() == bus.Nacked || p.Message.Notify)
}

// touchRemote marks a remote message whose receipt has changed.
func (f *fold) touchRemote(p *remoteMessage) {
	if !slices.Contains(f.remoteMessages, p) {
		p.Revision++
		f.remoteMessages = append(f.remoteMessages, p)
	}
}

func (p *remoteMessage) receipt() bus.Receipt {
	e := &p.Report
	r := bus.Receipt{
		MessageID: p.Message.ID, SessionID: e.Session, Machine: p.To.Machine, Source: events.FromBus, From: SenderOf(p.Message.From), Preview: bus.Text(p.Preview),
		State: p.state(), Reason: p.last().Reason, Detail: bus.Text(p.detail()), Location: p.location(), NeedsPerson: e.NeedsPerson, RetryAt: TimeOf(e.RetryAt),
		Attempts: e.Attempts, Generation: e.Generation, Replies: e.Replies, IsUnanswered: e.Unanswered, ResentAs: e.ResentAs, MovedTo: e.MovedTo,
		Key: bus.Text(p.Message.SendKey), Tokens: tokensView(e.Tokens), SentAt: TimeOf(p.SentAt), Revision: p.Revision,
	}
	if p.isSentOn() {
		r.MovedTo = p.Redirect.To.Session
	}
	if r.State.Final() {
		r.Reply, r.BackgroundPending, r.SettledAt = bus.Text(e.Reply), e.Background, TimeOf(p.last().At)
	}
	for _, step := range e.History {
		r.History = append(r.History, bus.Change{At: TimeOf(step.At), State: bus.ReceiptState(step.State), Reason: step.Reason})
	}
	return r
}

// remoteMessageEntity ends a message that has expired before it left, and tells the sender how a message ended.
type remoteMessageEntity events.MessageID

func (id remoteMessageEntity) Key() events.EffectKey  { return events.EffectKey("remote message " + id) }
func (remoteMessageEntity) Session() events.SessionID { return "" }

func (id remoteMessageEntity) plan(a *agenda) {
	p := a.Outbox.byID[events.MessageID(id)]
	if p == nil {
		return
	}
	a.planUnsentExpiry(p)
	// The second bound is for a clock that has been set back.
	if p.NoticeDue && (a.takeIfDue(p.LoggedAt.Add(noticeGrace)) || p.LoggedAt.Sub(a.now) > clockSlack && a.takeIfDue(a.now)) {
		a.sendNotice(p.receipt(), p.To.String())
	}
}
