package copilot

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// maxCounted is how many responses back a record that the client has appended again is recognised.
const maxCounted = 8

// usage is a count as the client records it.
type usage struct {
	Input      int64 `json:"inputTokens"`
	Output     int64 `json:"outputTokens"`
	CacheRead  int64 `json:"cacheReadTokens"`
	CacheWrite int64 `json:"cacheWriteTokens"`
}

func (u usage) tokens() events.Tokens {
	return driver.CountInclusive(u.Input, u.Output, u.CacheRead, u.CacheWrite)
}

// countTokens handles the record of one response's tokens, which may be a subagent's.
func (t *tracker) countTokens(w *writer, r *record) {
	var data struct {
		Usage usage `json:"usage"`
	}
	if r.ID != "" && slices.Contains(t.Counted, r.key()) || json.Unmarshal(r.Raw, &data, lenient) != nil {
		return
	}
	t.Counted = append(t.Counted[max(len(t.Counted)+1-maxCounted, 0):], r.key())
	var key events.TurnKey
	// A subagent may have outlived the turn that started it.
	if w.Turn != nil && !slices.ContainsFunc(t.Tasks, func(k task) bool { return k.Agent && k.ID == r.agent() && k.Since < w.Turn.Since }) {
		key = w.Turn.Key
	}
	t.meter.Add(r.at, key, data.Usage.tokens())
	t.Total = t.Total.Plus(data.Usage.tokens())
}

// noteTotal returns the tokens that only a record of a shutdown tells of. Older versions write no record for each response.
func (t *tracker) noteTotal(r *record) events.Tokens {
	var data struct {
		Models map[string]struct {
			Usage usage `json:"usage"`
		} `json:"modelMetrics"`
		// Size is missing in the oldest versions, in which each process counts from zero.
		Size int64 `json:"eventsFileSizeBytes"`
		// Accounts is there in the versions that have a record for each response.
		Accounts *struct{} `json:"accountingSnapshot"`
	}
	if json.Unmarshal(r.Raw, &data, lenient) != nil {
		return events.Tokens{}
	}
	var total events.Tokens
	for _, model := range data.Models {
		total = total.Plus(model.Usage.tokens())
	}
	if data.Size == 0 {
		t.Total = events.Tokens{}
	}
	more := total.Beyond(t.Total)
	if t.Total = t.Total.Plus(more); data.Accounts != nil {
		return events.Tokens{}
	}
	return more
}
