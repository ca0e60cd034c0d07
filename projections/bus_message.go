package projections

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// maxReplies bounds what an agent can add to one receipt.
const maxReplies = 16

func (f *fold) messageStored(s *session, mail events.BusMessage) {
	if f.busMessages[mail.ID] != nil {
		return
	}
	m := &message{
		ID: mail.ID, Source: events.FromBus, From: mail.From, Bus: &mail, SentAt: f.now,
		Preview: events.Preview(mail.Body), Digest: events.DigestOf(mail.Body),
	}
	if s.Continued && !f.nackedNext(mail.ID) {
		m.Addressed, s = s.id, f.session(f.Successor(s.id))
	}
	// A notice counts once it is handed over, and mail that is turned away never does.
	if !mail.Notice && !f.nackedNext(mail.ID) {
		s.Generation++
		m.Generation = s.Generation
	}
	s.add(m)
	f.busMessages[m.ID] = m
	f.move(m, bus.Stored, "", f.now)
	if mail.ResendOf != "" {
		f.resent(s, mail.ResendOf, mail.ID)
	}
}

func (f *fold) nackedNext(id events.MessageID) bool {
	if len(f.ahead) == 0 {
		return false
	}
	next, ok := f.ahead[0].(events.Nacked)
	return ok && next.ID == id
}

// resent marks the original of a resend, which is in s or in a session that s replaced.
func (f *fold) resent(s *session, original, as events.MessageID) {
	m := s.byID[original]
	if m == nil {
		if m = f.locate(original); m == nil {
			return
		}
	}
	m.ResentAs = as
	f.touch(m)
	f.session(m.session).recount()
}

func (f *fold) deliveryStarted(s *session, e events.DeliveryStarted) {
	m := s.pending(e.ID)
	if m == nil {
		return
	}
	if m.Generation == 0 {
		s.Generation++
		m.Generation = s.Generation
	}
	m.Attempts, m.Since, m.Woke, m.NotBefore = e.Attempt, f.now, e.Woke, 0
	f.touch(m)
	s.PacedTo = max(s.PacedTo, f.now) + s.Presence.Inbox.Refill
	if s.limited() {
		f.ProbedAt = f.now
	}
}

func (f *fold) deliveryFailed(s *session, e events.DeliveryFailed) {
	m := s.pending(e.ID)
	if m == nil || !m.inClient() || m.shown() {
		return
	}
	m.Attempts--
	m.FailedWrites++
	m.Since, m.Woke, m.Cause = 0, false, e.Detail
	m.NotBefore = f.now.Add(doubled(firstWriteRetry, lastWriteRetry, m.FailedWrites))
	f.touch(m)
}

func (f *fold) neverShown(s *session, e events.NeverShown) {
	if m := s.pending(e.ID); m != nil && m.inClient() && !m.shown() {
		f.fail(s, m, failure{at: f.now, reason: e.Reason, cause: e.Detail})
		return
	}
	f.peerMessageNeverShown(s, e)
}

func (f *fold) nacked(s *session, e events.Nacked) {
	if m := s.pending(e.ID); m != nil {
		f.nack(s, m, e.Reason, e.Detail, f.now)
	}
}

func (f *fold) confirmed(s *session, e events.Confirmed) {
	m := s.pending(e.ID)
	if m == nil || m.State != bus.Processing {
		return
	}
	m.Confirmed, m.OwnReply = true, e.Reply
	if s.turnOpen() {
		m.Carried, m.AwaitsOwnAck = true, false
	}
}

func (f *fold) replied(s *session, e events.Replied) {
	if m := s.byID[e.ID]; m != nil && len(m.Replies) < maxReplies && !slices.Contains(m.Replies, e.Text) {
		m.Replies = append(slices.Clip(m.Replies), e.Text)
		f.touch(m)
	}
}

func (f *fold) dismissed(s *session, id events.MessageID) {
	if m := s.byID[id]; m != nil && m.unanswered() {
		m.Dismissed = true
		s.unanswered--
		f.touch(m)
	}
}

// turnAwayUndeliverable ends mail for a session that is not coming back to take it.
func (f *fold) turnAwayUndeliverable(s *session) {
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
