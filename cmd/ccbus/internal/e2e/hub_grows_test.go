package e2e

import (
	"encoding/json"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/bus/hub"
)

// awaitStatus repeats `hub status` until it passes a test, and requires that only a healthy hub exits 0.
func (h *hubRig) awaitStatus(what string, done func(hub.Status) bool, flags ...string) {
	h.t.Helper()
	livetest.Poll(h.t, time.Second, what, func() bool {
		var status hub.Status
		o := h.start(append([]string{"hub", "status", "--json"}, flags...)...)()
		livetest.Must(h.t, json.Unmarshal([]byte(o.stdout), &status))
		o.want(h.t, map[bool]int{true: 0, false: 1}[status.Health == "healthy"])
		return done(status)
	})
}

func TestALoneHubGrowsToThreeNodesAndLosesThem(t *testing.T) {
	t.Parallel()
	h, laptop, metrics := newHub(t, ownNode), newCLI(t, livetest.Sandbox(t)), livetest.FreeAddress()
	h.join(laptop, "laptop")
	isOnline := func(health string) func(hub.Status) bool {
		return func(s hub.Status) bool { return string(s.Health) == health && s.Members[0].State == bus.MachineOnline }
	}
	h.awaitStatus("a healthy lone node", isOnline("healthy"))

	h.kill()
	h.run(2, "hub", "serve", "--metrics", "desk:http")
	for _, name := range []string{"ccbus-hub-2", "ccbus-hub-3"} {
		h.nodes = append(h.nodes, &hubNode{name: name, address: livetest.FreeAddress(), route: livetest.FreeAddress()})
	}
	h.nodes[0].name = "ccbus-hub-1-of-3"
	h.startOwn()
	h.awaitStatus("three healthy nodes", isOnline("healthy"))
	livetest.WaitFor(t, "the member to save all three", func() bool {
		return strings.Count(livetest.Read(t, filepath.Join(laptop.box.BusHome, "membership.json")), "tls://") == 3
	})

	third := h.nodes[2]
	third.kill()
	taken, err := net.Listen("tcp", metrics)
	livetest.Must(t, err)
	if o := h.start("hub", "serve", "--dir", h.box.Path(third.name), "--metrics", metrics)(); o.code != 1 || !strings.Contains(o.stderr, "give --metrics another address") {
		t.Errorf("with its port in use: %+v", o)
	}
	livetest.Must(t, taken.Close())
	third.start() // It remembers the flag.
	h.awaitStatus("the third node to be back", isOnline("healthy"))

	h.nodes[0].kill()
	laptop.run(0, "stop")
	laptop.run(0, "machines")
	livetest.Poll(t, time.Second, "the member to reach another node", func() bool { return laptop.status().Hub.Link == bus.LinkUp })
	h.awaitStatus("a degraded hub", isOnline("degraded"), "--dir", h.box.Path(third.name))
	daemontest.AwaitHealth(t, metrics, "ok")
	daemontest.WantMetrics(t, metrics, `ccbus_hub_nodes{state="down"} 1`)

	h.nodes[1].kill()
	h.awaitStatus("a failing hub", func(s hub.Status) bool { return s.Health == "failing" }, "--dir", h.box.Path(third.name))
	daemontest.AwaitHealth(t, metrics, "failing: quorum streams")
}
