//go:build live

package e2e

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/copilottest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

func newCopilotRig(t *testing.T, env ...string) (*cli, *copilottest.Rig) {
	t.Helper()
	t.Parallel()
	box := livetest.Sandbox(t)
	rig := copilottest.New(t, box)
	return newCLI(t, box, append(rig.Env(), env...)...), rig
}

func startCopilot(t *testing.T, withExtension bool) (liveSession, *copilottest.Session) {
	t.Helper()
	c, rig := newCopilotRig(t)
	if withExtension {
		c.setUp("copilot")
	}
	s := rig.Start(c.env)
	p := liveSession{c, rig.Model, s.ID}
	p.waitUntil("an idle session", func(s bus.Session) bool { return s.ExecutionState == bus.Idle && s.QueueIsExact == withExtension })
	return p, s
}

func TestLiveCopilotAcksSteersAndNacks(t *testing.T) {
	p, s := startCopilot(t, true)
	p.wantAckAfterOwnShell(copilottest.Shell)
	s.WaitScreen("take-the-lock")

	p.wantSteer(copilottest.Shell, func() {
		p.waitReceiptUntil("change-course", "be delivered", func(r bus.Receipt) bool { return r.State != bus.Stored })
	})
	// A steer moves the running shell to the background, whose end wakes the session.
	p.run(0, "wait", p.id, "--until", "drained")

	p.model.On("over-the-limit", copilottest.OutOfQuota())
	p.send("over-the-limit", "--no-retry")
	p.wantNack("over-the-limit", bus.ReasonUsageLimited)
	if view := p.show(p.id); view.LastTurnOutcome != bus.UsageLimited || view.Client != bus.Copilot {
		t.Errorf("after the limit: %+v", view)
	}

	// A command that is typed as a turn ends can stay in the client's queue.
	p.run(0, "wait", p.id, "--until", "drained")
	s.Type("/clear")
	next := p.waitState(bus.Gone).SupersededBy
	if claims := decode[[]bus.Claim](t, p.run(0, "claims", "--json")); next == "" || len(claims) != 1 || claims[0].SessionID != next {
		t.Errorf("after /clear the successor is %q, and the claims are %+v", next, claims)
	}
}

func TestLiveCopilotRedeliversAfterAKillAndCanBeWoken(t *testing.T) {
	p, s := startCopilot(t, true)
	p.wantRedelivery(s.Kill, s.Resume)
	s.Kill()
	p.wantWake()
}

func TestLiveCopilotBarrierWaitsForItsQueueAndABackgroundShell(t *testing.T) {
	p, s := startCopilot(t, true)
	first, followUp, background := p.gate(), p.gate(), p.gate()
	p.model.On("build-it", openaimock.Text("built").After(first))
	p.model.On("typed-follow-up", openaimock.Text("renamed").After(followUp))
	p.model.On("test-it", copilottest.BackgroundShell(background.Command()), openaimock.Text("tests are running"))
	p.send("build-it")
	p.model.WaitRequest("build-it")
	s.Keys("typed-follow-up")
	s.WaitScreen("typed-follow-up")
	s.Keys("C-q")
	p.waitUntil("the client's own queue", func(s bus.Session) bool { return s.QueuedMessagesCount == 1 })
	p.send("test-it")
	wait := p.startBarrier()

	first.Open()
	p.model.WaitRequest("typed-follow-up")
	p.wantBarrierHolds()
	followUp.Open()
	if r := p.waitReceipt("test-it", bus.Acked); !r.BackgroundPending {
		t.Errorf("the ack does not tell of the shell: %+v", r)
	}
	p.wantBarrierHolds()
	background.Open()
	// The fourth message is the shell's wake-up.
	if result, atMerge := wait(); !result.QueueIsExact || result.Generation != 4 || !atMerge.IsDrained || len(p.model.Requests("test-it")) != 3 {
		t.Errorf("result: %+v\nat the merge: %+v", result, atMerge)
	}
}

func TestLiveCopilotWithoutTheExtensionIsWatchedButTakesNoMessage(t *testing.T) {
	p, s := startCopilot(t, false)
	p.send("anyone-there")
	s.Type("a typed prompt")
	p.waitUntil("a completed turn", func(s bus.Session) bool { return s.LastTurnOutcome == bus.Completed })
	all := p.receipts(p.id)
	if len(all) != 2 || all[0].State != bus.Stored || !strings.Contains(string(all[0].Detail), "ccbus setup copilot") || all[1].State != bus.Acked {
		t.Errorf("receipts: %+v", all)
	}

	// A resumed session has no lock until its first prompt.
	s.Kill()
	p.waitState(bus.Gone)
	s.Resume()
	if view := p.waitState(bus.Idle); view.QueueIsExact || view.PID == nil {
		t.Errorf("after the resume: %+v", view)
	}
}

// startBusyCopilotRun starts a headless run whose first turn lasts until the gate opens. Its next turn answers "second".
func startBusyCopilotRun(t *testing.T) (_ liveSession, first *livetest.Gate, wait func() outcome) {
	t.Helper()
	c, rig := newCopilotRig(t)
	c.setUp("copilot")
	cmd, id := rig.Headless(c.env, "from-a-script")
	p := liveSession{c, rig.Model, id}
	first = p.gate()
	p.model.On("from-a-script", openaimock.Text("first").After(first), openaimock.Text("second"))
	wait = c.launch(cmd)
	p.model.WaitRequest("from-a-script")
	return p, first, wait
}

func TestLiveCopilotHeadlessRunTakesAMessageAtOnceAndGivesItBack(t *testing.T) {
	onlyInLongRuns(t)
	p, first, run := startBusyCopilotRun(t)

	p.send("take-me-back")
	p.waitReceipt("take-me-back", bus.Queued)
	p.run(0, "cancel", "take-me-back")
	p.send("one-more")
	p.waitReceipt("one-more", bus.Queued)
	first.Open()
	run().want(t, 0)
	p.wantAck("one-more", "second", 1)
	p.wantNack("take-me-back", bus.ReasonCancelled)
	if p.waitState(bus.Gone); len(p.model.Requests("take-me-back")) > 0 {
		t.Error("the model saw the cancelled message")
	}
}
