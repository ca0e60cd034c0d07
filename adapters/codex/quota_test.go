package codex_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
)

func TestTheQuotaIsTheNewestThatAnyThreadWasTold(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	idle, busy := codexsim.Start(t, box), codexsim.Start(t, box)
	tell := func(th *codexsim.Thread, limits string) {
		time.Sleep(2 * time.Millisecond) // Records are stamped to the millisecond.
		th.Event("token_count", `"rate_limits":{`+limits+`}`)
	}
	used := func(percent int) string {
		return fmt.Sprintf(`"limit_id":"codex","primary":{"used_percent":%d.5,"window_minutes":300,"resets_at":1900000000},"secondary":null`, percent)
	}
	tell(idle, used(90))
	for percent := range 20 {
		tell(busy, used(percent))
	}
	d := daemontest.Start(t, box)
	want := func(want string) {
		t.Helper()
		accounts, err := d.Client.Accounts(t.Context())
		livetest.Must(t, err)
		var got []string
		for _, q := range accounts[slices.IndexFunc(accounts, func(a bus.Account) bool { return a.Client == bus.Codex })].Quota {
			got = append(got, fmt.Sprintf("%s %g%% %d", q.Window, q.UsedPercent, q.ResetsAt.Year()))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("the quota is %q, want %s", got, want)
		}
	}
	want("five_hour 19.5% 2030")
	log, err := d.Client.Log(t.Context(), busy.ID)
	if log = slices.DeleteFunc(log, func(e bus.LogEntry) bool { return e.Kind != "quota_seen" }); err != nil || len(log) != 1 {
		t.Errorf("the old records gave %d events: %v", len(log), err)
	}

	tell(idle, used(90))
	tell(busy, `"limit_id":"codex","primary":null,"secondary":null`)
	want("five_hour 19.5% 2030")
	tell(idle, `"primary":{"used_percent":0,"window_minutes":10080,"resets_at":99999999999999},"secondary":{"used_percent":3}`)
	tell(idle, `"limit_id":"spark","primary":{"used_percent":2,"window_minutes":60}`)
	want("five_hour 19.5% 2030, secondary 3% 1, seven_day 0% 1, spark:60_minute 2% 1")
}
