package codex

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/adapters/limits"
	"github.com/ccbus/ccbus/events"
)

// rateLimits are an account's usage windows, as the provider last reported them.
type rateLimits struct {
	// ID names the allowance. Some models have one of their own.
	ID        string `json:"limit_id"`
	Primary   window `json:"primary"`
	Secondary window `json:"secondary"`
	// Credits pay for usage beyond the windows.
	Credits *struct {
		Some      bool `json:"has_credits"`
		Unlimited bool `json:"unlimited"`
	} `json:"credits"`
}

func (a rateLimits) hasWindows() bool { return a.Primary != window{} || a.Secondary != window{} }

func (a rateLimits) hasCredits() bool {
	return a.Credits != nil && (a.Credits.Some || a.Credits.Unlimited)
}

// outOfCredits reports whether the request had to be paid with credits, and the account had none.
func (a rateLimits) outOfCredits() bool {
	return !a.hasWindows() && a.Credits != nil && !a.hasCredits()
}

type window struct {
	UsedPercent float64 `json:"used_percent"`
	Minutes     float64 `json:"window_minutes"`
	ResetsAt    int64   `json:"resets_at"`
}

// resetsAt returns when the last of the used-up windows resets, or zero if none is used up.
func (a rateLimits) resetsAt() (at events.Time) {
	for _, w := range []window{a.Primary, a.Secondary} {
		if w.UsedPercent >= 100 {
			at = max(at, events.Time(w.ResetsAt*1000))
		}
	}
	return at
}

// failure is the error that ended a turn.
type failure struct {
	Message string `json:"message"`
	// Info is a code, or an object whose one key is the code.
	Info jsontext.Value `json:"codex_error_info"`
}

// failure returns the error of a task_complete record. Any value but null counts as an error, whatever its shape.
func (p *payload) failure() (f failure, failed bool) {
	if len(p.Error) == 0 || p.Error.Kind() == 'n' {
		return f, false
	}
	if json.Unmarshal(p.Error, &f, lenient) != nil {
		f.Message = string(p.Error)
	}
	return f, true
}

func (f failure) code() (code string, status int) {
	if json.Unmarshal(f.Info, &code, lenient) == nil {
		return code, 0
	}
	var detailed map[string]struct {
		Status int `json:"http_status_code"`
	}
	_ = json.Unmarshal(f.Info, &detailed, lenient) // An unknown shape has no code.
	for code, detail := range detailed {
		return code, detail.Status
	}
	return "", 0
}

// ending classifies a failure by its code. The error's text decides only if the code is missing or "other", and
// otherwise adds details to a usage limit. resets is the reset time from the turn's rate limits, or zero.
func (f failure) ending(at, resets events.Time) events.TurnEnded {
	code, status := f.code()
	end := events.TurnEnded{At: at, Outcome: events.Errored, Error: events.Preview(cmp.Or(f.Message, code))}
	said := limits.Read(f.Message, at.Std(), time.Local)
	if code != "" && code != "other" && code != "usage_limit_exceeded" {
		said = limits.Limit{}
	}
	switch {
	case strings.HasSuffix(code, "_spend_limit_exceeded"): // The limit of an API key, a project or an organisation.
		end.Outcome, end.Incurable = events.UsageLimited, true
	case code == "usage_limit_exceeded", said.Kind == limits.Usage:
		end.Outcome, end.ResetsAt = events.UsageLimited, events.At(said.ResetsAt)
		if resets > at {
			end.ResetsAt = resets
		}
		end.Incurable = said.NeedsPerson && end.ResetsAt == 0
	case code == "rate_limit_exceeded", status == http.StatusTooManyRequests, said.Kind == limits.Throttle:
		end.Outcome = events.RateLimited
	default:
		end.Incurable = slices.Contains(incurableCodes, code) || status == http.StatusUnauthorized
	}
	return end
}

// incurableCodes are the errors that neither waiting nor resending will cure.
var incurableCodes = []string{
	"context_window_exceeded", "session_budget_exceeded", "model_not_found", "unauthorized", "bad_request",
	"invalid_prompt", "bio_policy", "cyber_policy", "misalignment_policy_violation", "too_many_denials", "inference_hook_denied",
}
