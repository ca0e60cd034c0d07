package projections

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// CheckForget refuses a request that names both messages and a session, or neither.
func CheckForget(request bus.ForgetRequest) error {
	if (len(request.IDs) == 0) == (request.Session == "") {
		return badRequest("name either the messages to forget, or one session")
	}
	return nil
}

// Forget takes the text from final messages, or from all that a session of any machine has had, and
// from every message and task that repeats that text. It refuses them all if one is pending.
type Forget struct {
	Receipts []bus.Receipt
	Session  bus.Session
}

// Forgets returns the receipts of the messages that c names, as they now stand.
func (st *State) Forgets(c Forget) []bus.Receipt {
	list := st.Receipts(c.Session.SessionID)
	for _, r := range st.RemoteReceipts() {
		if p := st.Outbox.byID[r.MessageID]; r.Machine == c.Session.Machine && (r.SessionID == c.Session.SessionID || p.To.Session == c.Session.SessionID) {
			list = append(list, r)
		}
	}
	for _, r := range c.Receipts {
		list = append(list, st.Latest(r))
	}
	return list
}

func (c Forget) decide(d *decision) error {
	for _, r := range c.Receipts {
		if d.KnownOnlyToHub(r) {
			return badRequest("message %s is in the store of machine %s, and not in this one's; run `ccbus forget` there", r.MessageID, r.Machine)
		}
	}
	ids := map[events.SessionID][]events.MessageID{}
	whole := d.Sessions[c.Session.SessionID]
	if whole != nil {
		ids[whole.id] = nil
	}
	list, inTasks, err := d.forgetInTasks(d.withRepeats(d.Forgets(c)), whole)
	if err != nil {
		return err
	}
	for _, r := range list {
		m := d.busMessages[r.MessageID]
		switch {
		case m != nil && m.isNotice():
		case !r.State.Final():
			return conflict("message %[1]s is %[2]s, so its text is still needed; wait until it is final, or withdraw it with `ccbus cancel %[1]s`", r.MessageID, r.State)
		case m != nil && d.Sessions[m.session].Seal.Barrier != nil && d.Sessions[m.session].Seal.Barrier.finalID() == m.ID:
			return conflict("message %s is the final message of a barrier that is in progress; wait until that has ended", r.MessageID)
		}
		if owner := events.BusSession; d.SentFromHere(r) {
			ids[owner] = append(ids[owner], r.MessageID)
		} else if whole == nil || r.SessionID != whole.id {
			ids[r.SessionID] = append(ids[r.SessionID], r.MessageID)
		}
	}
	if whole != nil && whole.Seal.Barrier != nil && whole.Seal.Barrier.Terms.Final != "" {
		return conflict("a barrier with a final message is in progress on %s; wait until it has ended, or end it with `ccbus unseal %s`", label(c.Session), whole.id)
	}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		d.log(id, events.Forgotten{IDs: ids[id], All: whole != nil && id == whole.id})
	}
	if len(inTasks) > 0 {
		d.tell(inTasks...)
	}
	return nil
}

// withRepeats adds to a list the messages that have the text of one in it: a resend and its original, the
// other copies of a broadcast, a notice to the sender, and a reply that was passed on to the sender.
func (st *State) withRepeats(list []bus.Receipt) []bus.Receipt {
	type sending struct {
		digest events.Digest
		at     events.Time
	}
	copies, replies := map[sending][]events.MessageID{}, map[events.Digest][]events.MessageID{}
	sent := map[events.MessageID]sending{}
	for id, m := range st.busMessages {
		if sent[id] = (sending{m.Digest, m.SentAt}); m.From.Session != "" {
			replies[m.Digest] = append(replies[m.Digest], id)
		}
	}
	for id, p := range st.Outbox.byID {
		sent[id], replies[p.Digest] = sending{p.Digest, p.SentAt}, append(replies[p.Digest], id)
	}
	for _, id := range slices.Sorted(maps.Keys(sent)) {
		copies[sent[id]] = append(copies[sent[id]], id)
	}
	listed := map[events.MessageID]bool{}
	for _, r := range list {
		listed[r.MessageID] = true
	}
	for i := 0; i < len(list); i++ {
		r := list[i]
		related := append([]events.MessageID{r.ResentAs, st.resendOf(r.MessageID), events.DeriveID("notice", string(r.SessionID), string(r.MessageID))}, copies[sent[r.MessageID]]...)
		for _, reply := range r.Replies {
			related = append(related, slices.Sorted(slices.Values(replies[events.DigestOf(reply)]))...)
		}
		for _, id := range related {
			if id == "" || listed[id] {
				continue
			}
			listed[id] = true
			if repeat, known := st.Receipt(id); known {
				list = append(list, repeat)
			} else if id == st.resendOf(r.MessageID) {
				list = append(list, st.findInSessions(id)...)
			}
		}
	}
	return list
}

// resendOf returns the id of the message that a bus message repeats, or "".
func (st *State) resendOf(id events.MessageID) events.MessageID {
	if m := st.busMessages[id]; m != nil {
		return m.Bus.ResendOf
	}
	if p := st.Outbox.byID[id]; p != nil {
		return p.Message.ResendOf
	}
	return ""
}

// erasedNotice replaces a notice that has yet to be delivered.
const erasedNotice = "A message of yours has ended, and its text has since been erased with `ccbus forget`. Check its receipt before you count on the work."

// forgotten folds in the event, for a session or for the outbox if s is nil.
func (f *fold) forgotten(s *session, e events.Forgotten) {
	if s == nil {
		f.forgetRemote(e.IDs)
		return
	}
	chosen := func(m *message) bool { return e.All || slices.Contains(e.IDs, m.ID) }
	first := s.firstMessage()
	if e.All || first != nil && chosen(first) {
		f.forgetTitle(s, first)
	}
	s.Archive = shrunk(s.Archive, func(b batch) bool {
		list := b.messages(s.id)
		found := slices.ContainsFunc(list, chosen)
		if found {
			s.archiving = append(s.archiving, list...)
		}
		return found
	})
	for _, m := range slices.Concat(s.Pending, s.Settled, s.archiving) {
		if chosen(m) {
			f.forgetText(m)
		}
	}
	x := f.erasureOf(s.id)
	if x.Replies = f.now; e.All {
		x.All, x.Until = f.now, f.now
	}
	if s.Last.At <= x.Until {
		s.Last.Error = ""
	}
	if s.Rescan != nil {
		for id, was := range s.Rescan.Known {
			was.Cause = ""
			s.Rescan.Known[id] = was
		}
	}
	f.forgetVerdicts(s.id)
	for i := range f.Expected[s.id] {
		if sent := &f.Expected[s.id][i].Sent; x.covers(*sent) {
			sent.Preview = ""
			f.erasureOf(sent.From.Session)
		}
	}
}

// forgetText empties a message, and has it erased from the frames of each session that may have a record of it.
func (f *fold) forgetText(m *message) {
	holders := []events.SessionID{m.session, m.AddressedTo, m.RecordedIn}
	if m.AddressedTo != "" {
		for _, s := range f.predecessors(f.Sessions[m.session]) {
			holders = append(holders, s.id)
		}
	}
	for _, id := range holders {
		if id != "" {
			f.erasureOf(id).add(m)
		}
	}
	if m.Source == events.FromPeer && m.From.Session != "" {
		f.erasureOf(m.From.Session)
	}
	m.Preview, m.Reply, m.OwnReply, m.Replies, m.Cause, m.Explanation.Detail = "", "", "", nil, "", ""
	if m.Bus != nil {
		if m.Bus.Body, m.Bus.SendKey = "", ""; !m.State.Final() {
			m.Bus.Body = erasedNotice
		}
	}
	f.session(m.session)
	f.touch(m)
}

func (f *fold) forgetRemote(ids []events.MessageID) {
	for _, id := range ids {
		if p := f.Outbox.byID[id]; p != nil {
			p.Message.Body, p.Message.SendKey, p.Preview, p.Report = "", "", "", events.WithoutText(p.Report).(events.RemoteReceiptChanged)
			f.erasureOf(events.BusSession).IDs[id] = true
			f.forgetVerdicts(p.To.Session)
			f.forgetVerdicts(p.Report.Session)
			f.Unerased[p.To.Session], f.Unerased[p.Report.Session] = true, true
			f.touchRemote(p)
		}
	}
}

// firstMessage returns the oldest message that the session remembers, or nil.
func (s *session) firstMessage() *message {
	all := slices.Concat(s.Pending, s.Settled, s.archiving)
	if len(s.Archive) > 0 {
		all = append(all, s.Archive[0].messages(s.id)...)
	}
	if all = slices.DeleteFunc(all, (*message).hidden); len(all) == 0 {
		return nil
	}
	return slices.MinFunc(all, func(a, b *message) int {
		return cmp.Or(cmp.Compare(a.SentAt, b.SentAt), cmp.Compare(a.Generation, b.Generation))
	})
}

// forgetTitle forgets the title and the name that a client has made from a session's first message, which may be nil.
func (f *fold) forgetTitle(s *session, first *message) {
	names := []string{s.Profile.Title, s.Profile.Name}
	if first != nil {
		names = append(names, first.Preview)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || isChosenName(s.Profile, name) })
	// A fork or a successor takes the name over, and a session's name is on the messages that it has sent.
	for _, id := range slices.Sorted(maps.Keys(f.Sessions)) {
		other := f.Sessions[id]
		named := other == s || !other.Profile.NameIsPublic && slices.Contains(names, other.Profile.Name) ||
			slices.Contains(names, other.Profile.Title) || slices.Contains(names, other.FormerName)
		if f.forgetSender(other, s, names) || named {
			f.forgetNames(other, names...)
		}
	}
	for _, p := range slices.Concat(f.Outbox.Settled, f.Outbox.Pending) {
		if p.Message.From.Session == s.id && slices.Contains(names, p.Message.From.Name) {
			p.Message.From.Name, f.Unerased[p.Report.Session] = "", true
			f.erasureOf(events.BusSession).addNames(names)
			f.touchRemote(p)
		}
	}
}

// forgetSender takes a sender's names from a session's messages and seal, and reports whether they had any.
func (f *fold) forgetSender(s, sender *session, names []string) (found bool) {
	unname := func(p *events.Party) bool {
		had := p.Session == sender.id && slices.Contains(names, p.Name)
		if had {
			p.Name, found = "", true
		}
		return had
	}
	for _, m := range slices.Concat(s.Pending, s.Settled) {
		if m.Bus != nil {
			unname(&m.Bus.From)
		}
		if unname(&m.From) {
			f.touch(m)
		}
		if m.isNotice() && slices.ContainsFunc(names, func(name string) bool { return namesReceiver(m.Preview, name) }) {
			f.forgetText(m)
		}
	}
	if unname(&s.Seal.By); s.Seal.Barrier != nil {
		unname(&s.Seal.Barrier.By)
	}
	return found
}
