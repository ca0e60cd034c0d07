package projections

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// explanation is the part of a receipt that follows from the state of its session.
type explanation struct {
	Detail      string      `msgpack:"detail,omitempty"`
	NeedsPerson bool        `msgpack:"person,omitempty"`
	RetryAt     events.Time `msgpack:"retryAt,omitempty"`
}

// explainPending says for each pending message what it waits for.
func (f *fold) explainPending(s *session) {
	if len(s.Pending) == 0 {
		return
	}
	standing, stall := s.standingObstacle(), s.stalled()
	first := true
	for _, m := range s.Pending {
		var x explanation
		if m.inBus() {
			x = s.explainWaiting(m, standing, first)
			first = first && s.awaitsUnseal(m)
		} else {
			x = s.explainInClient(m)
			first = first && (m.Bus == nil || m.AwaitsOwnAck)
		}
		if m.Revoked {
			x.Detail = strings.TrimSuffix(revokedWords(m.From.Machine)+", and the session has it already; "+x.Detail, "; ")
		}
		if stall.cause == events.StallTurn {
			x.Detail, x.NeedsPerson = strings.TrimPrefix(x.Detail+"; the session has stalled: none of its files grows", "; "), true
		}
		x.NeedsPerson = x.NeedsPerson || stall.cause == events.StallMail && s.strands(m)
		if x != m.Explanation {
			m.Explanation = x
			f.touch(m)
		}
	}
}

// standingObstacle says what keeps back every bus message for the session, if anything does.
func (s *session) standingObstacle() explanation {
	switch p := &s.Presence; {
	case s.wakes() && !s.limited():
		return explanation{}
	case s.wakes():
	case p.Liveness == events.Ended && s.isMinded():
		return explanation{Detail: "the message waits until the task " + s.task.Name + " has a worker again"}
	case p.Liveness == events.Ended:
		return explanation{Detail: "the session is gone; the message waits until it is resumed, as by `ccbus wake " + string(s.id) + "`"}
	case p.Liveness == events.Parked:
		return explanation{Detail: "the session is dormant; the message waits until its host brings it back"}
	case p.Liveness != events.Alive:
		return explanation{Detail: "the message waits until the session is known to be alive: " + s.evidence()}
	case p.Inbox.Obstacle != "":
		return explanation{Detail: p.Inbox.Obstacle, NeedsPerson: true}
	case p.Activity == events.Blocked:
		return explanation{Detail: "the session waits on a person: " + s.waitWords(), NeedsPerson: true}
	}
	switch {
	case !s.limited():
		return explanation{}
	case s.ContinueBy != 0:
		return explanation{Detail: "the message waits for the usage limit to reset and the client to continue by itself"}
	case s.Last.Incurable:
		return explanation{Detail: "the session is at a limit that only a person can lift", NeedsPerson: true}
	case s.Limit.HitsWithoutReset > 0:
		return explanation{Detail: "the session is at a usage limit with no reset in sight, which is probed now and then"}
	}
	return explanation{Detail: "the message waits for the usage limit to reset; `ccbus move` can give it to another session"}
}

// explainWaiting explains a message that only the bus has. Only the first message in line names the
// session's momentary state, so that the receipts of a long line do not all change with every turn.
func (s *session) explainWaiting(m *message, standing explanation, first bool) explanation {
	x := standing
	switch {
	case s.awaitsUnseal(m):
		x = explanation{Detail: "the notice waits until the session is unsealed"}
	case x.Detail != "":
	case m.FailedWrites > 0:
		return explanation{Detail: "it could not be delivered, and will be tried again: " + m.Cause, NeedsPerson: m.FailedWrites > 2, RetryAt: m.NotBefore}
	case m.NotBefore != 0:
		x.Detail = "it will be sent again"
	case !first && !m.Bus.Steer:
		x.Detail = "it waits behind earlier messages"
	case s.wakes():
		x.Detail = "the session is about to be woken"
	case s.Presence.Activity == events.Unreported:
		x.Detail = "the session does not say whether it is between turns"
	case s.free() || m.Bus.Steer || s.Presence.Inbox.Eager:
		x.Detail = "it is next to be delivered"
	default:
		x.Detail = "it waits until the session is between turns"
	}
	x.NeedsPerson = x.NeedsPerson || m.WakeFailed && !s.wakes() && s.hasNoProcess()
	if m.State == bus.Retrying || m.WakeFailed {
		x.Detail, x.RetryAt = m.Cause+"; "+x.Detail, m.NotBefore
		if s.limited() {
			x.RetryAt = max(x.RetryAt, s.Limit.Until, s.ContinueBy)
		}
	}
	return x
}

func (s *session) explainInClient(m *message) explanation {
	blocked := s.executionState() == bus.Waiting
	switch {
	case s.Unread != nil:
		return explanation{Detail: "the session has it, and what has become of it is not known: " + s.Unread.Cause}
	case s.unresponsive() && m.AwaitsContinue:
		return explanation{Detail: m.Cause + "; the client may still continue by itself, but " + s.unresponsiveWords(), NeedsPerson: true}
	case s.unresponsive() && !m.shown():
		return explanation{Detail: "it may lie unread in the session's socket, and waits until the process goes on or ends: " + s.unresponsiveWords(), NeedsPerson: true}
	case m.AwaitsContinue && s.awaitsRestart():
		return explanation{Detail: m.Cause + "; its next process may go on with the turn by itself", NeedsPerson: blocked}
	case m.AwaitsContinue:
		return explanation{Detail: m.Cause + "; the client will continue by itself", RetryAt: s.Limit.ResetsAt, NeedsPerson: blocked}
	case m.State == bus.Held:
		return explanation{Detail: cmp.Or(m.Cause, s.Presence.Inbox.GateFix, "the session holds it until a person approves"), NeedsPerson: true}
	case blocked && m.State == bus.Processing:
		return explanation{Detail: "its turn waits on a person: " + s.waitWords(), NeedsPerson: true}
	case blocked && m.shown():
		return explanation{Detail: "the session waits on a person: " + s.waitWords(), NeedsPerson: true}
	case m.AwaitsOwnAck:
		return explanation{Detail: "its turn completed; it waits through background work for the agent's own ack"}
	case m.State == bus.Queued && m.NotRetracted != "":
		return explanation{Detail: "it could not be taken out of the client's queue: " + m.NotRetracted, NeedsPerson: s.hasNoProcess()}
	case m.State == bus.Queued && s.hasNoProcess():
		return explanation{Detail: "it stays in the client's own queue until the session is resumed"}
	case m.shown():
		return explanation{}
	case s.Presence.Unrecorded:
		return explanation{Detail: "it was delivered to a session that keeps no transcript, so it cannot be acked"}
	case m.Woke:
		return explanation{Detail: "the session is being woken to take it"}
	case s.Presence.Inbox.Obstacle != "":
		return explanation{Detail: s.Presence.Inbox.Obstacle, NeedsPerson: true}
	}
	return explanation{Detail: "it was delivered, and the session has not shown it yet"}
}

var wordsOfWait = map[events.WaitKind]string{
	events.WaitPermission:  "a permission prompt is open",
	events.WaitQuestion:    "the agent has asked a question",
	events.WaitHeldMessage: "a message is held for approval",
	events.WaitLimitMenu:   "the usage limit menu is open, and only a person can close it",
}

func (s *session) waitWords() string {
	return cmp.Or(wordsOfWait[s.Presence.Wait.Kind], "a dialog is open")
}

func (s *session) evidence() string {
	return strings.TrimSuffix(cmp.Or(s.Presence.Evidence, "no process has been seen for it yet"), ".")
}

// stateReason names the evidence for the execution state, in one sentence.
func (s *session) stateReason() string {
	reason, p := s.evidence(), &s.Presence
	switch state := s.executionState(); {
	case state == bus.Waiting:
		reason += ", and " + s.waitWords()
	case state == bus.Running && s.turnOpen():
		reason += ", and a turn is open"
	case state == bus.Running && p.Activity == events.Delegating:
		reason += ", and a background subagent is at work"
	case state == bus.Running:
		reason += ", and says that it is busy"
	case state == bus.Idle && s.unresponsive():
		reason += ", and no turn is open, but the process does not answer"
	case state == bus.Idle:
		reason += ", and no turn is open"
	case state == bus.Unknown && p.Liveness == events.Alive:
		reason += ", but does not say what it is doing"
	}
	return reason
}

// undrained says why the session is not drained.
func (st *State) undrained(s *session) string {
	switch state := s.executionState(); {
	case s.Unrepaired && s.Missing == 0:
		return "its files are being read again"
	case s.Unrepaired:
		return "its log has a gap, and its files are being read again"
	case state != bus.Idle && !s.hasNoProcess(), s.Presence.QueueUnread:
		return fmt.Sprintf("it is %s (%s)", state, s.stateReason())
	case s.background():
		return "background work will wake it"
	case s.awaitsRestart():
		return "its next process may go on with the turn that was cut"
	case s.ContinueBy != 0:
		return "it will continue by itself when its usage limit resets"
	}
	if m := s.outstanding(); m != nil {
		return strings.TrimSuffix(fmt.Sprintf("message %s is %s: %s", m.ID, m.State, m.Explanation.Detail), ": ")
	}
	switch {
	case s.clientQueue() > 0:
		return "its own queue is not empty"
	case st.expectsPeerMessage(s) && s.unresponsive():
		return "a message from another session may lie unread in its socket: " + s.unresponsiveWords()
	case st.expectsPeerMessage(s):
		return "another session has sent it a message that it has not shown yet"
	}
	return "the quiet period has not passed"
}
