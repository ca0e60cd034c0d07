package copilot

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// maxCounted is how many responses back a record that the client has appended again is recognised.
const maxCounted = 8

// countTokens handles the record of one response's tokens, which may be a subagent's.
func (t *tracker) countTokens(w *writer, r *record) {
	var data struct {
		Usage struct {
			Input      int64 `json:"inputTokens"`
			Output     int64 `json:"outputTokens"`
			CacheRead  int64 `json:"cacheReadTokens"`
			CacheWrite int64 `json:"cacheWriteTokens"`
		} `json:"usage"`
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
	u := data.Usage
	t.meter.Add(r.at, key, driver.CountInclusive(u.Input, u.Output, u.CacheRead, u.CacheWrite))
}
