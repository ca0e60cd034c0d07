package projections

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func (f *fold) messageWaits(s *session, in events.Message, state bus.ReceiptState, cause string) {
	// The turn that has an earlier attempt may be reported as over only when the next begins.
	if m := s.pending(in.ID); m != nil && m.Carried && in.Attempt > m.Seen {
		return
	}
	if m := f.recorded(s, in); m != nil && m.State != bus.Processing {
		m.Cause = cause
		f.move(m, state, "", in.At)
	}
}

func (f *fold) messageTaken(s *session, e events.MessageTaken) {
	in := e.Message
	f.takeOver(s, e)
	s.reviewAttempt(e)
	m := f.recorded(s, in)
	switch {
	case m == nil:
		return
	case !s.turnOpen() && (m.hidden() || in.Source == events.FromClient):
		// A command of the client's own, which starts no turn.
		s.forget(m)
		m.Source = events.FromClient
		return
	case !s.turnOpen():
		f.turnStarted(s, events.TurnStarted{At: in.At})
	}
	m.Carried, m.Turn, m.AwaitsOwnAck, m.Cause = true, e.Turn, false, ""
	// A queue that outlives its process hands the input to a later one.
	m.Since = cmp.Or(in.At, f.now)
	s.Effective = max(s.Effective, m.Generation)
	f.move(m, bus.Processing, "", max(in.At, s.TurnSince))
	if m.hidden() {
		// A wake-up goes on with the work that lingering mail began.
		for _, other := range s.Pending {
			if other.AwaitsOwnAck {
				other.AwaitsOwnAck, other.Carried, other.Turn = false, true, e.Turn
			}
		}
	}
}

func (f *fold) messageLost(s *session, e events.MessageLost) {
	if m := s.find(e.Message); m != nil && m.State == bus.Queued && retried(e.Reason) && f.recordsLostSince(s, m.Since) {
		e.Reason, e.Detail = events.ReasonUnconfirmed, unrecordedCause
	}
	m := f.recorded(s, e.Message)
	if m == nil || m.State == bus.Processing && !m.hidden() && m.Carried && e.Reason == events.ReasonDropped {
		return
	}
	cause := e.Detail
	if cause == "" && e.Reason == events.ReasonRefused {
		cause = s.Presence.Inbox.GateFix
	}
	f.fail(s, m, failure{at: e.Message.At, reason: e.Reason, cause: cmp.Or(cause, "it left the session before a turn took it")})
}

// recorded returns the pending message that a record is about, accepting it first if
// it is new. It returns nil for a record about something that is over.
func (f *fold) recorded(s *session, in events.Message) *message {
	in.At = cmp.Or(in.At, f.now)
	m := s.find(in)
	switch {
	case m == nil && f.leftWithProcess(s, in):
		return nil
	case m == nil:
		m = f.accept(s, in)
	case in.Attempt > 0 && in.Attempt <= m.Spent:
		return nil
	case m.Bus != nil && m.State.Final() && in.Attempt <= m.Seen:
		return nil
	case m.Bus != nil && (m.State.Final() || in.Attempt == 0 || in.Attempt > m.Attempts && in.Digest != m.Digest):
		// A second copy, or text that only looks like the mail. It wakes the session but proves nothing.
		return f.recorded(s, events.Message{ID: events.DeriveID(string(m.ID), strconv.Itoa(in.Attempt)), Source: events.FromClient, At: in.At})
	case m.State == bus.Nacked && in.Attempt > m.Seen:
		s.reopen(m)
	case m.State.Final() && in.At <= m.changedAt():
		return nil
	case m.State.Final():
		// Clients do not refuse an id that they have had before.
		in.ID, in.Was = events.DeriveID(string(m.ID), strconv.FormatUint(m.Generation, 10)), ""
		return f.recorded(s, in)
	}
	if m.Bus == nil {
		f.describe(s, m, in)
	}
	if !m.inClient() || !m.shown() {
		m.Since = in.At
	}
	m.Seen = max(m.Seen, in.Attempt, 1)
	m.Attempts = max(m.Attempts, m.Seen)
	m.NotBefore, m.FailedWrites, m.AwaitsContinue = 0, 0, false
	f.active(s, in.At)
	return m
}

// find returns the message that in is about, under whichever id it has had.
func (s *session) find(in events.Message) *message {
	named, earlier := s.byID[in.ID], s.pending(in.Was)
	switch {
	case named != nil && earlier != nil && named != earlier && !named.State.Final() && earlier.Bus == nil:
		s.forget(earlier)
		return named
	case earlier != nil:
		return earlier
	case named != nil:
		return named
	}
	i := slices.IndexFunc(s.Pending, func(m *message) bool {
		renamed := m.Former != "" && (m.Former == in.ID || m.Former == in.Was)
		// What crossed a /clear in the queue has no id that the new session knows.
		crossed := m.Recorded != "" && m.Bus == nil && m.State != bus.Processing && m.Digest == in.Digest
		return renamed || crossed
	})
	if i < 0 {
		return nil
	}
	return s.Pending[i]
}

// accept gives a new input its generation.
func (f *fold) accept(s *session, in events.Message) *message {
	m := &message{ID: in.ID, Source: cmp.Or(in.Source, events.FromUser), SentAt: in.At}
	if !s.Rescan.restore(m) {
		s.Generation++
		m.Generation = s.Generation
	}
	s.add(m)
	return m
}

// describe takes what a later record adds to the picture of an input.
func (f *fold) describe(s *session, m *message, in events.Message) {
	if in.ID != m.Former {
		f.rename(s, m, in.ID)
	}
	// An input that has been shown keeps its receipt.
	if in.Source != "" && in.Source != m.Source && (in.Source != events.FromClient || m.Revision == 0) {
		m.Source = in.Source
		f.touch(m)
	}
	from := events.Party{Name: cmp.Or(in.From.Name, m.From.Name), Session: cmp.Or(m.From.Session, in.From.Session)}
	if from != m.From {
		m.From = from
		f.touch(m)
	}
	if in.Preview != "" && in.Preview != m.Preview {
		m.Preview = in.Preview
		f.touch(m)
	}
	if in.Digest != 0 {
		m.Digest, m.Offset, m.Recorded = in.Digest, in.Offset, ""
	}
	if m.Source == events.FromPeer && !m.Matched {
		f.matchExpected(s, m, in)
	}
}

// rename gives an input the id that its client has revealed, unless another has it.
func (f *fold) rename(s *session, m *message, id events.MessageID) {
	if s.byID[id] != nil {
		return
	}
	delete(s.byID, m.ID)
	m.ID, m.Former = id, cmp.Or(m.Former, m.ID)
	s.index(m)
	s.Rescan.restore(m)
	f.touch(m)
}

// reopen takes up mail of another or a lost store, of which the files show a later attempt.
func (s *session) reopen(m *message) {
	m.State, m.NoticeDue = bus.Retrying, false
	m.History[len(m.History)-1].State = bus.Retrying
	s.Settled = without(s.Settled, m)
	s.Pending = append(s.Pending, m)
	s.recount()
}
