package doctor

import (
	"fmt"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func (r *report) checkAlerts(targets []bus.AlertTarget) {
	for _, t := range targets {
		switch {
		case t.Error != "":
			r.add(severityWarning, "alert_target_failing",
				fmt.Sprintf("Alerts do not reach the target %s: %s. It first failed %s.", t.Target, t.Error, display.When(t.FailingSince.Time, time.Now())),
				"Mend it or its entry under alerts in config.yaml, and run `ccbus alerts test`.")
		case t.LastArrivedAt.IsZero():
			r.add(severityOK, "alert_target", fmt.Sprintf("Alerts go to the target %s, which has had none yet.", t.Target), "")
		default:
			r.add(severityOK, "alert_target", fmt.Sprintf("Alerts go to the target %s, which got its last %s.", t.Target, display.When(t.LastArrivedAt.Time, time.Now())), "")
		}
	}
}
