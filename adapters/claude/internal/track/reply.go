package track

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

var noReply = events.TurnEnded{Outcome: events.Errored, Error: "the turn ended with no reply"}

func hasText(r *record.Record) bool {
	return slices.ContainsFunc(r.Message.Blocks, func(b record.Block) bool { return b.Type.Is("text") && !b.Text.Blank() })
}

// assistant follows a message of the model's, or one that the client has made up in its place.
func (t *Tracker) assistant(r *record.Record) {
	synthetic := r.Message.Model.Is("<synthetic>") || r.Fault.Flag.True()
	var failure events.TurnEnded
	if synthetic {
		if failure = t.failure(r); failure.Outcome == "" {
			if r.Message.Prose() == "No response requested." {
				t.resumed()
			}
			return
		}
	}
	t.moved()
	switch typed := t.Command; {
	case t.afterCommand && !typed.Local:
		t.Owed = false
		t.start(r, beginning{known: true})
		t.take(typed.Input)
	case t.on == nil || !t.on.takes(synthetic, t.marksEnd(t.on)):
		t.start(r, beginning{})
	}
	open := t.on
	open.Left, open.Passed, open.Stranger, open.SaidAt = notLeft, false, false, t.offset
	open.Doubt, open.Skipped, open.Bereft = false, false, false
	t.takeAbsorbed()
	switch {
	case !synthetic:
		t.output(r)
	case r.Message.StopReason.Is("tool_use"):
		// The stream broke after a tool call, and the turn goes on.
		t.judge(undecided, events.TurnEnded{})
	default:
		t.judge(failed, failure)
		t.noteLimit()
	}
}

// takes reports whether the next message on a turn's branch is still that turn's. If it
// is not, no known input has begun the turn that it belongs to. marked says that the
// client would have marked a clean end.
func (open *turn) takes(isError, marked bool) bool {
	switch {
	case open.Resumes:
		return true
	case open.decided():
		return isError && !open.Stranger && open.Verdict == failed
	case !open.Stranger:
		return true
	}
	return open.Left == notLeft && (open.HookFailed || marked)
}

// output follows what the model itself wrote.
func (t *Tracker) output(r *record.Record) {
	r.Message.Model.Store(&t.Facts.Model)
	open, text, calls := t.on, hasText(r), t.toolCalls(r)
	if text {
		open.ReplyAt = t.offset
	}
	if (text || calls) && !r.Aborted.True() {
		open.Output, open.Inherits, open.Worded = true, false, !calls
	}
	open.Yielded, open.Unmarked = !calls, t.Team
	switch stop := r.Message.StopReason; {
	case !text && !calls && open.Verdict == replied && stop.Is("end_turn"):
		// Another block of the message that gave the reply.
	case !text || calls || r.Aborted.True():
		t.judge(undecided, events.TurnEnded{})
	case stop.Is("end_turn") || stop.Is("stop_sequence"):
		t.judge(replied, events.TurnEnded{Outcome: events.Completed})
	case !stop.Present() && !t.Modern:
		t.judge(spoke, events.TurnEnded{Outcome: events.Completed})
	default:
		t.judge(undecided, events.TurnEnded{})
	}
}

// timed follows the record that a terminal writes after a clean end.
func (t *Tracker) timed(r *record.Record) {
	t.Timed = true
	t.countAgents(r.PendingAgents.Int())
	open := t.on
	switch {
	case open == nil, !open.Output && open.Verdict == undecided && t.at < open.Start:
		return
	case open.decided():
	// Words from before the model was sent back to work do not stand in for a reply that is lost.
	case open.Output && open.Worded && (open.Yielded || !open.Doubt):
		open.Doubt = false
		t.judge(replied, events.TurnEnded{Outcome: events.Completed})
	case !open.Doubt:
		t.judge(failed, noReply)
	}
	t.moved()
	open.Passed, open.SaidAt = false, t.offset
	t.end(open, false)
}

// stopHooksRan follows the record of the hooks that run once the model has finished.
// For an old client it is the only sign that the last message was whole.
func (t *Tracker) stopHooksRan(r *record.Record) {
	t.Hooked = true
	switch open := t.on; {
	case open == nil || open.decided():
	case r.HookContext.First().Present() && !r.HookStopped.True():
		// A hook that adds context sets the model to work again.
		t.goOn()
	case r.HookErrors.First().Present():
		open.HookFailed = true
	case open.Verdict == spoke:
		open.Verdict = replied
	case open.Yielded && !open.Worded && !open.Doubt:
		t.judge(failed, noReply)
		// A client that does not record a hook's context may still go on.
		open.Resumes = true
	}
}

// hookStopped follows a hook telling the client not to go on. After a reply, that is only the end of the turn.
func (t *Tracker) hookStopped(*record.Record) {
	if t.on != nil && t.on.Verdict == undecided {
		t.judge(stopped, events.TurnEnded{Outcome: events.Interrupted, Error: "a hook stopped it"})
	}
}
