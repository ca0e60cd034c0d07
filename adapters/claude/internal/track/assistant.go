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

// assistant handles an assistant record: the model's output, or a synthetic record that the client wrote in its place.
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
	t.advance()
	switch typed := t.Command; {
	case t.afterCommand && !typed.Local:
		t.WantsReply = false
		t.start(r, beginning{known: true})
		t.take(typed.Message)
	case t.owner == nil || !t.owner.takes(synthetic, t.wouldMarkEnd(t.owner)):
		t.start(r, beginning{})
	}
	open := t.owner
	open.EndSign, open.Overtaken, open.UnknownPrompt, open.LastMessageAt = noSign, false, false, t.offset
	open.Uncertain, open.PastLostStep, open.MaybeOrphan = false, false, false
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

// takes reports whether the next assistant record on a turn's branch still belongs to the turn. If not, the record
// belongs to a turn that no known message started. marked says that the client would have marked a clean end.
func (open *turn) takes(isError, marked bool) bool {
	switch {
	case open.Resumes:
		return true
	case open.decided():
		return isError && !open.UnknownPrompt && open.Verdict == failed
	case !open.UnknownPrompt:
		return true
	}
	return open.EndSign == noSign && (open.HookFailed || marked)
}

// output handles a record that the model itself wrote.
func (t *Tracker) output(r *record.Record) {
	r.Message.Model.Store(&t.Facts.Model)
	open, text, calls := t.owner, hasText(r), t.toolCalls(r)
	if text {
		open.ReplyAt = t.offset
	}
	if (text || calls) && !r.Aborted.True() {
		open.HasOutput, open.ExpectsMarker, open.EndsInText = true, false, !calls
	}
	open.Yielded, open.InTeam = !calls, t.Team
	switch stop := r.Message.StopReason; {
	case !text && !calls && open.Verdict == replied && stop.Is("end_turn"):
		// This is another block of the response that gave the reply.
	case !text || calls || r.Aborted.True():
		t.judge(undecided, events.TurnEnded{})
	case stop.Is("end_turn") || stop.Is("stop_sequence"):
		t.judge(replied, events.TurnEnded{Outcome: events.Completed})
	case !stop.Present() && !t.MarksStart:
		t.judge(maybeReplied, events.TurnEnded{Outcome: events.Completed})
	default:
		t.judge(undecided, events.TurnEnded{})
	}
}

// turnDuration handles the record that a terminal writes after a turn has ended cleanly.
func (t *Tracker) turnDuration(r *record.Record) {
	t.MarksEnd = true
	t.countAgents(r.PendingAgents.Int())
	open := t.owner
	switch {
	case open == nil, !open.HasOutput && open.Verdict == undecided && t.at < open.Start:
		return
	case open.decided():
	// Text from before the model was sent back to work does not stand in for a reply that may be lost.
	case open.HasOutput && open.EndsInText && (open.Yielded || !open.Uncertain):
		open.Uncertain = false
		t.judge(replied, events.TurnEnded{Outcome: events.Completed})
	case !open.Uncertain:
		t.judge(failed, noReply)
	}
	t.advance()
	open.Overtaken, open.LastMessageAt = false, t.offset
	t.end(open, false)
}

// stopHooksRan handles the record of the Stop hooks, which run once the model has finished. In an old client it is the
// only record which shows that the reply was whole.
func (t *Tracker) stopHooksRan(r *record.Record) {
	t.RecordsStopHooks = true
	switch open := t.owner; {
	case open == nil || open.decided():
	case r.HookContext.First().Present() && !r.HookStopped.True():
		// A hook that adds context sets the model to work again.
		t.backToWork()
	case r.HookErrors.First().Present():
		open.HookFailed = true
	case open.Verdict == maybeReplied:
		open.Verdict = replied
	case open.Yielded && !open.EndsInText && !open.Uncertain:
		t.judge(failed, noReply)
		// A client that does not record a hook's added context may still continue the turn.
		open.Resumes = true
	}
}

// hookStopped handles a hook telling the client to stop. After a reply, that changes nothing.
func (t *Tracker) hookStopped(*record.Record) {
	if t.owner != nil && t.owner.Verdict == undecided {
		t.judge(stopped, events.TurnEnded{Outcome: events.Interrupted, Error: "a hook stopped it"})
	}
}
