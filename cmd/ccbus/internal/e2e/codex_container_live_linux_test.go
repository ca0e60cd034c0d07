//go:build live

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

// container runs a command in a pid namespace of its own, which ends with it.
var container = []string{"unshare", "--user", "--map-root-user", "--pid", "--kill-child", "--mount-proc"}

func TestLiveCodexInAnotherPidNamespaceIsNotGone(t *testing.T) {
	c, rig := newCodexRig(t)
	if o := c.launch(c.command(container[0], append(container[1:], "true")...))(); o.code != 0 {
		t.Skipf("this machine allows no pid namespace: %s", o.stderr)
	}
	server := rig.Serve(c.env, container...)
	h := hostedThread{liveSession{c, rig.Model, server.Start()}, server}
	fromAnother := func() bus.Session {
		script := []string{"sh", "-c", `ccbus show "$0" --json && ccbus stop >&2`, h.id}
		return decode[bus.Session](t, c.launch(c.command(container[0], slices.Concat(container[1:], script)...))().want(t, 0))
	}
	if s := fromAnother(); s.ExecutionState != bus.Unknown || !strings.Contains(s.StateReason, "pid namespace") {
		t.Errorf("from another container: %+v", s)
	}

	// From outside both, the lock and its holder can be seen.
	h.model.On("from-the-host", openaimock.Text("inside"))
	h.deliver("from-the-host")
	h.wantAck("from-the-host", "inside", 1)
	server.Kill()
	h.waitState(bus.Gone)

	// A container that is given the rollouts alone keeps its locks to itself.
	server = shareSessions(t, rig).Serve(c.env, container...)
	server.Resume(h.id)
	server.Run(h.id, "unlocked")
	if s := h.show(h.id); s.ExecutionState != bus.Unknown {
		t.Errorf("with no lock in sight: %+v", s)
	}
	server.Kill()
	h.waitState(bus.Gone)
	c.run(0, "stop")
	if s := fromAnother(); s.ExecutionState != bus.Gone {
		t.Errorf("from another container, after the end: %+v", s)
	}
}
