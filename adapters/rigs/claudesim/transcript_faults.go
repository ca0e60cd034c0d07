package claudesim

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// UsageLimit ends the turn at a subscription's limit: the five-hour one, or
// the weekly one if the reset is further off than that.
func (t *Transcript) UsageLimit(at, resetsAt time.Time) {
	q := &quota{Status: "rejected", ResetsAt: resetsAt.Unix(), RateLimitType: "five_hour"}
	text := "You've hit your 5-hour limit · resets " + resetsAt.UTC().Format("3:04pm (UTC)")
	if resetsAt.Sub(at) > 5*time.Hour {
		q.RateLimitType = "seven_day"
		text = "You've hit your weekly limit · resets " + resetsAt.UTC().Format("Jan 2, 3:04pm (UTC)")
	}
	t.synthetic(at, text, assistantRecord{
		APIError: "usage_limit_reached", APIErrorParams: &errorParams{RateLimitInfo: q}, QuotaLimits: q,
		Error: "rate_limit", APIErrorStatus: http.StatusTooManyRequests,
	})
}

// Throttle ends the turn with a 429 that is no usage limit.
func (t *Transcript) Throttle(at time.Time) {
	t.synthetic(at, "API Error: Server is temporarily limiting requests (not your usage limit)", assistantRecord{
		APIErrorIsTransient: true, Error: "rate_limit", APIErrorStatus: http.StatusTooManyRequests,
	})
}

// ServerError ends the turn with a 500.
func (t *Transcript) ServerError(at time.Time) {
	t.synthetic(at, "API Error: 500", assistantRecord{Error: "server_error", APIErrorStatus: http.StatusInternalServerError})
}

// CutStream ends the turn in the middle of a reply. The client stamps the
// partial text end_turn before it records the error.
func (t *Transcript) CutStream(at time.Time, text string) {
	t.Reply(at, text)
	t.synthetic(at, "API Error: Connection lost mid-response.", assistantRecord{
		APIError: "connection_failed", Error: "server_error", TruncatedAfterOutput: true,
	})
}

// AskedAgain is what a -p run does about a stream that was cut after a Reply: it records
// no error, and asks the model for the rest.
func (t *Transcript) AskedAgain(at time.Time) {
	t.user(at, encode("Give the rest of the reply (simulated)."), userRecord{IsMeta: true, Companion: true})
}

// ContinueArmed announces an automatic continue, after UsageLimit.
func (t *Transcript) ContinueArmed(at, resetsAt time.Time) {
	t.notice(at, "notice", "Usage limit reached · set to continue automatically at "+resetsAt.UTC().Format("3:04pm"))
}

// ContinueFired precedes the Prompt of a Continuation.
func (t *Transcript) ContinueFired(at time.Time) {
	t.notice(at, "notice", "Usage limit reset · Continuing automatically")
}

// ContinueCancelled records Esc while an automatic continue is armed.
func (t *Transcript) ContinueCancelled(at time.Time) {
	t.notice(at, "notice", "Automatic continue cancelled · /rate-limit-options to wait again")
}

// HoldCause is why a peer message is held.
type HoldCause string

// The causes of a hold, as its record explains them.
const (
	HeldBySetting HoldCause = `Your "crossSessionInbound" setting is "hold"; set it to "accept" to deliver held messages.`
	HeldByMode    HoldCause = `The sender did not attest its permission mode and this session bypasses prompts. Review it below, or set "crossSessionInbound" to "accept".`
)

// Held records a peer message being held; count is how many are now held. The
// record has no id, and previews only the body's first line.
func (t *Transcript) Held(at time.Time, msg Message, cause HoldCause, count int) {
	line, _, _ := strings.Cut(msg.Body(), "\n")
	preview := strings.NewReplacer("[", "", "]", "").Replace(line)
	t.notice(at, "warning", fmt.Sprintf("Held peer message — from %s; preview: «%s» — not delivered to Claude (%d held). %s",
		msg.sender(), preview, count, cause))
}

// Released records that count held messages have joined the queue.
func (t *Transcript) Released(at time.Time, count int) {
	noun := "messages"
	if count == 1 {
		noun = "message"
	}
	t.notice(at, "warning", fmt.Sprintf("Released %d held cross-session %s to Claude's queue.", count, noun))
}

// Dropped records the first of a series of messages that the inbox turned away.
func (t *Transcript) Dropped(at time.Time, msg Message, reason DropReason) {
	t.notice(at, "warning", fmt.Sprintf("Dropped a peer message from %s: %s.", msg.sender(), reason))
}

// HookBlocked records a prompt hook refusing a message, in place of its Prompt.
func (t *Transcript) HookBlocked(at time.Time, msg Message, reason string) {
	t.system(at, systemRecord{
		Subtype: "informational", Level: "warning", PreventContinuation: true,
		Content: "UserPromptSubmit operation blocked by hook:\n" + reason + "\n\nOriginal prompt: " + msg.recorded(),
	})
}

// HookBlockedMidTurn is HookBlocked in place of Absorb.
func (t *Transcript) HookBlockedMidTurn(at time.Time, msg Message, reason string) {
	t.queue(at, queueRecord{Operation: "remove", Reason: "dropped_by_hook", CommandUUID: t.newID()})
	t.HookBlocked(at, msg, reason)
}

func (t *Transcript) notice(at time.Time, level, text string) {
	t.system(at, systemRecord{Subtype: "informational", Content: text, Level: level})
}
