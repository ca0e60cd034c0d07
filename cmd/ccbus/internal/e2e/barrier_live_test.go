//go:build live

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// barrierRig is the real Claude Code, as the session "worker", and a stand-in for a merge.
type barrierRig struct {
	*cli
	claude *claudetest.Rig
	worker *claudetest.Session
	// merging keeps the command of startBarrier running.
	merging *livetest.Gate
}

func newBarrierRig(t *testing.T, withHook bool) *barrierRig {
	t.Helper()
	t.Parallel()
	claude := claudetest.New(t)
	r := &barrierRig{cli: newCLI(t, claude.Box), claude: claude, merging: claude.Gate()}
	if withHook {
		r.setUp("claude")
	}
	r.worker = claude.Start(claudetest.Options{Name: "worker"})
	return r
}

// startBarrier starts a barrier whose command saves the session's view to the file at-merge, and then waits for r.merging.
func (r *barrierRig) startBarrier(flags ...string) (wait func() outcome) {
	command := "ccbus show worker --json >seen && mv seen at-merge; " + r.merging.Command()
	return r.start(append(append([]string{"barrier", "worker", "--json"}, flags...), "--", "sh", "-c", command)...)
}

func (r *barrierRig) mergeBegan() bool { return livetest.Exists(r.box.Path("at-merge")) }

func TestLiveBarrierWaitsForFollowUpsAndTheirBackgroundWork(t *testing.T) {
	// The hook must let the earlier messages and the wake-up through.
	r := newBarrierRig(t, true)
	model, firstTurn, background, finalReply := r.claude.Model, r.claude.Gate(), r.claude.Gate(), r.claude.Gate()
	model.Script(
		claudetest.Text("built").After(firstTurn),
		claudetest.Text("renamed"),
		claudetest.BackgroundBash(background.Command()), claudetest.Text("tests are running"),
		claudetest.Text("tests have passed"),
		claudetest.Text("All is pushed.\nREADY_FOR_MERGE").After(finalReply),
	)
	r.worker.Type("build it")
	model.WaitRequest("build it")
	r.run(0, "send", "worker", "rename the flag")
	second := decode[bus.Receipt](t, r.run(0, "send", "worker", "run the tests in the background", "--json"))

	wait := r.startBarrier("--final", "Make no further changes", "--expect", "READY_FOR_MERGE")
	r.waitSession("worker", "the seal", func(s bus.Session) bool { return s.IsSealed })
	r.run(5, "send", "worker", "one more thing")

	firstTurn.Open()
	r.run(0, "receipt", string(second.MessageID), "--await-ack")
	r.run(4, "wait", "worker", "--until", "drained", "--timeout", "2s")
	if s := r.show("worker"); !s.BackgroundPending || r.mergeBegan() || len(model.Requests("Make no further changes")) > 0 {
		t.Fatalf("the barrier went on while the shell ran: %+v", s)
	}
	background.Open()
	if final := model.WaitRequest("Make no further changes"); !strings.Contains(final.Text, "tests have passed") || r.mergeBegan() {
		t.Fatal("the final message came before the wake-up, or the command before its reply")
	}
	finalReply.Open()
	r.merging.Open()

	result := decode[bus.BarrierResult](t, wait().want(t, 0))
	seen := decode[bus.Session](t, livetest.Read(t, r.box.Path("at-merge")))
	// A prompt, two follow-ups, a wake-up and the final message.
	if !result.OK || result.Generation != 5 || seen.QueueGeneration != 5 || seen.DrainedGeneration != 5 {
		t.Errorf("result %+v; the command saw %+v", result, seen)
	}
	if !r.show("worker").IsSealed || len(model.Requests("one more thing")) > 0 {
		t.Error("the seal did not hold")
	}
}

func TestLiveBarrierWithoutTheHookSeesABreachAndAFailedTurn(t *testing.T) {
	r := newBarrierRig(t, false)
	r.run(0, "send", "worker", "build it", "--await-ack")

	wait := r.startBarrier()
	livetest.WaitFor(t, "the command", r.mergeBegan)
	r.worker.Send("a native follow-up")
	r.worker.WaitTurns(2)
	r.merging.Open()
	if result := decode[bus.BarrierResult](t, wait().want(t, 6)); result.Reason != bus.BarrierBreached || result.Enforced || r.show("worker").IsSealed {
		t.Errorf("after a native message: %+v", result)
	}

	livetest.Must(t, os.Remove(r.box.Path("at-merge")))
	r.claude.Model.Default(claudetest.ServerError())
	r.worker.Type("fix the test")
	r.claude.Model.WaitRequest("fix the test")
	if result := decode[bus.BarrierResult](t, r.startBarrier()().want(t, 6)); result.Reason != bus.BarrierLastTurnFailed || r.mergeBegan() {
		t.Errorf("after a failed turn: %+v", result)
	}
}

func TestLiveBarrierWithTheHookRefusesPeerMessagesAndPrompts(t *testing.T) {
	r := newBarrierRig(t, true)
	r.run(0, "stop")
	r.worker.Type("the daemon is down")
	r.worker.WaitTurns(1)

	wait := r.startBarrier("--final", "Make no further changes")
	livetest.WaitFor(t, "the command", r.mergeBegan)
	r.worker.Send("LATE native")
	r.worker.WaitTranscript("ccbus unseal")
	r.worker.Type("LATE typed")
	livetest.WaitFor(t, "both refusals", func() bool {
		return strings.Count(r.run(0, "receipts", "worker", "--json"), `"state":"nacked","reason":"refused","detail"`) == 2
	})
	r.worker.WaitScreen("ccbus unseal")
	r.merging.Open()
	if result := decode[bus.BarrierResult](t, wait().want(t, 0)); !result.OK || !result.Enforced || len(r.claude.Model.Requests("LATE")) > 0 {
		t.Errorf("result %+v, or a refused prompt reached the model", result)
	}

	r.run(0, "unseal", "worker")
	r.worker.Keys("Enter") // A refused prompt goes back to the editor.
	r.claude.Model.WaitRequest("LATE typed")
}
