package track

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/limits"
	"github.com/ccbus/ccbus/events"
)

var noReply = events.TurnEnded{Outcome: events.Errored, Error: "the turn ended with no reply"}

func hasText(r *record.Record) bool {
	return slices.ContainsFunc(r.Message.Blocks, func(b record.Block) bool { return b.Type.Is("text") && !b.Text.Blank() })
}

// isSynthetic reports whether the client wrote an assistant record in the model's place.
func isSynthetic(r *record.Record) bool {
	return r.Message.Model.Is("<synthetic>") || r.APIError.True()
}

// assistant handles an assistant record: the model's output, or a synthetic record that the client wrote in its place.
func (t *Tracker) assistant(r *record.Record) {
	synthetic := isSynthetic(r)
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
	t.count(r, t.at, open)
	switch {
	case !synthetic:
		t.output(r)
	case r.Message.StopReason.Is("tool_use"):
		// The stream broke after a tool call, and the turn goes on.
		t.judge(undecided, events.TurnEnded{})
	default:
		t.judge(failed, failure)
		if failure.Outcome == events.UsageLimited {
			t.Limit = &limit{Turn: cutTurn{open.Key, open.HasBusMessage}, Record: t.self, Tip: t.self, At: t.at, ResetsAt: failure.ResetsAt}
		}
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
	t.Facts.Setup.answered(r)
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
	// The client's own count of running subagents covers those that no tool result has shown. They have no id.
	if t.finishTask(""); !t.Delegating() && r.PendingAgents.Int() > 0 {
		t.addTask(task{Agent: true})
	}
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
	case r.Get("hookAdditionalContext").First().Present() && !r.Get("preventedContinuation").True():
		// A hook that adds context sets the model to work again.
		t.backToWork()
	case r.Get("hookErrors").First().Present():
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

// incurable lists the error codes that only a person can mend.
var incurable = strings.Fields(`authentication_failed oauth_org_not_allowed account_on_hold verification_required
	billing_error invalid_request model_not_found cloud_credential_error`)

// longestUnflagged is the longest error text of an old client, which records a partial reply in the same way.
const longestUnflagged = 300

// failure says how a synthetic record ends its turn. The outcome is empty if the record is not an error. An error code
// or a reset time in the record's fields outranks its text.
func (t *Tracker) failure(r *record.Record) events.TurnEnded {
	code, text := r.Get("error"), r.Message.Prose()
	limit := limits.Read(text, t.at.Std(), time.Local)
	if !r.APIError.True() && (t.MarksStart || len(text) > longestUnflagged || limit.Kind == limits.None && !strings.HasPrefix(text, "API Error")) {
		return events.TurnEnded{}
	}
	end := events.TurnEnded{Outcome: events.Errored, Error: events.Preview(cmp.Or(text, code.Text())), Incurable: limit.NeedsPerson}
	quota := r.Get("quotaLimits")
	if !quota.Present() {
		quota = r.Get("apiErrorParams").Get("rate_limit_info")
	}
	rejected := quota.Get("status").Is("rejected")
	switch {
	case rejected || r.Get("apiError").Is("usage_limit_reached") || limit.Kind == limits.Usage:
		end.Outcome, end.ResetsAt = events.UsageLimited, events.At(limit.ResetsAt)
		if seconds := quota.Get("resetsAt").Int(); rejected && seconds > 0 && seconds < 1e11 {
			end.ResetsAt, end.Incurable = events.At(time.Unix(seconds, 0)), false
		}
	case code.Is("rate_limit") || r.Get("apiErrorStatus").Int() == http.StatusTooManyRequests || limit.Kind == limits.Throttle:
		end.Outcome = events.RateLimited
	case r.Get("resendCannotCure").True() || slices.ContainsFunc(incurable, code.Is):
		end.Incurable = true
	}
	return end
}
