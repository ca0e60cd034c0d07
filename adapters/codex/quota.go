package codex

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/events"
)

// mainLimit is the id of the allowance that most models draw on.
const mainLimit = "codex"

// windowNames are by length in minutes, and are those that Claude Code uses.
var windowNames = map[float64]string{5 * 60: "five_hour", 7 * 24 * 60: "seven_day"}

// quota returns the windows that were told. Those of another allowance than the main one begin with its id.
func (a rateLimits) quota() (list []events.QuotaWindow) {
	for i, w := range []window{a.Primary, a.Secondary} {
		name, known := windowNames[w.Minutes]
		switch {
		case w == window{}:
			continue
		case w.Minutes == 0:
			name = []string{"primary", "secondary"}[i]
		case !known:
			name = fmt.Sprintf("%.0f_minute", w.Minutes)
		}
		if a.ID != "" && a.ID != mainLimit {
			name = a.ID + ":" + name
		}
		list = append(list, events.NewQuotaWindow(name, w.UsedPercent, float64(w.ResetsAt)))
	}
	return list
}

// noteQuota keeps the last figures that a reading finds of each allowance. Codex repeats its
// last figures in a record that follows no answer from the provider, so only a change counts.
func (t *tracker) noteQuota(r record) {
	windows := r.RateLimits.quota()
	if len(windows) == 0 || slices.Equal(windows, t.Quota) {
		return
	}
	t.Quota = windows
	t.quotas = slices.DeleteFunc(t.quotas, func(q events.QuotaSeen) bool { return q.Windows[0].Window == windows[0].Window })
	t.quotas = append(t.quotas, events.QuotaSeen{At: r.at, Windows: windows})
}
