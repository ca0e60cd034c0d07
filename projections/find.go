package projections

import (
	"bytes"
	"cmp"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Find returns the receipts that an id, a prefix or a sender's key may mean. A key follows its message through any move. A request from
// another machine finds none of the messages that this one has sent elsewhere.
func (st *State) Find(id events.MessageID, fromMember bool) []bus.Receipt {
	ofKey := st.IDOfKey(string(id))
	if m := st.busMessages[ofKey]; m != nil && !m.From.Remote {
		if r := st.Followed(st.receipt(m)); !fromMember || r.Machine == st.machine {
			return []bus.Receipt{r}
		}
		return []bus.Receipt{st.receipt(m)} // A member's request is never passed on.
	}
	if p := st.Outbox.byID[ofKey]; p != nil && !fromMember {
		return []bus.Receipt{st.Followed(p.receipt())}
	}
	if p := st.Outbox.byID[id]; p != nil && !fromMember {
		return []bus.Receipt{p.receipt()}
	}
	found := st.findInSessions(id)
	for whole, p := range st.Outbox.byID {
		if !fromMember && isPrefix(id, whole) {
			found = append(found, p.receipt())
		}
	}
	return found
}

// IsSureReceipt reports whether the result of Find is certain, so that no file which is still unread could change it.
func IsSureReceipt(id events.MessageID, found []bus.Receipt) bool {
	return len(found) == 1 && (found[0].Source == bus.FromBus || found[0].MessageID == id)
}

// OnlyReceipt returns the one receipt that was found for an id, or refuses the id.
func OnlyReceipt(id events.MessageID, found []bus.Receipt) (bus.Receipt, error) {
	switch {
	case id == "":
		return bus.Receipt{}, badRequest("name a message by its id")
	case len(found) == 0:
		return bus.Receipt{}, bus.Errorf(bus.CodeUnknownMessage, "no message matches %.80q%s", id, prefixHint(string(id)))
	case len(found) > 1:
		return bus.Receipt{}, badRequest("%d messages begin with %q; give more of the id", len(found), id)
	}
	return found[0], nil
}

// Receipt returns the receipt of a bus message that this machine has stored, for a session of any machine.
func (st *State) Receipt(id events.MessageID) (bus.Receipt, bool) {
	if m := st.busMessages[id]; m != nil {
		return st.receipt(m), true
	}
	if p := st.Outbox.byID[id]; p != nil {
		return p.receipt(), true
	}
	return bus.Receipt{}, false
}

// Latest returns the present state of a receipt, whose message may have changed its id or its session.
func (st *State) Latest(r bus.Receipt) bus.Receipt {
	if p := st.remoteMessageOf(r); p != nil {
		return p.receipt()
	}
	if s := st.Sessions[r.SessionID]; s == nil {
		return r
	} else if m := s.byID[r.MessageID]; m != nil {
		return st.receipt(m)
	}
	if found := st.findInSessions(r.MessageID); len(found) == 1 {
		return found[0]
	}
	return r
}

// messageOf returns the message of a receipt, or nil if the message is archived or belongs to another machine.
func (st *State) messageOf(r bus.Receipt) *message {
	if r = st.Latest(r); st.Sessions[r.SessionID] == nil || st.SentFromHere(r) {
		return nil
	}
	return st.Sessions[r.SessionID].byID[r.MessageID]
}

// logOf returns the session in whose frames the events of a receipt's message go.
func (st *State) logOf(r bus.Receipt) events.SessionID {
	if st.SentFromHere(r) {
		return events.BusSession
	}
	return st.Latest(r).SessionID
}

// locate returns the message with this id, unless it is archived. If several sessions have the id, as
// after a fork that left no mark, the session that got the message first counts.
func (st *State) locate(id events.MessageID) *message {
	found := st.busMessages[id]
	if found != nil {
		return found
	}
	for _, s := range st.Sessions {
		m := s.byID[id]
		if m != nil && !m.hidden() && (found == nil || cmp.Or(cmp.Compare(m.SentAt, found.SentAt), cmp.Compare(m.session, found.session)) < 0) {
			found = m
		}
	}
	return found
}

// findInSessions returns the receipt with this id, or else those whose present or former id begins with it.
func (st *State) findInSessions(id events.MessageID) []bus.Receipt {
	if m := st.locate(id); m != nil {
		return []bus.Receipt{st.receipt(m)}
	}
	var exact, begun []*message
	consider := func(list []*message) {
		for _, m := range list {
			switch {
			case m.hidden():
			case m.ID == id || m.FormerID == id:
				exact = append(exact, m)
			case isPrefix(id, m.ID):
				begun = append(begun, m)
			}
		}
	}
	for _, s := range st.Sessions {
		consider(s.Pending)
		consider(s.Settled)
		for _, b := range s.Archive {
			if bytes.Contains(b.Data, []byte(id)) {
				consider(b.messages(s.id))
			}
		}
	}
	if len(exact) > 0 {
		return st.receipts(exact)[:1]
	}
	return st.receipts(begun)
}
