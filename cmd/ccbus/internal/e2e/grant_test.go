package e2e

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestAcceptShowsTheGrantAndWarnsOfANameThatIsNoMembers(t *testing.T) {
	t.Parallel()
	h, desk := newHub(t, ownNode), newCLI(t, livetest.Sandbox(t))
	h.invite("laptop")
	token := strings.TrimSpace(h.invite("desk"))
	for _, c := range []struct{ args, warning string }{
		{"join " + token + " --accept-from laptop,labtop", "named labtop"},
		{"accept laptop", ""},
		{"accept --json --tasks Laptop,desk", "named Laptop or desk"},
		{"accept all --tasks laptop", ""},
	} {
		o := desk.start(strings.Fields(c.args)...)()
		if o.want(t, 0); !strings.Contains(o.stderr, c.warning) || strings.Contains(o.stderr, "arning") != (c.warning != "") {
			t.Errorf("%.40s: %q", c.args, o.stderr)
		}
	}
	for command, want := range map[string]string{
		"accept": "tasks and --wake from laptop", "status": "messages from all, and tasks from laptop", "machines": " all laptop this machine", "doctor": "tasks and --wake from laptop",
	} {
		if got := strings.Join(strings.Fields(desk.start(command)().stdout), " "); !strings.Contains(got, want) {
			t.Errorf("%s: %s", command, got)
		}
	}
	desk.run(2, "accept", "--tasks", "")
	desk.run(2, "accept", "--tasks", "laptop", "--remove", "laptop")
}

func TestLsAndBroadcastTakeAMachine(t *testing.T) {
	t.Parallel()
	h, desk, laptop := newHub(t, ownNode), newCLI(t, livetest.Sandbox(t)), newCLI(t, livetest.Sandbox(t))
	laptop.run(2, "ls", "--machine", "desk")
	h.join(desk, "desk", "--accept-from", "laptop")
	h.join(laptop, "laptop")
	desk.simulate(claudesim.Options{Name: "far"})
	laptop.simulate(claudesim.Options{Name: "near"})
	laptop.run(0, "wait", "far@desk", "--until", "alive")
	for _, machine := range []bus.Machine{"desk", "laptop"} {
		if list := decode[[]bus.Session](t, laptop.run(0, "ls", "--json", "--machine", string(machine))); len(list) != 1 || list[0].Machine != machine {
			t.Errorf("on %s: %+v", machine, list)
		}
		if sent := decode[[]bus.Receipt](t, laptop.run(0, "broadcast", "hello", "--json", "--machine", string(machine))); len(sent) != 1 || sent[0].Machine != machine {
			t.Errorf("to %s: %+v", machine, sent)
		}
	}
	for _, args := range []string{"ls --machine nowhere", "ls --watch --machine nowhere", "broadcast hi --machine nowhere", "broadcast hi --machine=", "ls --machine desk --repo ."} {
		laptop.run(2, strings.Fields(args)...)
	}
}
