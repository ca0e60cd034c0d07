//go:build live

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/copilottest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

func TestLiveCopilotBarrierWaitsForADetachedShell(t *testing.T) {
	onlyInLongRuns(t)
	p, _ := startCopilot(t, true)
	shell := p.gate()
	p.model.On("deploy-it", copilottest.DetachedShell(shell.Command()), openaimock.Text("it runs"))
	p.send("deploy-it")
	if r := p.waitReceipt("deploy-it", bus.Acked); !r.BackgroundPending {
		t.Errorf("the ack does not tell of the shell: %+v", r)
	}
	wait := p.startBarrier()
	p.wantBarrierHolds()
	shell.Open()
	if result, atMerge := wait(); result.Generation != 2 || !atMerge.IsDrained || len(p.model.Requests("deploy-it")) != 3 {
		t.Errorf("result: %+v\nat the merge: %+v", result, atMerge)
	}
}

func TestLiveCopilotTurnOutlivesAnotherProcessAndItsTranscript(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCopilotRig(t)
	c.setUp("copilot")
	p := liveSession{c, rig.Model, rig.Start(c.env).ID}
	p.waitUntil("the extension", func(s bus.Session) bool { return s.QueueIsExact })
	begin := func(key string) *livetest.Gate {
		gate := p.gate()
		p.model.On(key, openaimock.Text("its own reply").After(gate))
		p.send(key, "--no-retry")
		p.model.WaitRequest(key)
		p.waitReceipt(key, bus.Processing)
		return gate
	}

	gate := begin("beside-another")
	p.model.On("from-a-script", copilottest.OutOfQuota())
	c.launch(rig.HeadlessResume(c.env, p.id, "from-a-script"))().want(t, 1)
	gate.Open()
	p.wantAck("beside-another", "its own reply", 1)

	gate = begin("without-a-file")
	transcript := c.box.Path(".copilot", "session-state", p.id, "events.jsonl")
	livetest.WaitFor(t, "the model call to be on record", func() bool {
		_, turn, _ := strings.Cut(livetest.Read(t, transcript), "without-a-file")
		return strings.Contains(turn, "assistant.turn_start")
	})
	p.show(p.id)
	livetest.Must(t, os.Remove(transcript))
	gate.Open()
	p.wantAck("without-a-file", "its own reply", 1)
}

func TestLiveCopilotSessionGoesOnInAnotherAccount(t *testing.T) {
	onlyInLongRuns(t)
	t.Parallel()
	box := livetest.Sandbox(t)
	rig := copilottest.New(t, box)
	own, work := box.Path(".copilot"), box.Path(".copilot-work")
	c := newCLI(t, box, append(rig.Env(), "CCBUS_COPILOT_DIRS="+own+string(filepath.ListSeparator)+work)...)
	c.setUp("copilot")
	first, id := rig.Headless(c.env, "hello")
	c.launch(first)().want(t, 0)
	p := liveSession{c, rig.Model, id}
	p.waitState(bus.Gone)

	folder := filepath.Join("session-state", id)
	livetest.Must(t, os.CopyFS(filepath.Join(work, folder), os.DirFS(filepath.Join(own, folder))))
	gate := p.gate()
	p.model.On("go-on", openaimock.Text("resumed").After(gate), openaimock.Text("taken"))
	run := c.launch(rig.HeadlessResume(append([]string{"COPILOT_HOME=" + work}, c.env...), id, "go-on"))
	p.model.WaitRequest("go-on")
	if view := p.show(p.id); view.ExecutionState == bus.Gone {
		t.Fatalf("the stale copy is followed: %+v", view)
	}
	p.send("waits-for-it")
	p.waitReceipt("waits-for-it", bus.Queued)
	gate.Open()
	run().want(t, 0)
	p.wantAck("waits-for-it", "taken", 1)
}
