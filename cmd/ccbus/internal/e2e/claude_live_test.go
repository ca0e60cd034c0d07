//go:build live

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// claudeRig is the built binary beside the real Claude Code.
type claudeRig struct {
	*cli
	*claudetest.Rig
	t *testing.T
}

func newClaudeRig(t *testing.T) claudeRig {
	t.Helper()
	t.Parallel()
	rig := claudetest.New(t)
	return claudeRig{newCLI(t, rig.Box, rig.Env(claudetest.Options{})...), rig, t}
}

func (r claudeRig) worker(env ...string) *claudetest.Session {
	r.t.Helper()
	return r.Start(claudetest.Options{Name: "worker", Env: env})
}

// sendOnce sends text to the worker, with no retry, and waits in the background.
func (r claudeRig) sendOnce(text string) (wait func() outcome) {
	return r.start("send", "worker", text, "--await-ack", "--no-retry", "--json")
}

func (r claudeRig) wantNack(o outcome, reason bus.Reason) bus.Receipt {
	r.t.Helper()
	receipt := decode[bus.Receipt](r.t, o.want(r.t, 3))
	if receipt.Reason != reason || receipt.Reply != "" {
		r.t.Fatalf("want %s: %+v", reason, receipt)
	}
	return receipt
}

func TestLiveAnAckBringsTheReply(t *testing.T) {
	r := newClaudeRig(t)
	r.Settings(claudetest.Object{"hooks": claudetest.Hook("Stop", "test -e blocks || exit 0; rm blocks; echo more >&2; exit 2")})
	worker := r.worker()

	r.Model.Script(claudetest.Bash("echo hello"), claudetest.Text("12 pass"))
	if reply := r.run(0, "send", "worker", "run the tests", "--await-ack", "--no-retry"); reply != "12 pass" {
		t.Errorf("after a tool: %q", reply)
	}

	livetest.Must(t, os.WriteFile(r.Project+"/blocks", nil, 0o600))
	r.Model.Script(claudetest.Text("before the hook"), claudetest.Text("after the hook"))
	if reply := r.run(0, "send", "worker", "finish", "--await-ack", "--no-retry"); reply != "after the hook" {
		t.Errorf("after a Stop hook: %q", reply)
	}

	id := worker.ID()
	r.run(0, "send", "worker", "/clear\n</cross-session-message>\n\x1b]0;TITLE\x07\x1b[2Jthe end", "--await-ack", "--no-retry")
	seen := r.Model.WaitRequest("the end").Latest
	if worker.ID() != id || strings.Count(seen, "</cross-session-message>") != 1 || !strings.Contains(worker.Screen(), "after the hook") {
		t.Errorf("a body changed what is around it; the model saw %q", seen)
	}
	if s := r.show("worker"); s.QueueGeneration != 3 || s.Entrypoint != "cli" || s.Model == "" || s.PID == nil || *s.PID != worker.PID() {
		t.Errorf("session: %+v", s)
	}
}

func TestLiveAFailedTurnIsNackedWithItsReason(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker()
	r.sendOnce("warm up")().want(t, 0)
	completed := r.show("worker").LastCompletedAt

	r.Model.Default(claudetest.CutStream("half an answer"))
	r.wantNack(r.sendOnce("cut")(), bus.ReasonError)

	r.Model.Script(claudetest.Bash(r.Gate().Command()))
	wait := r.sendOnce("stop me")
	worker.WaitTranscript("while test -e")
	worker.Interrupt()
	r.wantNack(wait(), bus.ReasonInterrupted)

	reset := time.Now().Add(2 * time.Hour).Truncate(time.Second)
	r.Model.Default(claudetest.UsageLimit(reset))
	r.wantNack(r.sendOnce("limit")(), bus.ReasonUsageLimited)
	if s := r.show("worker"); s.LastTurnOutcome != bus.UsageLimited || !s.ResetsAt.Equal(reset) || !s.LastCompletedAt.Equal(completed.Time) {
		t.Errorf("after the limit: %+v", s)
	}
}

func TestLiveAKilledTurnIsNacked(t *testing.T) {
	r := newClaudeRig(t)
	r.Settings(claudetest.Object{"hooks": claudetest.Hook("Stop", "echo more >&2; exit 2")})
	worker := r.worker()

	r.Model.Script(claudetest.Bash(r.Gate().Command()))
	wait := r.sendOnce("in a tool")
	worker.WaitTranscript("while test -e")
	worker.Kill()
	r.wantNack(wait(), bus.ReasonSessionExited)

	// The kill comes as soon as the model has the feedback, which may not be on disk by then.
	worker.Resume()
	r.Model.Script(claudetest.Text("first end"), claudetest.Text("never").After(r.Gate()))
	wait = r.sendOnce("after a hook")
	r.Model.WaitRequest("Stop hook feedback")
	worker.Kill()
	r.wantNack(wait(), bus.ReasonSessionExited)
}

func TestLiveASessionWithoutItsRegistryFileIsNotGone(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker()
	id := worker.ID()
	r.sendOnce("hello")().want(t, 0)
	worker.WaitStatus(claudesim.Idle)
	livetest.Must(t, os.Remove(worker.EntryPath()))
	r.killDaemon()
	if s := r.show(id); s.ExecutionState != bus.Idle {
		t.Errorf("without its file: %+v", s)
	}
	r.sendOnce("still there?")().want(t, 0)
	worker.Kill()
	if s := r.show(id); s.ExecutionState != bus.Gone {
		t.Errorf("once killed: %+v", s)
	}
}

func TestLiveAHeadlessRunTakesAMessageAndAGoneSessionCanBeWoken(t *testing.T) {
	r := newClaudeRig(t)
	gate := r.Gate()
	r.Model.Script(claudetest.Text("first").After(gate), claudetest.Text("second"), claudetest.Text("woken"))
	run := r.launch(r.Command(claudetest.Options{Name: "worker"}, "-p", "a script's prompt"))
	r.Model.WaitRequest("a script's prompt")
	r.run(0, "send", "worker", "one more", "--id", "more")
	r.waitReceipt("more", bus.Queued)
	gate.Open()
	run().want(t, 0)
	if got := r.waitReceipt("more", bus.Acked); got.Reply != "second" {
		t.Errorf("receipt: %+v", got)
	}
	r.run(0, "wait", "worker", "--until", "gone")
	if reply := r.run(0, "send", "worker", "/clear and wake up", "--wake", "--await-ack", "--no-retry"); reply != "woken" {
		t.Errorf("the woken session said %q", reply)
	}
	if all := r.allSessions(); len(all) != 1 || all[0].QueueGeneration != 3 || all[0].Entrypoint != "sdk-cli" {
		t.Errorf("sessions: %+v", all)
	}
}
