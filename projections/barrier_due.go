package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// concludeWithin is how long a message that may yet be refused can keep a barrier from ending.
const concludeWithin = 15 * time.Second

// barrierUnreadable ends a barrier whose session's files cannot be read. Its caller gets an error, and no result.
const barrierUnreadable bus.BarrierReason = "unreadable"

// barrierEntity takes the steps of the barrier that stands on a session.
type barrierEntity events.SessionID

func (id barrierEntity) Key() events.EffectKey     { return events.EffectKey("barrier " + id) }
func (id barrierEntity) Session() events.SessionID { return events.SessionID(id) }

func (id barrierEntity) plan(a *agenda) {
	s := a.Sessions[id.Session()]
	switch b := s.Seal.Barrier; {
	case b == nil:
	case b.Phase == draining:
		a.planDrain(s, b)
	case b.Phase == concluding:
		a.planConclusion(s, b)
	}
	a.followClock(s)
}

func (id barrierEntity) unreadable(d *decision, cause error) {
	if s := d.Sessions[id.Session()]; s.Seal.Barrier != nil && s.Seal.Barrier.Phase != resting {
		if b := s.Seal.Barrier; b.Phase == concluding && b.By != ccbus {
			d.log(s.id, events.Sealed{By: b.By}) // Its caller's command has run, and stays unverified.
		}
		d.endBarrier(s, events.BarrierEnded{ID: s.Seal.Barrier.ID, Reason: string(barrierUnreadable), Detail: cause.Error()})
	}
}

// judgement is what a session's state means for its barrier. The zero judgement lets the barrier go on.
type judgement struct {
	waitsFor string
	reason   bus.BarrierReason
	detail   string
}

func fails(reason bus.BarrierReason, format string, args ...any) judgement {
	return judgement{reason: reason, detail: fmt.Sprintf(format, args...)}
}

func (a *agenda) failAt(at events.Time, s *session, j judgement) {
	if a.takeIfDue(at) {
		a.endBarrier(s, events.BarrierEnded{ID: s.Seal.Barrier.ID, Reason: string(j.reason), Detail: j.detail})
	}
}

// recordsShownAt returns the time by which a session's files must show every message that the session
// took before the barrier's phase began. A model can be at work on a prompt that has left no record yet.
func (b *barrier) recordsShownAt(s *session) events.Time {
	if s.executionState().Alive() {
		return b.Since.Add(QuietPeriod)
	}
	return 0
}

func (a *agenda) planDrain(s *session, b *barrier) {
	j := a.judgeDrain(s, b)
	if shown := b.recordsShownAt(s); j == (judgement{}) && !a.reached(shown) {
		j.waitsFor = "a message from just before the seal may not have shown yet"
	}
	switch inspect := (Inspect{s.id, s.Profile.Cwd, b.Terms.RequirePushed, b.Terms.RequireClean, s.taskPath(), s.Generation, max(s.ChangedAt, b.Since)}); {
	case j.reason != "":
		a.failAt(a.now, s, j)
	case j.waitsFor != "":
		if b.Terms.Timeout != 0 {
			a.failAt(b.Since.Add(b.Terms.Timeout.Std()), s, fails(bus.BarrierTimeout, "%s", j.waitsFor))
			a.skipsReading = a.taken
		}
	case a.finalToSend(b):
		a.logAt(a.now, s.id, events.MessageStored{Message: events.BusMessage{ID: b.finalID(), From: b.By, Body: b.Terms.Final, ExpiresAt: a.expiresAt(0)}})
	case b.Inspected.Effect != inspect.Terms().ID && a.takeIfDue(a.now):
		a.start(s.id, inspect)
	case b.judgeGit(inspect.Dir).reason != "":
		a.failAt(a.now, s, b.judgeGit(inspect.Dir))
	case b.Terms.Hold:
		a.logAt(a.now, s.id, events.BarrierPassed{ID: b.ID, Generation: s.Generation})
	case a.takeIfDue(a.now):
		a.endBarrier(s, events.BarrierPassed{ID: b.ID, Generation: s.Generation}, events.BarrierEnded{ID: b.ID, Succeeded: true})
	}
}

func (st *State) waitingToDrain(s *session) string {
	return "waiting until it is drained: " + st.undrained(s)
}

func (st *State) finalToSend(b *barrier) bool {
	return b.Terms.Final != "" && st.busMessages[b.finalID()] == nil
}

// judgeDrain says whether a session is drained, and if it is, whether its work is done.
func (st *State) judgeDrain(s *session, b *barrier) judgement {
	final := st.busMessages[b.finalID()]
	switch {
	case final != nil && final.State == bus.Nacked:
		return fails(bus.BarrierFinalNacked, "the final message was nacked (%s): %s", final.Reason, final.Cause)
	case s.hasNoProcess() && s.Presence.QueueUnread:
		return fails(bus.BarrierNoProcess, "the session is %s, and messages may wait for it: %s", s.view.ExecutionState, s.Presence.Evidence)
	case s.hasNoProcess() && !s.wakes() && (st.finalToSend(b) || !s.atRest() && !s.Unrepaired):
		return fails(bus.BarrierNoProcess, "the session is %s, so it cannot take the messages that wait for it: %s", s.view.ExecutionState, s.Presence.Evidence)
	case !s.IsDrained:
		return judgement{waitsFor: st.waitingToDrain(s)}
	case st.finalToSend(b):
		// The final message's ack must not pass for the answer to a question.
		return cmp.Or(st.judgeNacked(b.Terms.Awaited...), st.judgeQuestion(s))
	case final == nil:
	case b.Terms.Expect != "" && !hasLine(final.Reply, b.Terms.Expect):
		return fails(bus.BarrierUnexpected, "the reply to the final message has no line %q", b.Terms.Expect)
	case st.Sessions[final.session].EffectiveGeneration > final.Generation || final.session != s.id && s.EffectiveGeneration > 0:
		return fails(bus.BarrierBreached, "the session took another message after the final one")
	}
	return st.judgeDone(s, b)
}

// judgeDone fails a drained session whose work is not done.
func (st *State) judgeDone(s *session, b *barrier) judgement {
	var last events.TurnEnded
	var dropped *message
	// Work that was dropped before a /clear is no more done than work that was dropped after it.
	for _, each := range st.predecessors(s) {
		if each.Last.Outcome != "" {
			last = each.Last
		}
		dropped = cmp.Or(firstOf(each.Settled, func(m *message) bool { return m.unanswered() && m.Source != events.FromUser }), dropped)
	}
	switch {
	case last.Outcome != "" && last.Outcome != events.Completed:
		return fails(bus.BarrierLastTurnFailed, "its last turn did not complete: %s", failureOf(last).cause)
	case dropped != nil && st.busMessages[b.Nacked] == nil:
		return fails(bus.BarrierUnanswered, "message %[1]s is unanswered (%[2]s); `ccbus resend %[1]s` or `ccbus dismiss %[1]s`", dropped.ID, dropped.Reason)
	}
	return cmp.Or(st.judgeNacked(append([]events.MessageID{b.Nacked}, b.Terms.Awaited...)...), st.judgeQuestion(s))
}

// judgeQuestion fails a barrier while the agent waits for an answer.
func (st *State) judgeQuestion(s *session) judgement {
	if m := st.openQuestion(s); m != nil {
		return fails(bus.BarrierQuestion, "the agent has asked %[2]q; send it the answer, or run `ccbus dismiss %[1]s`", m.ID, events.Preview(m.Cause))
	}
	return judgement{}
}

// judgeNacked fails a barrier if one of the bus messages that it waited for was nacked.
func (st *State) judgeNacked(awaited ...events.MessageID) judgement {
	for _, id := range awaited {
		if m := st.busMessages[id]; m != nil && m.State == bus.Nacked {
			return fails(bus.BarrierMailNacked, "message %s was nacked (%s): %s", id, m.Reason, m.Cause)
		}
	}
	return judgement{}
}

// planConclusion fails a barrier if a message got in after the barrier had passed. It waits while a
// message is queued, since a client queues a message before its hook refuses the message.
func (a *agenda) planConclusion(s *session, b *barrier) {
	switch shown := b.recordsShownAt(s); {
	case !b.Passed:
		a.failAt(a.now, s, fails(bus.BarrierBreached, "the barrier was concluded before it had passed"))
	case b.Breached || s.EffectiveGeneration > b.Generation:
		a.failAt(a.now, s, fails(bus.BarrierBreached, "the session took a message after the barrier had passed"))
	case !s.IsDrained:
		a.failAt(max(shown, b.Since).Add(concludeWithin), s, fails(bus.BarrierBreached, "the session is no longer drained: %s", a.undrained(s)))
	case a.takeIfDue(shown):
		a.endBarrier(s, events.BarrierEnded{ID: b.ID, Succeeded: true})
	}
}

func hasLine(text, want string) bool {
	return slices.ContainsFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return strings.TrimSpace(line) == strings.TrimSpace(want) })
}
