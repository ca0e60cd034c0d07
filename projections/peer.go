package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// expectedPeerMessage is a peer message that only its sender's files show so far.
type expectedPeerMessage struct {
	Sent     events.Message `msgpack:"input"`
	LoggedAt events.Time    `msgpack:"logged"`
	History  bool           `msgpack:"history,omitempty"`
}

// pairWithin is how far apart the times of a sender's and a receiver's record of one message may be.
const pairWithin = time.Minute

// isRecordOf reports whether m is the receiver's record of the peer message that a sender recorded as sent. The
// receiver records no id until a turn takes the message, and only a part of the text while the message is held.
func (m *message) isRecordOf(sent events.Message) bool {
	if m.ID == sent.ID {
		return true
	}
	if m.Source != events.FromPeer || m.Matched || m.From.Session != "" && m.From.Session != sent.From.Session {
		return false
	}
	held := len(m.History) > 0 && m.History[0].State == bus.Held
	return m.SentAt.Sub(sent.At).Abs() < pairWithin && (held || m.Digest == sent.Digest)
}

func (f *fold) peerSent(sender *session, e events.PeerSent) {
	sent := e.Message
	sent.Source, sent.At = events.FromPeer, cmp.Or(sent.At, f.now)
	sent.From = events.Party{Name: cmp.Or(sent.From.Name, sender.name()), Session: sender.id}
	for s := f.Sessions[e.To]; s != nil; s = f.Sessions[s.SupersededBy] {
		m := s.byID[sent.ID]
		if m == nil {
			m = firstOf(slices.Concat(s.Pending, s.Settled), func(m *message) bool { return m.isRecordOf(sent) })
		}
		if m != nil {
			f.pair(f.session(s.id), m, sent)
			return
		}
	}
	if !slices.ContainsFunc(f.Expected[e.To], func(x expectedPeerMessage) bool { return x.Sent.ID == sent.ID }) {
		f.Expected[e.To] = append(f.Expected[e.To], expectedPeerMessage{sent, f.now, f.history})
	}
	if f.Sessions[e.To] != nil {
		f.session(e.To)
	}
}

// matchExpected pairs a receiver's new record of a peer message with the sender's record, if that was read first.
func (f *fold) matchExpected(s *session, m *message, record events.Message) {
	list := f.Expected[s.id]
	i := slices.IndexFunc(list, func(x expectedPeerMessage) bool { return x.Sent.ID == record.ID })
	if i < 0 {
		i = slices.IndexFunc(list, func(x expectedPeerMessage) bool { return m.isRecordOf(x.Sent) })
	}
	if i >= 0 {
		f.pair(s, m, f.takeExpected(s.id, i).Sent)
	}
}

func (f *fold) pair(s *session, m *message, sent events.Message) {
	if m.Bus != nil {
		return
	}
	m.Matched = true
	m.From = events.Party{Name: cmp.Or(m.From.Name, sent.From.Name), Session: sent.From.Session}
	if m.Digest != sent.Digest && m.State != bus.Processing && m.State != bus.Acked {
		m.Preview, m.Digest, m.Offset, m.RecordedIn = sent.Preview, sent.Digest, sent.Offset, sent.From.Session
	}
	if m.FormerID == "" && m.State != bus.Processing && m.State != bus.Acked {
		f.rename(s, m, sent.ID)
	}
	f.touch(m)
}

func (f *fold) takeExpected(id events.SessionID, i int) expectedPeerMessage {
	x := f.Expected[id][i]
	if f.Expected[id] = slices.Delete(f.Expected[id], i, i+1); len(f.Expected[id]) == 0 {
		delete(f.Expected, id)
	}
	return x
}

// peerMessageNeverShown gives a nacked receipt to a peer message that its receiver never recorded.
func (f *fold) peerMessageNeverShown(s *session, e events.NeverShown) {
	i := slices.IndexFunc(f.Expected[s.id], func(x expectedPeerMessage) bool { return x.Sent.ID == e.ID })
	if i < 0 {
		return
	}
	x := f.takeExpected(s.id, i)
	sent := x.Sent
	if s.byID[sent.ID] != nil {
		return
	}
	m := &message{
		ID: sent.ID, Source: events.FromPeer, From: sent.From, Preview: sent.Preview, Digest: sent.Digest,
		Offset: sent.Offset, RecordedIn: sent.From.Session, Matched: true, Attempts: 1, SentAt: sent.At,
	}
	s.Rescan.restore(m)
	s.add(m)
	if !x.History {
		f.nack(s, m, e.Reason, e.Detail, f.now)
		return
	}
	f.nack(s, m, e.Reason, e.Detail, sent.At)
	s.noticeSettled(m.ID)
}
