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

// incurable lists the error codes that only a person can mend.
var incurable = strings.Fields(`authentication_failed oauth_org_not_allowed account_on_hold verification_required
	billing_error invalid_request model_not_found cloud_credential_error`)

// longestUnflagged is the longest error text of an old client, which records a partial reply in the same way.
const longestUnflagged = 300

// failure says how a synthetic record ends its turn. The outcome is empty if the record is not an error. An error code
// or a reset time in the record's fields outranks its text.
func (t *Tracker) failure(r *record.Record) events.TurnEnded {
	fault, text := &r.Fault, r.Message.Prose()
	limit := limits.Read(text, t.at.Std(), time.Local)
	if !fault.Flag.True() && (t.MarksStart || len(text) > longestUnflagged || limit.Kind == limits.None && !strings.HasPrefix(text, "API Error")) {
		return events.TurnEnded{}
	}
	end := events.TurnEnded{Outcome: events.Errored, Error: events.Preview(cmp.Or(text, fault.Code.Text())), Incurable: limit.NeedsPerson}
	quota := fault.Quota
	if !quota.Present() {
		quota = fault.Params.Get("rate_limit_info")
	}
	rejected := quota.Get("status").Is("rejected")
	switch {
	case rejected || fault.Cause.Is("usage_limit_reached") || limit.Kind == limits.Usage:
		end.Outcome, end.ResetsAt = events.UsageLimited, events.At(limit.ResetsAt)
		if seconds := quota.Get("resetsAt").Int(); rejected && seconds > 0 && seconds < 1e11 {
			end.ResetsAt, end.Incurable = events.At(time.Unix(seconds, 0)), false
		}
	case fault.Code.Is("rate_limit") || fault.Status.Int() == http.StatusTooManyRequests || limit.Kind == limits.Throttle:
		end.Outcome = events.RateLimited
	case fault.Incurable.True() || slices.ContainsFunc(incurable, fault.Code.Is):
		end.Incurable = true
	}
	return end
}
