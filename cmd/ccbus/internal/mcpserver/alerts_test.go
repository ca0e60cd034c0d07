package mcpserver

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

func TestAnAgentListsAlerts(t *testing.T) {
	r := newRig(t)
	r.daemon.Options.Config.Alerts = []config.Alert{{Command: []string{"no-such-pager"}}}
	r.daemon.Restart()
	worker, a := r.session("worker"), r.agent(bus.Caller{})
	worker.Script(claudesim.Turn{claudesim.Permission(claudesim.Forever)})
	worker.Type("work")
	var list []listedAlert
	livetest.WaitFor(t, "an alert", func() bool {
		list = use[alertList](a, "list_alerts", nil).Alerts
		return len(list) > 0
	})
	if got := list[0]; got.SessionID != bus.SessionID(worker.ID()) || !strings.Contains(got.Text, "permission") || got.Deliveries[0].Target != "no-such-pager" {
		t.Errorf("the alert is %+v", got)
	}
	r.session("other").Script(claudesim.Turn{claudesim.Permission(claudesim.Forever)})
	use[bus.Receipt](a, "send_message", object{"session_id": "other", "message": "work"})
	livetest.WaitFor(t, "a second alert", func() bool { return len(use[alertList](a, "list_alerts", nil).Alerts) > 1 })
	if page := use[alertList](a, "list_alerts", object{"limit": 1}); len(page.Alerts) != 1 || !page.HasMore {
		t.Errorf("with a limit: %+v", page)
	}
}
