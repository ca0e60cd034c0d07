package copilot

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/limits"
	"github.com/ccbus/ccbus/events"
)

// These errors are cured neither by waiting nor by resending.
var (
	incurableTypes    = []string{"authentication", "authorization", "policy", "context_limit"}
	incurableStatuses = []int{
		http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound,
		http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
	}
)

// modelErrorTypes are the error types that say that a model call failed.
var modelErrorTypes = append([]string{"query", "model_call", "quota", "rate_limit"}, incurableTypes...)

// failed returns the end of a turn for a session.error record. With a user's own model provider the client
// gives no error code, and only the error's text tells a usage limit from a throttle.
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
		ended.Incurable = limit.NeedsPerson || slices.Contains(incurableTypes, d.ErrorType) || slices.Contains(incurableStatuses, d.StatusCode)
	}
	return ended
}

func aborted(r *record) events.TurnEnded {
	if r.data.Reason == "autopilot_credit_limit" {
		return events.TurnEnded{At: r.at, Outcome: events.UsageLimited, Error: "autopilot has used the credits that it was allowed", Incurable: true}
	}
	return events.TurnEnded{At: r.at, Outcome: events.Interrupted}
}
