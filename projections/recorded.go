package projections

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func (f *fold) messageWaits(s *session, record events.Message, state bus.ReceiptState, cause string) {
	// An earlier attempt is still in a turn, which the adapter may report as over only when the next turn begins.
	if m := s.pending(record.ID); m != nil && m.Carried && record.Attempt > m.ShownAttempt {
		return
	}
	if m := f.recorded(s, record); m != nil && m.State != bus.Processing {
		m.Cause = cause
		f.move(m, state, "", record.At)
	}
}

func (f *fold) messageTaken(s *session, e events.MessageTaken) {
	record := e.Message
	f.moveTaken(s, e)
	s.noteReread(e)
	f.noteCarriedBefore(s, e)
	m := f.recorded(s, record)
	switch {
	case m == nil:
		return
	case !s.turnOpen() && (m.hidden() || record.Source == events.FromClient):
		// This is a command of the client itself, which starts no turn.
		s.forget(m)
		m.Source = events.FromClient
		return
	case !s.turnOpen():
		f.turnStarted(s, events.TurnStarted{At: record.At})
	}
	f.joinTurn(s, m, e.Turn)
	m.Carried, m.Turn, m.AwaitsOwnAck, m.Cause = true, e.Turn, false, ""
	// The message now belongs to this turn's process, even if it was queued under an earlier process.
	m.Since = cmp.Or(record.At, f.now)
	s.EffectiveGeneration = max(s.EffectiveGeneration, m.Generation)
	f.move(m, bus.Processing, "", max(record.At, s.TurnSince))
	if m.hidden() {
		// A wake-up continues the work of the messages that await the agent's own ack, so its turn carries them.
		for _, other := range s.Pending {
			if other.AwaitsOwnAck {
				other.AwaitsOwnAck, other.Carried, other.Turn = false, true, e.Turn
			}
		}
	}
}

func (f *fold) messageLost(s *session, e events.MessageLost) {
	if m := s.find(e.Message); m != nil && m.State == bus.Queued && slices.Contains(retryable, e.Reason) && f.recordsLostSince(s, m.Since) {
		e.Reason, e.Detail = events.ReasonUnconfirmed, unrecordedCause
	}
	m := f.recorded(s, e.Message)
	if m == nil || m.State == bus.Processing && !m.hidden() && m.Carried && e.Reason == events.ReasonDropped {
		return
	}
	if m.leftForMove(e) {
		f.takenBack(m)
		return
	}
	cause := e.Detail
	if cause == "" && e.Reason == events.ReasonRefused {
		cause = s.Presence.Inbox.GateFix
	}
	f.fail(s, m, failure{at: e.Message.At, reason: e.Reason, cause: cmp.Or(cause, "it left the session before a turn took it")})
}

// recorded returns the pending message that a record is about, and adds the message first if it is
// new. It returns nil for a record about a message or an attempt that is over.
func (f *fold) recorded(s *session, record events.Message) *message {
	record.At = cmp.Or(record.At, f.now)
	m := s.find(record)
	switch {
	case m == nil && f.leftWithProcess(s, record):
		return nil
	case m == nil:
		m = f.accept(s, record)
	case record.Attempt > 0 && record.Attempt <= m.FailedAttempt:
		return nil
	case m.Bus != nil && m.State.Final() && record.Attempt <= m.ShownAttempt:
		return nil
	case m.Bus != nil && (m.State.Final() || record.Attempt == 0 || record.Attempt > m.Attempts && record.Digest != m.Digest):
		// This is a second copy of a bus message, or text that only looks like one. It wakes the session but proves nothing.
		id := events.DeriveID(string(m.ID), strconv.Itoa(record.Attempt))
		return f.recorded(s, events.Message{ID: id, Source: events.FromClient, At: record.At})
	case m.State == bus.Nacked && record.Attempt > m.ShownAttempt:
		s.reopen(m)
	case m.State.Final() && record.At <= m.changedAt():
		return nil
	case m.State.Final():
		// Clients accept an id that they have had before, so this is a new message, and needs an id of its own.
		record.ID, record.Was = events.DeriveID(string(m.ID), strconv.FormatUint(m.Generation, 10)), ""
		return f.recorded(s, record)
	}
	if m.Bus == nil {
		f.describe(s, m, record)
	}
	if !m.inClient() || !m.shown() {
		m.Since = record.At
	}
	m.ShownAttempt = max(m.ShownAttempt, record.Attempt, 1)
	m.Attempts = max(m.Attempts, m.ShownAttempt)
	m.NotBefore, m.FailedWrites, m.AwaitsContinue = 0, 0, false
	f.active(s, record.At)
	return m
}

// find returns the message that a record is about, under whichever id the message has had.
func (s *session) find(record events.Message) *message {
	named, earlier := s.byID[record.ID], s.pending(record.Was)
	switch {
	case named != nil && earlier != nil && named != earlier && !named.State.Final() && earlier.Bus == nil:
		s.forget(earlier)
		return named
	case earlier != nil:
		return earlier
	case named != nil:
		return named
	}
	return firstOf(s.Pending, func(m *message) bool {
		renamed := m.FormerID != "" && (m.FormerID == record.ID || m.FormerID == record.Was)
		// A queued message that moved across a /clear has no id that the new session knows, so its text must match.
		crossed := m.RecordedIn != "" && m.Bus == nil && m.State != bus.Processing && m.Digest == record.Digest
		return renamed || crossed
	})
}

// accept adds a new message to a session, and gives the message its generation.
func (f *fold) accept(s *session, record events.Message) *message {
	m := &message{ID: record.ID, Source: cmp.Or(record.Source, events.FromUser), SentAt: record.At}
	if !s.Rescan.restore(m) {
		s.Generation++
		m.Generation = s.Generation
	}
	s.add(m)
	return m
}

// describe updates a prompt or a peer message with what a later record says about it.
func (f *fold) describe(s *session, m *message, record events.Message) {
	if record.ID != m.FormerID {
		f.rename(s, m, record.ID)
	}
	// A message whose receipt has been published never becomes hidden.
	if record.Source != "" && record.Source != m.Source && (record.Source != events.FromClient || m.Revision == 0) {
		m.Source = record.Source
		f.touch(m)
	}
	from := events.Party{Name: cmp.Or(record.From.Name, m.From.Name), Session: cmp.Or(m.From.Session, record.From.Session)}
	if from != m.From {
		m.From = from
		f.touch(m)
	}
	if record.Preview != "" && record.Preview != m.Preview {
		m.Preview = record.Preview
		f.touch(m)
	}
	if record.Digest != 0 {
		m.Digest, m.Offset, m.RecordedIn = record.Digest, record.Offset, ""
	}
	if m.Source == events.FromPeer && !m.Matched {
		f.matchExpected(s, m, record)
	}
}

// rename gives a message the id that its client has revealed, unless another message has that id.
func (f *fold) rename(s *session, m *message, id events.MessageID) {
	if s.byID[id] != nil {
		return
	}
	delete(s.byID, m.ID)
	m.ID, m.FormerID = id, cmp.Or(m.FormerID, m.ID)
	s.index(m)
	s.Rescan.restore(m)
	f.touch(m)
}

// reopen makes a nacked message pending again, because the files show a later attempt at it. This happens to
// a bus message that is known only from the files, since another store, or a store that was lost, sent it.
func (s *session) reopen(m *message) {
	m.State, m.NoticeDue, m.Sequel = bus.Retrying, false, noSequel
	m.History[len(m.History)-1].State = bus.Retrying
	s.Settled = without(s.Settled, m)
	s.Pending = append(s.Pending, m)
	s.recount()
}
