//go:build live

package e2e

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/hosts"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// A laptop's link is cut without a word to either end, and the laptop then leaves, joins again and is lost.
func TestLiveALaptopIsCutOffAndLost(t *testing.T) {
	onlyInLongRuns(t)
	t.Parallel()
	onHosts(t, func(s site) {
		t, h := s.t, s.newHub(ownNode)
		laptop, desk := s.newMember("laptop", 0), s.newMember("desk", 2)
		h.join(laptop.cli, "laptop")
		h.join(desk.cli, "desk", "--accept-from", "laptop")
		says := func(c *cli, code int, words string, args ...string) {
			t.Helper()
			o := c.start(args...)()
			if t.Logf("ccbus %s: exit %d: %s%s", strings.Join(args, " "), o.code, o.stdout, o.stderr); o.code != code || !strings.Contains(o.stdout+o.stderr, words) {
				t.Errorf("want exit %d and %q", code, words)
			}
		}
		laptop.run(0, "wait", "w1@desk", "--until", "alive")
		barrier := laptop.start("barrier", "w0@desk", "--", "sh", "-c", "touch begun; until [ -e cut ]; do sleep 0.1; done")
		livetest.WaitFor(t, "the barrier's command", func() bool { return laptop.launch(laptop.command("test", "-e", "begun"))().code == 0 })
		laptop.host.Cut(hosts.Both)
		livetest.Put(t, laptop.box.Path("cut"), "")
		released := make(chan struct{})
		busy := desk.sessions[1]
		busy.Script(claudesim.Turn{claudesim.Tool(claudesim.On(released)), claudesim.Reply("done")}, claudesim.Turn{claudesim.Reply("12 pass")}, claudesim.Turn{claudesim.Tool(claudesim.Forever)})
		busy.Type("work")
		says(laptop.cli, 4, "not known to be idle", "wait", "w1@desk", "--until", "idle", "--timeout", "1s")
		if o := barrier(); o.code != 6 || !strings.Contains(o.stderr, "its command ran, but it is unverified") {
			t.Errorf("the barrier: %+v", o)
		} else {
			t.Log(o.stderr)
		}
		says(laptop.cli, 0, "has not left this machine", "send", "w1@desk", "never", "--id", "never")
		says(laptop.cli, 0, "cancelled", "cancel", "never")
		laptop.host.Mend()
		livetest.Poll(t, pollInterval, "the barrier's verdict", func() bool { return query[[]bus.Barrier](laptop.cli, "barriers")[0].State == bus.BarrierSucceeded })

		says(laptop.cli, 4, "between turns", "send", "w1@desk", "test", "--id", "test", "--await-ack", "--timeout", "3s")
		laptop.host.Cut(hosts.Both)
		says(laptop.cli, 0, "The hub was out of reach", "leave")
		says(laptop.cli, 0, "Nothing is unanswered", "unanswered")
		says(laptop.cli, 0, "unconfirmed", "report")
		close(released)
		laptop.host.Mend()
		laptop.run(0, "join", h.tokens[0])
		laptop.waitReceipt("test", bus.Acked)

		laptop.run(0, "send", "w1@desk", "runs")
		waiting := query[bus.Receipt](laptop.cli, "send", "w1@desk", "waits")
		laptop.run(0, "seal", "w1@desk")
		h.run(0, "hub", "revoke", "laptop")
		says(desk.cli, 3, "which was revoked", "receipt", string(waiting.MessageID), "--await-ack")
		if merged, sealed := desk.show("w0"), desk.show("w1"); !merged.IsSealed || sealed.IsSealed {
			t.Errorf("the seal of the barrier that held is %t, and the plain one %t", merged.IsSealed, sealed.IsSealed)
		}
	})
}
