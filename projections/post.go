package projections

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// post is mail for a session of another machine. Its owner decides what becomes of it.
type post struct {
	// Mail's body is dropped on an ack.
	Mail    events.BusMessage `msgpack:"mail"`
	To      events.Address    `msgpack:"to"`
	Key     string            `msgpack:"key,omitempty"`
	Preview string            `msgpack:"preview,omitempty"`
	Digest  events.Digest     `msgpack:"digest,omitempty"`
	SentAt  events.Time       `msgpack:"sent,omitempty"`
	// Report is the owner's latest. Its Revision is zero until there is one.
	Report events.RemoteReceiptChanged `msgpack:"report"`
	// Abandoned: it was ended here, without the owner's word.
	Abandoned bool `msgpack:"abandoned,omitempty"`
	// Owed and LoggedAt are as in message.
	Owed     bool        `msgpack:"owed,omitempty"`
	LoggedAt events.Time `msgpack:"logged,omitempty"`
	Revision uint64      `msgpack:"rev,omitempty"`
}

// outbox is the part of the state that is about other machines.
type outbox struct {
	// Pending is in order of sending.
	Pending  []*post        `msgpack:"pending,omitempty"`
	Settled  []*post        `msgpack:"settled,omitempty"`
	Barriers []AskedBarrier `msgpack:"barriers,omitempty"`

	byID map[events.MessageID]*post
	owed []*post
}

func (o *outbox) reindex() {
	o.byID, o.owed = map[events.MessageID]*post{}, nil
	for _, p := range slices.Concat(o.Settled, o.Pending) {
		if o.byID[p.Mail.ID] = p; p.Owed {
			o.owed = append(o.owed, p)
		}
	}
}

func (o *outbox) prune(before events.Time) {
	o.Settled = shrunk(o.Settled, func(p *post) bool { return p.LoggedAt < before && !p.Owed })
	o.reindex()
}

func (p *post) last() events.Step { return p.Report.History[len(p.Report.History)-1] }

func (p *post) state() bus.ReceiptState { return bus.ReceiptState(p.last().State) }

func (f *fold) applyToOutbox(e events.Event) {
	o := &f.Outbox
	switch e := e.(type) {
	case events.RemoteMessageStored:
		f.mailPosted(e)
	case events.RemoteReceiptChanged:
		if f.IsNews(e) {
			f.report(o.byID[e.ID], e)
		}
	case events.Nacked:
		if p := o.byID[e.ID]; p != nil && !p.state().Final() {
			r := p.Report
			r.History = append(slices.Clip(r.History), events.Step{At: max(f.now, p.last().At), State: string(bus.Nacked), Reason: e.Reason})
			r.Detail, r.NeedsPerson, r.RetryAt, r.Unanswered, p.Abandoned = e.Detail, false, 0, !chosen(e.Reason), true
			f.report(p, r)
		}
	case events.Dismissed:
		if p := o.byID[e.ID]; p != nil && p.Report.Unanswered {
			p.Report.Unanswered = false
			f.touchPost(p)
		}
	case events.NoticeSettled:
		if p := o.byID[e.ID]; p != nil {
			p.Owed, o.owed = false, shrunk(o.owed, func(other *post) bool { return other == p })
		}
	default:
		o.applyToBarriers(e)
	}
}

func (f *fold) mailPosted(e events.RemoteMessageStored) {
	o := &f.Outbox
	if o.byID[e.Message.ID] != nil {
		return
	}
	p := &post{Mail: e.Message, To: e.To, Key: e.Key, Preview: events.Preview(e.Message.Body), Digest: events.DigestOf(e.Message.Body), SentAt: f.now}
	p.Report = events.RemoteReceiptChanged{
		Session: e.To.Session, History: []events.Step{{At: f.now, State: string(bus.Stored)}},
		Detail: fmt.Sprintf("it is on its way to machine %s, and waits for as long as that is out of reach", e.To.Machine),
	}
	if o.byID == nil {
		o.reindex()
	}
	o.Pending, o.byID[p.Mail.ID] = append(o.Pending, p), p
	f.touchPost(p)
	if original := o.byID[e.Message.ResendOf]; original != nil {
		original.Report.ResentAs, original.Report.Unanswered = p.Mail.ID, false
		f.touchPost(original)
	}
}

// IsNews reports whether an owner's report would change posted mail. A final receipt
// can still gain a reply or be struck off, but keeps its state.
func (st *State) IsNews(e events.RemoteReceiptChanged) bool {
	p := st.Outbox.byID[e.ID]
	if p == nil || p.Abandoned || len(e.History) == 0 {
		return false
	}
	state := bus.ReceiptState(e.History[len(e.History)-1].State)
	if p.state().Final() {
		return state == p.state() && e.Revision > p.Report.Revision
	}
	// An owner that was restored from a backup counts its revisions again.
	return state.Final() || e.Revision > p.Report.Revision
}

func (f *fold) report(p *post, e events.RemoteReceiptChanged) {
	settles := !p.state().Final()
	if e.ResentAs = cmp.Or(p.Report.ResentAs, e.ResentAs); e.ResentAs != "" {
		e.Unanswered = false
	}
	p.Report = e
	f.touchPost(p)
	if !settles || !p.state().Final() {
		return
	}
	o := &f.Outbox
	o.Pending, o.Settled = slices.DeleteFunc(o.Pending, func(other *post) bool { return other == p }), append(o.Settled, p)
	if p.LoggedAt = f.now; p.state() == bus.Acked {
		p.Mail.Body = ""
	}
	if p.Owed = p.Mail.From.Session != "" && (p.state() == bus.Nacked || p.Mail.Notify); p.Owed {
		o.owed = append(o.owed, p)
	}
}

func (f *fold) touchPost(p *post) {
	if !slices.Contains(f.posts, p) {
		p.Revision++
		f.posts = append(f.posts, p)
	}
}

func (p *post) receipt() bus.Receipt {
	e := &p.Report
	r := bus.Receipt{
		MessageID: p.Mail.ID, SessionID: e.Session, Machine: p.To.Machine, Source: events.FromBus, From: SenderOf(p.Mail.From), Preview: bus.Text(p.Preview),
		State: p.state(), Reason: p.last().Reason, Detail: bus.Text(e.Detail), NeedsPerson: e.NeedsPerson, RetryAt: TimeOf(e.RetryAt),
		Attempts: e.Attempts, Generation: e.Generation, Replies: e.Replies, IsUnanswered: e.Unanswered, ResentAs: e.ResentAs,
		SentAt: TimeOf(p.SentAt), Revision: p.Revision,
	}
	if r.State.Final() {
		r.Reply, r.BackgroundPending, r.SettledAt = bus.Text(e.Reply), e.Background, TimeOf(p.last().At)
	}
	for _, step := range e.History {
		r.History = append(r.History, bus.Change{At: TimeOf(step.At), State: bus.ReceiptState(step.State), Reason: step.Reason})
	}
	return r
}

// ReportOf returns what a sender logs of an owner's receipt.
func ReportOf(r bus.Receipt) events.RemoteReceiptChanged {
	e := events.RemoteReceiptChanged{
		ID: r.MessageID, Revision: r.Revision, Session: r.SessionID, Detail: string(r.Detail), NeedsPerson: r.NeedsPerson,
		Attempts: r.Attempts, RetryAt: events.At(r.RetryAt.Time), Generation: r.Generation, Reply: events.CutReply(string(r.Reply)),
		Replies: r.Replies, Background: r.BackgroundPending, Unanswered: r.IsUnanswered, ResentAs: r.ResentAs,
	}
	for _, change := range r.History {
		e.History = append(e.History, events.Step{At: events.At(change.At.Time), State: string(change.State), Reason: change.Reason})
	}
	return e
}

// Post is what a sender knows of its mail for another machine, beyond the receipt.
type Post struct {
	events.RemoteMessageStored
	Digest events.Digest
	// Reported is the revision of the owner's latest receipt, and zero until it has taken the mail.
	Reported uint64
	// Abandoned: it was ended here. Owed: its sender has yet to be told how it ended.
	Abandoned, Owed bool
}

func (p *post) public() Post {
	return Post{events.RemoteMessageStored{Message: p.Mail, To: p.To, Key: p.Key}, p.Digest, p.Report.Revision, p.Abandoned, p.Owed}
}

// Post returns the mail with this id that was sent to another machine, and its receipt.
func (st *State) Post(id events.MessageID) (Post, bus.Receipt, bool) {
	if p := st.Outbox.byID[id]; p != nil {
		return p.public(), p.receipt(), true
	}
	return Post{}, bus.Receipt{}, false
}

// PendingPosts yields the mail for other machines that is not final, oldest first.
func (st *State) PendingPosts() iter.Seq[Post] {
	return func(yield func(Post) bool) {
		for _, p := range st.Outbox.Pending {
			if !yield(p.public()) {
				return
			}
		}
	}
}

// FindPosts returns the receipts of the mail for other machines whose ids begin with a prefix.
func (st *State) FindPosts(prefix events.MessageID) (found []bus.Receipt) {
	for id, p := range st.Outbox.byID {
		if len(prefix) >= minPrefix && strings.HasPrefix(string(id), string(prefix)) {
			found = append(found, p.receipt())
		}
	}
	return found
}

// UnansweredPosts is Unanswered for the mail that was sent to other machines.
func (st *State) UnansweredPosts(since events.Time) (found []bus.Receipt) {
	for _, p := range st.Outbox.Settled {
		if p.Report.Unanswered && p.LoggedAt >= since {
			found = append(found, p.receipt())
		}
	}
	return found
}

// PostNotices returns what to log, in order, to tell senders how their mail to other
// machines ended, and whether more will be due without a change.
func (st *State) PostNotices(now events.Time) (list []Addition, more bool) {
	for _, p := range st.Outbox.owed {
		if now.Sub(p.LoggedAt).Abs() < noticeGrace {
			more = true
			continue
		}
		if sender := st.Successor(p.Mail.From.Session); st.Sessions[sender] != nil {
			list = append(list, Addition{sender, []events.Event{events.MessageStored{Message: Notice(p.receipt(), p.To.String(), now)}}})
		}
		list = append(list, Addition{events.BusSession, []events.Event{events.NoticeSettled{ID: p.Mail.ID}}})
	}
	return list, more
}
