package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// busMessageKind folds in what the bus itself does with a session's messages.
var busMessageKind = kind{apply: func(f *fold, s *session, e events.Event) {
	pending := func(id events.MessageID, change func(m *message)) {
		if m := s.pending(id); m != nil {
			change(m)
		}
	}
	switch e := e.(type) {
	case events.MessageStored:
		f.messageStored(s, e.Message)
	case events.DeliveryStarted:
		pending(e.ID, func(m *message) { f.deliveryStarted(s, m, e) })
	case events.DeliveryFailed:
		pending(e.ID, func(m *message) { f.deliveryFailed(m, e) })
	case events.WakeRequested:
		f.wakeRequested(s, e)
	case events.WakeWithdrawn:
		pending(e.ID, func(m *message) { m.Bus.Wake, m.Bus.Agent, m.WakeRequest = false, "", nil })
	case events.WakeRanOut:
		pending(e.ID, func(m *message) { m.WakeRanOut = true })
	case events.NeverShown:
		f.neverShown(s, e)
	case events.RetractionRequested:
		pending(e.Then.ID, func(m *message) { m.retractionRequested(e.Then) })
	case events.RetractionFailed:
		pending(e.ID, func(m *message) { f.retractionFailed(m, e) })
	case events.Nacked:
		pending(e.ID, func(m *message) { f.nack(s, m, e.Reason, e.Detail, f.now) })
	case events.Confirmed:
		pending(e.ID, func(m *message) { s.confirmed(m, e) })
	case events.Replied:
		f.replied(s, e)
	case events.NoticeSettled:
		s.noticeSettled(e.ID)
	case events.Dismissed:
		f.dismissed(s, e.ID)
	}
}}

func (s *session) pendingBusMessages() (count int) {
	for _, m := range s.Pending {
		if m.Bus != nil {
			count++
		}
	}
	return count
}

func (f *fold) messageStored(s *session, sent events.BusMessage) {
	if f.busMessages[sent.ID] != nil {
		return
	}
	m := &message{
		ID: sent.ID, Source: events.FromBus, From: sent.From, Bus: &sent, SentAt: f.now,
		Preview: events.Preview(sent.Body), Digest: events.DigestOf(sent.Body),
	}
	if s.Continued && !f.nackedNext(sent.ID) {
		m.AddressedTo, s = s.id, f.session(f.Successor(s.id))
	}
	// A notice gets its generation when it is delivered. A message that is nacked as it is stored gets none.
	if !sent.Notice && !f.nackedNext(sent.ID) {
		s.Generation++
		m.Generation = s.Generation
	}
	s.add(m)
	f.busMessages[m.ID] = m
	f.move(m, bus.Stored, "", f.now)
	if sent.ResendOf != "" {
		f.resent(s, sent.ResendOf, sent.ID)
		f.resentRemote(sent)
	}
}

func (f *fold) nackedNext(id events.MessageID) bool {
	if len(f.ahead) == 0 {
		return false
	}
	next, ok := f.ahead[0].(events.Nacked)
	return ok && next.ID == id
}

// resent notes that a message has been resent under a new id. The original is in s, or in a session that s replaced.
func (f *fold) resent(s *session, original, as events.MessageID) {
	if m := cmp.Or(s.byID[original], f.locate(original)); m != nil && m.ResentAs != as {
		m.ResentAs = as
		f.touch(m)
		f.session(m.session).recount()
	}
}

func (f *fold) neverShown(s *session, e events.NeverShown) {
	if m := s.pending(e.ID); m != nil && m.inClient() && !m.shown() {
		f.fail(s, m, failure{at: f.now, reason: e.Reason, cause: e.Detail})
		return
	}
	f.peerMessageNeverShown(s, e)
}

func (s *session) confirmed(m *message, e events.Confirmed) {
	if m.State != bus.Processing {
		return
	}
	m.AgentAcked, m.OwnReply = true, e.Reply
	if s.turnOpen() {
		m.Carried, m.AwaitsOwnAck = true, false
	}
}

func (f *fold) dismissed(s *session, id events.MessageID) {
	if m := s.byID[id]; m != nil && m.unanswered() {
		m.Dismissed = true
		s.unanswered--
		f.touch(m)
	} else if m != nil && (m.asks() || s.doubts(m)) {
		m.Dismissed = true
	}
}

// nackUndeliverable nacks the messages of a session that cannot be resumed, or that a /clear has replaced.
func (f *fold) nackUndeliverable(s *session) {
	unresumable := s.Presence.Unresumable && s.Presence.Liveness == events.Ended
	if !unresumable && s.SupersededBy == "" {
		return
	}
	for _, m := range slices.Clone(s.Pending) {
		switch {
		case unresumable:
			f.nack(s, m, events.ReasonSessionExited, "the session has ended and its transcript is deleted, so it cannot be resumed", f.now)
		case m.inBus() && !m.Bus.Wake:
			f.nackSuperseded(s, m)
		}
	}
}

func (f *fold) nackSuperseded(s *session, m *message) {
	f.nack(s, m, events.ReasonSuperseded, fmt.Sprintf("/clear replaced the session with %s; `ccbus resend %s` sends it there", s.SupersededBy, m.ID), f.now)
}
