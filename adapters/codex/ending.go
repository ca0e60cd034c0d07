package codex

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// finish ends the task that a task_complete or turn_aborted record belongs to, and decides its outcome.
func (t *tracker) finish(r record) {
	k, sure := t.taskOfEnd(r)
	t.ruleOutReply(k, r.Reply)
	if k == nil {
		return
	}
	reply := cmp.Or(strings.TrimSpace(r.Reply), strings.TrimSpace(k.Reply))
	switch f, failed := r.failure(); {
	case sure == unsure:
		t.end(k, events.TurnEnded{At: r.at, Outcome: events.Unconfirmed}, false)
	case r.kind == kindAborted:
		// `codex exec` records SIGTERM and Ctrl-C alike. Nobody can type into a run that ccbus started, so there it was an exit.
		exited := k.Exiting || k.Woken
		t.Paused, t.PausedByExit = r.Reason != "replaced" && r.Reason != "review_ended", exited
		t.end(k, events.TurnEnded{At: r.at, Outcome: events.Interrupted, Exited: exited}, k.Trigger != byUnspecified)
	case failed:
		t.end(k, f.ending(r.at, k.Resets), true)
	case k.Failure != nil:
		t.end(k, *k.Failure, true)
	case reply != "":
		t.complete(k, r.at, reply)
	default:
		t.end(k, t.withoutReply(k, r.at), false)
	}
}

// withoutReply decides the outcome of a task that ended with neither a reply nor an error. That is also how Codex
// ends a task when the account's usage windows are spent and it has no credits.
func (t *tracker) withoutReply(k *task, at events.Time) events.TurnEnded {
	switch {
	case k.PossibleReply != 0:
		return events.TurnEnded{At: at, Outcome: events.Unconfirmed}
	case k.OutOfCredits, t.SpentUntil > at && !k.Spoke && k.CalledAt == 0:
		end := events.TurnEnded{At: at, Outcome: events.UsageLimited, Error: "the turn ended with no reply, and the account's usage is spent"}
		if t.SpentUntil > at {
			end.ResetsAt = t.SpentUntil
		}
		return end
	}
	return events.TurnEnded{At: at, Outcome: events.Errored, Error: "the turn ended with no reply"}
}

// complete ends a task as completed. Codex also records a message that arrives too late for the model to answer,
// just before it closes the turn; such a message is reported as lost, so that it is not acked.
func (t *tracker) complete(k *task, at events.Time, reply string) {
	for _, message := range k.Late {
		t.lose(message, at, events.ReasonError, "the message joined the turn after the model's last reply, so it was not answered")
	}
	end := events.TurnEnded{At: at, Outcome: events.Completed, Denied: k.Denied}
	if k.KeepsReply {
		end.Reply = events.CutReply(reply)
	}
	t.end(k, end, k.Review)
}

func (t *tracker) endUnfinishedWhere(over func(*task) bool) {
	for _, k := range slices.Clone(t.Tasks) {
		if over(k) {
			t.endUnfinished(k)
		}
	}
}

// endUnfinished ends a task that no record will close, at the time of the task's last record.
func (t *tracker) endUnfinished(k *task) {
	end := events.TurnEnded{At: k.LastAt, Outcome: events.Interrupted, Exited: true, Overtaken: k.Overtaken}
	if t.Tasks[len(t.Tasks)-1] == k && !k.Overtaken {
		end.At = max(k.LastAt, t.Last)
	}
	switch {
	case k.Failure != nil:
		end = *k.Failure
		end.Overtaken = k.Overtaken
		t.end(k, end, true)
		return
	case k.Unbracketed && k.Reply != "" && !k.Ambiguous:
		t.complete(k, end.At, k.Reply)
		return
	case k.EndMayBeLost, k.Unbracketed && k.Reply != "":
		end.Outcome, end.Exited = events.Unconfirmed, false
	}
	t.end(k, end, k.Trigger != byUnspecified)
}

// abandon ends a task whose process may still be alive. If a bus message was delivered to that process, the task
// ends as unconfirmed: the message may still be running, and so must not be delivered again.
func (t *tracker) abandon(k *task) {
	k.EndMayBeLost = k.EndMayBeLost || k.Home != ""
	t.endUnfinished(k)
}

// end closes a task, and reports the end if the task is a turn. isTurn makes it one even if it recorded no message.
func (t *tracker) end(k *task, end events.TurnEnded, isTurn bool) {
	if isTurn {
		t.announce(k)
	}
	if k.awaitsItem() && !t.rereading() {
		t.Unrecorded = unrecordedReason(end, k.Announced)
	}
	t.meterTask(k, end.At)
	i := slices.Index(t.Tasks, k)
	t.Tasks, t.HeadlessEndedAt = slices.Delete(t.Tasks, i, i+1), 0
	if k.Headless {
		t.HeadlessEndedAt = end.At
	}
	if !k.Announced {
		return
	}
	for _, earlier := range t.Tasks[:i] {
		earlier.Overtaken = true
	}
	if t.turnOpen() {
		end.Only = k.key()
	}
	t.emit(end)
}

// unrecordedReason says why a message is lost that a task took off the stored queue and never recorded.
func unrecordedReason(end events.TurnEnded, isTurn bool) events.Reason {
	switch {
	case end.Outcome == events.Unconfirmed:
		return events.ReasonUnconfirmed
	case !isTurn:
		return events.ReasonRefused
	case end.Exited:
		return events.ReasonSessionExited
	case end.Outcome == events.Interrupted:
		return events.ReasonInterrupted
	}
	return events.ReasonDropped
}
