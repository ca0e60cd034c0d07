package copilot

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/events"
)

// quotaReport is the quota that came with the model's last answer. The client tells it only to its extensions.
type quotaReport struct {
	At events.Time `json:"at"`
	// Snapshots are decoded apart, so that a change in their shape cannot spoil the rest of the extension's report.
	Snapshots jsontext.Value `json:"snapshots"`
}

// windows returns the allowances that have a limit, by name.
func (r quotaReport) windows() (list []events.QuotaWindow) {
	var snapshots map[string]struct {
		Unlimited bool      `json:"isUnlimitedEntitlement"`
		Remaining *float64  `json:"remainingPercentage"`
		ResetsAt  time.Time `json:"resetDate"`
	}
	if json.Unmarshal(r.Snapshots, &snapshots, lenient) != nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(snapshots)) {
		if s := snapshots[name]; !s.Unlimited && s.Remaining != nil {
			list = append(list, events.NewQuotaWindow(name, 100-*s.Remaining, float64(s.ResetsAt.Unix())))
		}
	}
	return list
}

// quotaNews returns an event for each quota that has not been reported.
func (v *visit) quotaNews() (list []events.Event) {
	for _, report := range v.evidence.extensions {
		if q := report.Quota; q.At > v.QuotaAt && len(q.windows()) > 0 {
			list, v.QuotaAt = append(list, events.QuotaSeen{At: q.At, Windows: q.windows()}), q.At
		}
	}
	return list
}
