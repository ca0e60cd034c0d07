package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// worker is the session that checkThreeMachines sends to. It answers "ok".
type worker struct {
	// hold makes the next turn last until release is called.
	hold func() (release func())
	// runs counts the turns that began with a text.
	runs func(text string) int
}

func TestThreeMachines(t *testing.T) {
	t.Parallel()
	for _, kind := range []hubKind{ownNode, stockCluster} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			h, owner := newHub(t, kind), newCLI(t, livetest.Sandbox(t))
			s := owner.simulate(claudesim.Options{Name: "worker"})
			checkThreeMachines(t, h, owner, worker{
				hold: func() func() {
					released := make(chan struct{})
					s.Script(claudesim.Turn{claudesim.Tool(claudesim.On(released)), claudesim.Reply("ok")})
					return func() { close(released) }
				},
				runs: func(text string) (count int) {
					for _, p := range s.Prompts() {
						if lastLine(p) == text {
							count++
						}
					}
					return count
				},
			})
		})
	}
}

// checkThreeMachines has two machines send to the session "worker" of a third, the owner, which accepts only the machine "friend".
func checkThreeMachines(t *testing.T, h *hubRig, owner *cli, w worker) {
	friend, outsider := newCLI(t, livetest.Sandbox(t)), newCLI(t, livetest.Sandbox(t))
	h.join(owner, "owner", "--accept-from", "friend")
	h.join(friend, "friend")
	h.join(outsider, "outsider")
	observer := h.observe("orchestrator")
	friend.run(0, "wait", "worker@owner", "--until", "alive")
	if outsider.start("doctor")(); outsider.start("stop")().code != 0 || livetest.Exists(filepath.Join(outsider.box.BusHome, "machines")) {
		t.Error("doctor has fetched another machine's views")
	}
	outsider.run(0, "wait", "worker", "--until", "alive")
	isUnknown := func(s bus.Session) bool { return s.ExecutionState == bus.Unknown }

	if reply := friend.run(0, "send", "worker@owner", "secret one", "--await-ack"); reply != "ok" {
		t.Errorf("the reply is %q", reply)
	}
	refused := decode[bus.Receipt](t, outsider.run(3, "send", "worker", "secret of an outsider", "--await-ack", "--json"))
	if refused.Reason != bus.ReasonRefused || !strings.Contains(string(refused.Detail), "ccbus accept --add outsider") {
		t.Errorf("the outsider got %+v", refused)
	}
	outsider.run(5, "seal", "worker")

	// A message is sent while the owner's daemon is stopped, and the sender's daemon stops before the owner's is back.
	owner.run(0, "stop")
	friend.waitSession("worker", "the worker to be unknown", isUnknown)
	friend.run(0, "send", "worker", "secret two", "--id", "two")
	friend.run(4, "receipt", "two", "--await-ack", "--timeout", "1s")
	friend.run(0, "stop")
	owner.run(0, "ls")
	livetest.WaitFor(t, "the message to come from the hub", func() bool { return w.runs("secret two") > 0 })
	friend.run(0, "receipt", "two", "--await-ack")

	h.kill()
	owner.run(0, "send", "worker", "secret three", "--await-ack")
	friend.waitSession("worker", "the worker to be unknown", isUnknown)
	if cut := decode[bus.BarrierResult](t, friend.run(1, "barrier", "worker", "--json")); cut.OK || cut.Reason != "unavailable" {
		t.Errorf("with the hub down, the barrier gave %+v", cut)
	}
	release := w.hold()
	friend.run(0, "send", "worker", "secret four", "--id", "four")
	friend.run(0, "send", "worker", "secret five", "--id", "five")

	// A barrier waits for those two messages, which the owner's daemon does not have yet.
	h.restart()
	var barrier func() outcome
	livetest.Poll(t, 100*time.Millisecond, "a barrier to find the owner in reach", func() bool {
		barrier = friend.start("barrier", "worker", "--json")
		ended := make(chan outcome, 1)
		go func() { ended <- barrier() }()
		for !owner.show("worker").IsSealed {
			select {
			case o := <-ended:
				o.want(t, 1)
				return false
			case <-time.After(50 * time.Millisecond):
			}
		}
		return true
	})
	friend.run(5, "send", "worker", "secret too late")
	release()
	barrier().want(t, 0)
	if w.runs("secret five") != 1 {
		t.Error("the barrier passed before the message had run")
	}
	friend.run(0, "receipt", "four", "five", "--await-ack")
	for _, text := range []string{"one", "two", "three", "four", "five"} {
		if runs := w.runs("secret " + text); runs != 1 {
			t.Errorf("message %s ran %d times", text, runs)
		}
	}
	if w.runs("secret of an outsider")+w.runs("secret too late") != 0 {
		t.Error("a message ran that was refused")
	}

	checkHubViews(t, observer, 5)
	logs := []string{filepath.Join(owner.box.BusHome, "daemon.log"), filepath.Join(friend.box.BusHome, "daemon.log"), h.nodes[0].log}
	for _, log := range logs {
		text, err := os.ReadFile(log)
		livetest.Must(t, err)
		for _, token := range h.tokens {
			if strings.Contains(string(text), token[:40]) || strings.Contains(string(text), "secret") {
				t.Errorf("%s has a token, or the text of a message", log)
			}
		}
	}
}

// checkHubViews requires that the hub alone shows the worker and its acks, and no text.
func checkHubViews(t *testing.T, observer jetstream.JetStream, acks int) {
	last := func(stream, subject string) (views []string) {
		consumer, err := observer.OrderedConsumer(t.Context(), stream, jetstream.OrderedConsumerConfig{FilterSubjects: []string{subject}})
		if err != nil {
			return nil
		}
		batch, err := consumer.FetchNoWait(100)
		if err != nil {
			return nil
		}
		for msg := range batch.Messages() {
			if views = append(views, string(msg.Data())); strings.Contains(string(msg.Data()), "secret") || strings.Contains(string(msg.Data()), `"ok"`) {
				t.Fatalf("the hub shows text: %s", msg.Data())
			}
		}
		return views
	}
	livetest.Poll(t, 250*time.Millisecond, "the hub to show the worker and its receipts", func() bool {
		sessions, receipts := last("CCBUS_HUB_VIEWS", "ccbus.session.owner.*"), last("CCBUS_HUB_RECEIPTS", "ccbus.receipt.owner.>")
		acked := 0
		for _, r := range receipts {
			if decode[bus.Receipt](t, r).State == bus.Acked {
				acked++
			}
		}
		return len(sessions) == 1 && decode[bus.Session](t, sessions[0]).IsSealed && acked == acks
	})
}

func TestRevokingCutsAMachineOffOnEveryNode(t *testing.T) {
	t.Parallel()
	h, laptop := newHub(t, ownCluster), newCLI(t, livetest.Sandbox(t))
	h.join(laptop, "laptop", "--url", "tls://"+h.nodes[2].address)
	h.nodes[1].kill()
	if o := h.start("hub", "revoke", "laptop")(); o.code != 0 || !strings.Contains(o.stderr, h.nodes[1].address) {
		t.Errorf("the node that is down should be named: %+v", o)
	}
	livetest.Poll(t, pollInterval, "the link to be refused", func() bool {
		return laptop.status().Hub.Link == bus.LinkRefused
	})
	if report := laptop.run(1, "doctor", "--json"); !strings.Contains(report, "hub_refused") || !strings.Contains(report, "revoked") {
		t.Errorf("doctor says %s", report)
	}

	// The node that missed the revocation must refuse the machine from its start, even before it has the new member list.
	h.nodes[1].start()
	for _, n := range h.nodes {
		livetest.Poll(t, pollInterval, n.name+" to enforce the list", func() bool {
			informed := strings.Contains(n.logged()[strings.LastIndex(n.logged(), "is serving the hub"):], "members=0")
			o := laptop.start("join", h.tokens[0], "--url", "tls://"+n.address)()
			if o.code == 0 {
				t.Fatalf("%s let it in", n.name)
			}
			return informed && o.code == 2 && strings.Contains(o.stderr, "revoked")
		})
	}
}

func TestARemoteBarrierIsLiftedWhenItsCallerDies(t *testing.T) {
	t.Parallel()
	h := newHub(t, ownNode)
	owner, caller := newMember(t, "owner", 1), newMember(t, "caller", 0)
	h.join(owner.cli, "owner", "--accept-from", "caller")
	h.join(caller.cli, "caller")
	caller.run(0, "wait", "w0", "--until", "alive")

	// The barrier's command runs until its stdin closes, which happens when the test has waited for the barrier's process.
	barrier := caller.command(caller.path, "barrier", "w0", "--", "sh", "-c", "touch merging; cat")
	stdin, err := barrier.StdinPipe()
	livetest.Must(t, err)
	defer stdin.Close()
	wait := caller.launch(barrier)
	livetest.WaitFor(t, "the command to run", func() bool { return livetest.Exists(caller.box.Path("merging")) })
	for _, m := range []*member{owner, caller} {
		m.daemon.kill()
		m.daemon.start()
		livetest.WaitFor(t, "the daemon", func() bool { return m.start("status")().code == 0 })
	}
	awaitOnline(caller.cli, 2)
	if !owner.show("w0").IsSealed {
		t.Fatal("a restart lifted the barrier")
	}

	caller.daemon.kill()
	livetest.Must(t, barrier.Process.Kill())
	wait()
	caller.daemon.start()
	owner.waitSession("w0", "the barrier to be lifted", func(s bus.Session) bool { return !s.IsSealed })
}

func TestTheCommandsOfAMember(t *testing.T) {
	t.Parallel()
	h, laptop := newHub(t, ownNode), newCLI(t, livetest.Sandbox(t), "CCBUS_MACHINE=host")
	laptop.run(2, "accept", "all")
	laptop.run(2, "join")
	token := h.invite("laptop")
	if strings.Count(token, "\n") != 1 || len(strings.Fields(token)) != 1 {
		t.Fatalf("the token is not alone on stdout: %q", token)
	}
	h.run(2, "hub", "invite", "laptop")
	h.run(2, "hub", "invite", "a.b")
	h.run(2, "hub", "revoke", "nobody")
	h.run(5, "hub", "serve")
	h.invite("desk")
	laptop.run(0, "join", strings.TrimSpace(token), "--accept-from", "desk,cloud")

	for _, c := range []struct{ args, want string }{
		{"accept", "cloud,desk"}, {"accept --add box --remove cloud", "box,desk"}, {"accept all", "all"}, {"accept --add box", "all"}, {"accept none", "none"},
	} {
		if got := laptop.run(0, strings.Fields(c.args)...); got != "laptop accepts messages from "+c.want+".\nIt takes tasks and --wake from none.\n" {
			t.Errorf("%s: %q", c.args, got)
		}
	}
	laptop.run(2, "accept", "all,desk")
	if table := strings.Join(strings.Fields(laptop.run(0, "machines")), " "); !strings.Contains(table, "desk invited") || !strings.Contains(table, "laptop online") {
		t.Errorf("machines: %s", table)
	}
	if env := decode[bus.Env](t, laptop.run(0, "env", "--json")); env.Machine != "laptop" {
		t.Errorf("as a member it is %s", env.Machine)
	}
	if left := decode[bus.Left](t, laptop.run(0, "leave", "--json")); !left.Left || !left.Announced {
		t.Errorf("leave: %+v", left)
	}
	if status := laptop.status(); status.Machine != "host" || status.Hub != nil {
		t.Errorf("after leaving: %+v", status)
	}
}
