package link_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/projections"
)

// hubSees waits until the hub's own status has a member in a state.
func (r *rig) hubSees(name bus.Machine, state bus.MachineState) (status hub.Status) {
	r.t.Helper()
	r.eventually(fmt.Sprintf("the hub to find %s %s", name, state), func() (err error) {
		status, err = r.dir.Status(r.ctx, "v0.0.0-test")
		if r.must(err); !slices.ContainsFunc(status.Members, func(m projections.HubMember) bool { return m.Machine == name && m.State == state }) {
			return bus.ErrUnavailable
		}
		return nil
	})
	return status
}

func (m *machine) serveMetrics() (address string) {
	m.t.Helper()
	address = livetest.FreeAddress()
	m.daemon.Reconfigure(func(c *config.Config) { c.Metrics = address })
	_, err := m.Status(m.ctx)
	m.must(err)
	return address
}

func TestTheHubAndItsMembersAreMeasuredWithoutNamesOrText(t *testing.T) {
	r := newRig(t)
	r.metrics = livetest.FreeAddress()
	r.moveHub(r.address)
	home, away := r.member("MARKED-home"), r.member("MARKED-away", "MARKED-home")
	r.invite("MARKED-new")
	_, err := r.dir.InviteObserver(r.ctx, "MARKED-observer", t.TempDir())
	r.must(err)
	atHome, atAway := home.serveMetrics(), away.serveMetrics()
	worker := away.session("MARKED-worker", home)
	acked := home.send(bus.Message{To: "MARKED-worker", Body: "MARKED prompt", AwaitAck: true})
	worker.Script(claudesim.Turn{claudesim.CutStream("MARKED error")})
	home.wantNack(home.send(bus.Message{To: "MARKED-worker", Body: "MARKED fails", NoRetry: true}).MessageID, bus.ReasonError)
	shown := daemontest.WantMetrics(t, atAway, `ccbus_messages_settled_total{reason="",route="incoming",state="acked"} 1`,
		`ccbus_messages_settled_total{reason="error",route="incoming",state="nacked"} 1`)
	r.hubSees("MARKED-home", bus.MachineOnline)

	away.daemon.Stop()
	r.hubSees("MARKED-away", bus.MachineStopped)
	home.send(bus.Message{To: "MARKED-worker", Body: "MARKED waits"})
	livetest.WaitFor(t, "the hub to hold the message", func() bool { return r.hubSees("MARKED-new", bus.MachineInvited).Members[0].WaitingMail > 0 })
	shown += daemontest.WantMetrics(t, atHome, `ccbus_link{state="up"} 1`, `ccbus_sessions{state="unknown"} 0`,
		`ccbus_message_ack_seconds_count{route="outgoing"} 1`, `ccbus_messages_pending{reason="",route="outgoing",state="stored"} 1`)
	shown += daemontest.WantMetrics(t, r.metrics, `ccbus_hub_health{state="healthy"} 1`, `ccbus_hub_nodes{state="up"} 1`,
		`ccbus_hub_members{state="stopped"} 1`, `ccbus_hub_members{state="invited"} 1`, `ccbus_hub_streams{state="failing"} 0`)
	for _, absent := range []string{"MARKED", worker.ID(), string(acked.MessageID), away.box.Home, ".claude", "\nccbus_hub_waiting_messages 0\n"} {
		if strings.Contains(shown, absent) {
			t.Errorf("the metrics have %q:\n%s", absent, shown)
		}
	}
	daemontest.AwaitHealth(t, r.metrics, "ok")
	daemontest.AwaitHealth(t, atHome, "ok")

	r.stopHub()
	daemontest.AwaitHealth(t, atHome, "failing: link")
	daemontest.WantMetrics(t, atHome, `ccbus_link{state="down"} 1`)
	if status := r.hubSees("MARKED-home", "unknown"); status.Health != projections.HubFailing || !slices.Equal(status.Observers, []bus.Machine{"MARKED-observer"}) {
		t.Errorf("%+v", status)
	}
}
