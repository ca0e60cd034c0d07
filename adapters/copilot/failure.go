package copilot

import (
	"cmp"
	"net/http"
	"time"

	"github.com/ccbus/ccbus/adapters/limits"
	"github.com/ccbus/ccbus/events"
)

// fromModel reports whether an error's type says that a model call failed.
func fromModel(errorType string) bool {
	switch errorType {
	case "query", "model_call", "quota", "rate_limit":
		return true
	}
	return incurableType(errorType)
}

func incurableType(errorType string) bool {
	switch errorType {
	case "authentication", "authorization", "policy", "context_limit":
		return true
	}
	return false
}

// failed reads a session.error. The codes decide where there are any, but with a
// provider of the user's own only the text tells a quota from a throttle.
func failed(r *record) events.TurnEnded {
	d := &r.data
	limit := limits.Read(d.Message, r.at.Std(), time.Local)
	ended := events.TurnEnded{
		At: r.at, Outcome: events.Errored, ResetsAt: events.At(limit.ResetsAt),
		Error: events.Preview(cmp.Or(d.Message, d.ErrorCode, d.ErrorType)),
	}
	switch outOfQuota := d.ErrorType == "quota" || d.StatusCode == http.StatusPaymentRequired; {
	case outOfQuota, d.ErrorCode == "user_weekly_rate_limited", limit.Kind == limits.Usage:
		ended.Outcome = events.UsageLimited
		ended.Incurable = ended.ResetsAt == 0 && (limit.NeedsPerson || outOfQuota)
	case d.ErrorType == "rate_limit", d.StatusCode == http.StatusTooManyRequests, limit.Kind == limits.Throttle:
		ended.Outcome = events.RateLimited
	default:
		ended.Incurable = limit.NeedsPerson || incurableType(d.ErrorType) || incurableStatus(d.StatusCode)
	}
	return ended
}

func incurableStatus(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound,
		http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	}
	return false
}

func aborted(r *record) events.TurnEnded {
	if r.data.Reason == "autopilot_credit_limit" {
		return events.TurnEnded{At: r.at, Outcome: events.UsageLimited, Error: "autopilot has used the credits that it was allowed", Incurable: true}
	}
	return events.TurnEnded{At: r.at, Outcome: events.Interrupted}
}
