package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// talk is where a task's exchange with its worker stands.
type talk struct {
	// Message is the bus message whose receipt the task waits for. Acked means that the last one was acked, and Briefed that this session has acked any.
	Message events.MessageID `msgpack:"message,omitempty"`
	Sent    int              `msgpack:"sent,omitempty"`
	Acked   bool             `msgpack:"acked,omitempty"`
	Briefed bool             `msgpack:"briefed,omitempty"`
	// Briefings are the messages that have had the prompt.
	Briefings []events.MessageID `msgpack:"briefings,omitempty"`
	// Note is what the next message must say. Told is what was said and has not been acked, and so is said again.
	Note   string `msgpack:"note,omitempty"`
	Told   string `msgpack:"told,omitempty"`
	Rounds int    `msgpack:"rounds,omitempty"`
	Reply  string `msgpack:"reply,omitempty"`
}

func (k *talk) apply(e events.TaskEvent) {
	switch e := e.(type) {
	case events.TaskInstructed:
		if e.Message != "" && k.briefingIsDue() {
			k.Briefings = append(k.Briefings, e.Message)
		}
		if k.Message, k.Acked = e.Message, false; e.Message != "" {
			k.Sent, k.Told, k.Note = k.Sent+1, paragraphs(k.Told, k.Note), ""
		}
	case events.TaskAcked:
		k.Message, k.Acked, k.Briefed, k.Told, k.Reply = "", true, true, "", e.Reply
	case events.TaskFaulted:
		k.Acked, k.Rounds, k.Note = false, k.Rounds+1, paragraphs(k.Note, e.Text)
	case events.TaskMishap:
		if e.Retell {
			k.Message, k.Acked = "", false
		}
	}
}

// briefingIsDue reports whether the next message has the prompt.
func (k *talk) briefingIsDue() bool { return !k.Briefed || k.Told == "" && k.Note == "" }

// messageIsDue reports whether the worker has yet to be told something.
func (k *talk) messageIsDue() bool { return k.Message == "" && (!k.Acked || k.Note != "") }

// needsWorker reports whether a task has something for a worker to do.
func (st *State) needsWorker(t *task) bool {
	s := st.workerSession(t)
	return s == nil || t.Talk.messageIsDue() || s.clientQueue() > 0 || slices.ContainsFunc(s.Pending, func(m *message) bool { return m.Bus != nil && !s.awaitsUnseal(m) })
}

// planWork keeps a worker at a task until its last message is acked and it has come to rest.
func (a *agenda) planWork(t *task) {
	s, m := a.workerSession(t), a.busMessages[t.Talk.Message]
	switch w := t.Crew.Worker; {
	case t.Crew.Placed && a.runsOutside(t) != nil:
		a.tellAt(a.now, t.move(queued))
	case t.Crew.Placed:
		a.planStart(t)
	case w != nil && (w.Dismissed || !w.Seen || s == nil):
		// The worker is on its way in or out.
	case t.Talk.Message != "" && (m == nil || m.State.Final()) && a.planOutcome(t, s, m):
	case w == nil && a.planUngrantedMail(t, s):
	case w == nil && a.needsWorker(t):
		a.tellAt(a.now, t.move(queued))
	case w != nil && s.limited() && !s.turnOpen() && a.needsWorker(t) && a.planLimit(t, s):
	case t.Talk.messageIsDue():
		a.planMessage(t, s)
	case t.Talk.Acked && s.atRest() && s.Seal.Barrier == nil:
		a.planRest(t, s)
	case t.Talk.Acked && s.atRest() && s.Seal.Barrier.By == ccbus:
		// The session has got an earlier barrier of the task's through a /clear that was read late.
		a.logAt(a.now, s.id, events.BarrierEnded{ID: s.Seal.Barrier.ID, Detail: "its task has gone on without it"})
	}
}

// planLimit stops a worker at a usage limit that it is not to wait out, or whose menu only a person could close.
// It stops that of a paused task too, which would otherwise begin a turn at the reset.
func (a *agenda) planLimit(t *task, s *session) bool {
	atMenu := s.Presence.Activity == events.Blocked && s.Presence.Wait.Kind == events.WaitLimitMenu
	switch {
	case s.Last.Incurable && a.takeIfDue(a.now):
		a.logMishap(t, events.TaskMishap{Detail: t.ofProfile(failureOf(s.Last).cause), Hopeless: true}, 0, "")
	case atMenu || t.Paused || a.outOfPatience(t, a.now):
		a.tellAt(a.now, events.TaskWorkerDismissed{OfTask: t.of()}, t.note("the profile %s is at a usage limit until %s, so its worker is stopped", t.Crew.Agent.Profile, clock(s.Limit.Until)))
	}
	return a.taken
}

func (t *task) ofProfile(cause string) string {
	return fmt.Sprintf("with the profile %s, %s", t.Crew.Agent.Profile, cause)
}

// sealedByOthers reports whether a session has a seal that is not its task's.
func (s *session) sealedByOthers() bool { return s.Seal.closed() && s.Seal.By != ccbus }

// planMessage gives the worker its instruction, or a fault, as an ordinary bus message. That has no time to live.
func (a *agenda) planMessage(t *task, s *session) {
	if t.Paused || s.sealedByOthers() || !a.takeIfDue(a.now) {
		return
	}
	id := t.messageID(t.Talk.Sent)
	a.unseal(s)
	// The message is stored first, so that no view shows the task with nothing for its worker to do.
	a.log(s.id, events.MessageStored{Message: events.BusMessage{ID: id, From: ccbus, Body: t.letter(), ForTask: true}})
	a.tell(events.TaskInstructed{OfTask: t.of(), Message: id})
}

// unseal lifts a task's own seal, and its barrier with that.
func (d *decision) unseal(s *session) {
	if s != nil && s.Seal.closed() && !s.sealedByOthers() {
		d.log(s.id, events.Unsealed{})
	}
}

// planOutcome acts on the final receipt of a task's message. It reports whether there is a step to take, and not a person to wait for.
func (a *agenda) planOutcome(t *task, s *session, m *message) bool {
	retell := events.TaskInstructed{OfTask: t.of()}
	switch {
	case m == nil, m.Reason == events.ReasonSuperseded:
		a.tellAt(a.now, retell)
	case m.State == bus.Acked:
		a.tellAt(a.now, events.TaskAcked{OfTask: t.of(), Reply: m.Reply}, t.note("the worker has acked"))
	case m.Reason == events.ReasonDeclined && a.takeIfDue(a.now):
		a.failTask(t, bus.TaskDeclined, "the agent has declined: "+m.Cause)
	case m.Reason == events.ReasonNeedsInput && isAnswered(m, a.predecessors(s)):
		a.tellAt(a.now, events.TaskAcked{OfTask: t.of(), Reply: s.replyAfter(m)}, t.note("the worker has acked the answer to its question"))
	case m.asks(), a.isHalted(t, s, m):
	case slices.Contains(deliberate, m.Reason):
		a.tellAt(a.now, retell)
	case a.takeIfDue(a.now):
		pause := firstTaskPause
		if m.Reason == events.ReasonError || m.Reason == events.ReasonRateLimited {
			pause = firstErrorPause
		}
		a.logMishap(t, events.TaskMishap{Detail: t.ofProfile(m.Cause), Retell: true, Hopeless: m.Reason == events.ReasonError && s.Last.Incurable}, pause, "")
	}
	return a.taken
}

// isHalted reports whether a person has stopped or withdrawn a task's message, and has not had the worker do anything since.
// A turn that was stopped along with its worker, as in a shutdown, was nobody's choice.
func (st *State) isHalted(t *task, s *session, m *message) bool {
	if m.State != bus.Nacked || !slices.Contains(deliberate, m.Reason) || m.Reason == events.ReasonNeedsInput || m.Reason == events.ReasonDeclined {
		return false
	}
	return (m.Reason != events.ReasonInterrupted || t.Crew.EndedAt < m.changedAt()) && !isAnswered(m, st.predecessors(s))
}

// replyAfter returns the reply to the last bus message that answers a question.
func (s *session) replyAfter(asked *message) (reply string) {
	for _, m := range s.Settled {
		if m.answers(asked) {
			reply = cmp.Or(m.Reply, reply)
		}
	}
	return reply
}

// planRest raises the barrier on a worker that has acked, unless that barrier would fail.
func (a *agenda) planRest(t *task, s *session) {
	switch j := a.judgeDone(s, &barrier{}); {
	case j.reason == bus.BarrierLastTurnFailed && !t.wasStopped(s) && a.takeIfDue(a.now):
		a.logMishap(t, events.TaskMishap{Detail: t.ofProfile(j.detail), Retell: true}, firstTaskPause, "")
	case j.reason == "" && a.takeIfDue(a.now):
		a.tell(t.move(sealing))
		a.raise(s, t.barrierID(t.Step+1))
	}
}

// wasStopped reports whether a person has stopped the last turn of a worker that is still there.
func (t *task) wasStopped(s *session) bool {
	return s.Last.Outcome == events.Interrupted && !s.Last.Exited && t.Crew.EndedAt < s.Last.At
}

// planLeftMail deals with the mail that a task's workers have left: it withdraws the task's own messages that it no
// longer waits for, and gives the present worker those of others that wait for an earlier one.
func (a *agenda) planLeftMail(t *task) {
	for _, id := range t.Crew.Sessions {
		s := a.Sessions[id]
		for i := 0; s != nil && i < len(s.Pending); i++ {
			m := s.Pending[i]
			if m.Bus == nil || m.ID == t.Talk.Message || m.isNotice() || m.Retraction != nil {
				continue
			}
			end := events.Nacked{ID: m.ID, Reason: events.ReasonCancelled, Detail: "its task has ended, or has gone on without it"}
			moves := !m.Bus.ForTask && id != t.Crew.Session && t.Phase == working && t.Crew.Resumable && !t.Talk.messageIsDue()
			if moves {
				end.Reason = events.ReasonMoved
			}
			switch {
			case !moves && !m.Bus.ForTask:
			case s.leftInQueue(m):
				a.logAt(a.now, id, events.RetractionRequested{Then: end})
			case m.inBus() && moves:
				a.logAt(a.now, id, events.Moved{ID: m.ID, To: t.Crew.Session, As: ResendID(a.receipt(m)), By: ccbus, Request: events.RequestKey(t.Talk.Message)})
			case m.inBus():
				a.logAt(a.now, id, end)
			}
		}
	}
}
