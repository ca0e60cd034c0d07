package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// limit is the usage limit that a session last hit. A completed turn clears it.
type limit struct {
	At events.Time `msgpack:"at,omitempty"`
	// Until is when a delivery is tried again.
	Until    events.Time `msgpack:"until,omitempty"`
	ResetsAt events.Time `msgpack:"resets,omitempty"`
	// HitsWithoutReset counts the turns in a row that hit the limit and named no reset time in the future.
	HitsWithoutReset int `msgpack:"strikes,omitempty"`
}

func (l limit) hitAgain(e events.TurnEnded) limit {
	next := limit{At: e.At, ResetsAt: e.ResetsAt, HitsWithoutReset: l.HitsWithoutReset + 1}
	switch {
	case e.ResetsAt > e.At:
		next.Until, next.HitsWithoutReset = e.ResetsAt.Add(resetMargin), 0
	case e.ResetsAt != 0:
		next.Until = e.At.Add(doubled(staleResetProbe, lastProbe, next.HitsWithoutReset))
	default:
		next.Until = e.At.Add(doubled(noResetProbe, lastProbe, next.HitsWithoutReset))
	}
	return next
}

// limited reports whether the session is still at its usage limit. A live process that started after
// the limit was hit is not, since it may be signed in to another account.
func (s *session) limited() bool {
	return s.Limit.At != 0 && (s.Presence.Started <= s.Limit.At || s.Presence.Liveness != events.Alive)
}

func (f *fold) turnStarted(s *session, e events.TurnStarted) {
	at := cmp.Or(e.At, f.now)
	if s.turnOpen() && !e.Beside {
		f.turnEnded(s, events.TurnEnded{At: at, Outcome: events.Interrupted})
	}
	s.TurnSince = at
	f.active(s, at)
	if b := s.Seal.Barrier; b != nil && b.Passed && !s.Rescan.covers(at) {
		b.Breached = true
	}
	f.startSequels(s, e, at)
	if e.Continues {
		s.ContinueBy = 0
		for _, m := range s.Pending {
			// After a rescan, a message may be processing in this continuation already, and have no turn key.
			if (m.AwaitsContinue || m.State == bus.Processing && s.cutInLastTurn(m)) && (m.Turn == e.Turn || m.Turn == 0) {
				m.AwaitsContinue, m.Carried, m.Turn, m.Since = false, true, e.Turn, at
				f.move(m, bus.Processing, "", at)
			}
		}
	}
	f.stopAwaitingContinue(s, at)
}

func (f *fold) turnEnded(s *session, e events.TurnEnded) {
	e.At = cmp.Or(e.At, f.now)
	reply := e.Reply
	e.Reply = ""
	if x := f.Erasures[s.id]; x != nil && s.turnOpen() && s.TurnSince <= x.Replies {
		x.Replies = max(x.Replies, e.At)
	}
	if e.Only == 0 {
		s.TurnSince = 0
	}
	f.active(s, e.At)
	if !e.Overtaken {
		s.noteOutcome(e)
	}
	continues := e.Outcome == events.UsageLimited && (s.ContinueBy != 0 || f.continueAnnouncedAhead())
	if continues {
		s.expectContinue()
	} else if e.Restarts {
		f.awaitRestart(s)
	}
	f.ackReread(s, e, reply)
	f.endSequels(s, e)

	for _, m := range slices.Clone(s.Pending) {
		if !m.Carried || e.Only != 0 && m.Turn != e.Only {
			continue
		}
		f.noteCarried(m.Turn, m)
		if e.Outcome == events.UsageLimited || e.Restarts {
			m.CutAt = e.At
		}
		m.Background = e.Background
		if e.Outcome != events.Completed {
			why := failureOf(e)
			why.continues = continues || e.Restarts
			f.fail(s, m, why)
			continue
		}
		if m.Source == events.FromBus {
			m.Reply = cmp.Or(reply, m.Reply)
		}
		switch {
		case e.Denied != "":
			f.nackDenied(s, m, e)
		case m.Bus != nil && m.Bus.ExplicitAck && !m.AgentAcked:
			m.Carried, m.AwaitsOwnAck = false, true
			f.touch(m)
		default:
			f.ack(s, m, e.At)
		}
	}
}

// nackDenied settles a message whose turn had to do without a tool. It keeps the reply, which says what is left to do.
func (f *fold) nackDenied(s *session, m *message, e events.TurnEnded) {
	reply := m.Reply
	cause := fmt.Sprintf("the tool %s was denied, since no person was there to answer; allow it in the client's settings, or resume the session in a terminal", e.Denied)
	f.nack(s, m, events.ReasonNeedsInput, cause, e.At)
	m.Reply, m.Denied = reply, true
}

// noteOutcome makes e the session's last turn.
func (s *session) noteOutcome(e events.TurnEnded) {
	s.Last = e
	switch e.Outcome {
	case events.Completed:
		s.CompletedAt, s.Limit = e.At, limit{}
	case events.UsageLimited:
		s.Limit = s.Limit.hitAgain(e)
	}
}

// failureOf says what a turn that did not complete means for its messages.
func failureOf(e events.TurnEnded) failure {
	why := failure{at: e.At, incurable: e.Incurable}
	switch {
	case e.Outcome == events.UsageLimited:
		why.reason, why.cause = events.ReasonUsageLimited, "the turn hit a usage limit"
	case e.Outcome == events.RateLimited:
		why.reason, why.cause = events.ReasonRateLimited, "the turn was throttled"
	case e.Outcome == events.Unconfirmed:
		why.reason, why.cause = events.ReasonUnconfirmed, "the session's files do not show whether the turn completed"
	case e.Outcome != events.Interrupted:
		why.reason, why.cause = events.ReasonError, "the turn ended in an error"
	case e.Refused:
		why.reason, why.cause = events.ReasonRefused, "a hook refused it"
	case e.Exited:
		why.reason, why.cause = events.ReasonSessionExited, "the session ended in the middle of the turn"
	default:
		why.reason, why.cause = events.ReasonInterrupted, "the turn was stopped"
	}
	if e.Error != "" {
		why.cause += ": " + e.Error
	}
	return why
}

// stopAwaitingOwnAck settles a message that awaits the agent's own ack, once the session has no work left.
func (f *fold) stopAwaitingOwnAck(s *session, m *message) {
	m.Background = false
	if m.AgentAcked {
		f.ack(s, m, f.now)
	} else {
		f.nack(s, m, events.ReasonUnconfirmed, "the session came to rest without an ack or a nack", f.now)
	}
}

// continueAnnouncedAhead reports whether a later event of the frame says that the client will resume the
// turn that is ending. The turn's messages must not be nacked before that event, since a nack is final.
func (f *fold) continueAnnouncedAhead() bool {
	for _, e := range f.ahead {
		switch e.(type) {
		case events.ContinueArmed:
			return true
		case events.TurnStarted:
			return false
		}
	}
	return false
}

// cutInLastTurn reports whether the session's last turn carried m, and was cut short by a limit or an exit.
func (s *session) cutInLastTurn(m *message) bool { return m.CutAt != 0 && m.CutAt == s.Last.At }

func (s *session) expectContinue() {
	s.ContinueBy = max(s.Limit.ResetsAt, s.Limit.At, s.ActiveAt).Add(continueWithin)
}

func (f *fold) continueArmed(s *session) {
	s.expectContinue()
	if !s.turnOpen() {
		s.awaitContinue()
	}
}

// awaitRestart waits for the next process, which may resume the turn that an exit has just cut short.
func (f *fold) awaitRestart(s *session) {
	s.ContinueBy = f.now.Add(continueWithin)
	s.awaitContinue()
}

// awaitsRestart reports whether the session waits for a new process to resume its turn, and not for a limit's reset.
func (s *session) awaitsRestart() bool { return s.ContinueBy != 0 && s.Last.Restarts }

// awaitContinue keeps the bus from retrying the messages of the last turn, which the client will resume by itself.
func (s *session) awaitContinue() {
	for _, m := range s.Pending {
		if m.inBus() && s.cutInLastTurn(m) {
			m.AwaitsContinue = true
		}
	}
}

func (f *fold) giveUpContinue(s *session, at events.Time) {
	s.ContinueBy = 0
	f.stopAwaitingContinue(s, at)
}

// stopAwaitingContinue stops waiting for the client to resume a turn. Bus messages are retried, and others nacked.
func (f *fold) stopAwaitingContinue(s *session, at events.Time) {
	for _, m := range slices.Clone(s.Pending) {
		if !m.AwaitsContinue {
			continue
		}
		m.AwaitsContinue = false
		if m.Bus == nil {
			f.nack(s, m, m.Reason, m.Cause, at)
		}
	}
}
