package projections

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/events"
)

// Reply passes on what a session said to the sender of a bus message, with its client's
// own tool. The text goes on the receipt, and to the sender as a message if that is a session.
type Reply struct {
	ID   events.MessageID
	From events.SessionID
	// Key is the sender's events.Party.Key, and To is the session of the party that RepliesTo gave.
	Key  events.Digest
	To   Recipient
	Text string
}

// RepliesTo returns the sender with a key, among those whose messages a session has been given.
func (st *State) RepliesTo(session events.SessionID, key events.Digest) events.Party {
	if m := st.lastDeliveredFrom(session, key); m != nil {
		return m.From
	}
	return events.Party{}
}

func (st *State) lastDeliveredFrom(session events.SessionID, key events.Digest) (last *message) {
	if s := st.Sessions[session]; s != nil {
		for _, m := range slices.Concat(s.Settled, s.Pending) {
			if m.Bus != nil && m.Attempts > 0 && m.From.Key() == key && (last == nil || m.changedAt() >= last.changedAt()) {
				last = m
			}
		}
	}
	return last
}

func (c Reply) decide(d *decision) error {
	original := d.lastDeliveredFrom(c.From, c.Key)
	if original == nil {
		return fmt.Errorf("%s has had no message from that sender", c.From)
	}
	from := events.Party{Name: d.Sessions[c.From].name(), Session: c.From, Machine: d.machine}
	m := events.BusMessage{ID: c.ID, From: from, Body: events.CutReply(c.Text), ExpiresAt: d.expiresAt(0)}
	d.log(original.session, events.Replied{ID: original.ID, Text: m.Body})
	if !original.From.Remote {
		c.To = Recipient{Session: d.Current(original.From.Session)}
	}
	if repeated, _ := d.repeats(c.To, m); !repeated && c.To.SessionID != "" {
		d.storeOrNack(c.To, m, false)
	}
	return nil
}

// maxReplies bounds what an agent can add to one receipt.
const maxReplies = 16

func (f *fold) replied(s *session, e events.Replied) {
	if m := s.byID[e.ID]; m != nil && len(m.Replies) < maxReplies && !slices.Contains(m.Replies, e.Text) {
		m.Replies = append(slices.Clip(m.Replies), e.Text)
		f.touch(m)
	}
}
