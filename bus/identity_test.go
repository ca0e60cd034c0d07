package bus_test

import (
	"os"
	"slices"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
)

// Codex plays a client that was added after package bus was written.
func TestASessionIsIdentifiedByAVariableThatOnlyTheDaemonKnows(t *testing.T) {
	known := bus.IdentityVariables
	t.Cleanup(func() { bus.IdentityVariables = known })
	bus.IdentityVariables = slices.DeleteFunc(slices.Clone(known), func(name string) bool { return name == "CODEX_THREAD_ID" })
	for _, name := range known {
		t.Setenv(name, "")
	}
	box := livetest.Sandbox(t)
	sender, receiver := codexsim.Start(t, box), codexsim.Start(t, box)
	sender.Type("hello")
	receiver.Type("hello")
	t.Setenv("CODEX_THREAD_ID", sender.ID)
	d := daemontest.Start(t, box)
	for name, c := range map[string]struct {
		caller bus.Caller
		want   string
	}{
		"this process":      {bus.ThisProcess(), sender.ID},
		"with no variables": {bus.Caller{PID: os.Getpid()}, ""},
		"another process":   {bus.Caller{Env: map[string]string{}}, ""},
	} {
		receipt, err := d.Client.Send(bus.WithCaller(t.Context(), c.caller), bus.Message{To: receiver.ID, Body: name})
		if err != nil || string(receipt.From.SessionID) != c.want {
			t.Errorf("%s: the sender is %+v (%v), want %q", name, receipt.From, err, c.want)
		}
	}
}
