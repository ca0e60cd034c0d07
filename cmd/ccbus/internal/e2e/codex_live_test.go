//go:build live

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

func newCodexRig(t *testing.T, env ...string) (*cli, *codextest.Rig) {
	t.Helper()
	t.Parallel()
	box := livetest.Sandbox(t)
	rig := codextest.New(t, box)
	return newCLI(t, box, append(rig.Env(), env...)...), rig
}

func startCodex(c *cli, rig *codextest.Rig, args ...string) (liveSession, *codextest.Session) {
	c.t.Helper()
	s := rig.Start(c.env, args...)
	p := liveSession{c, rig.Model, s.ID}
	p.waitState(bus.Idle)
	return p, s
}

// startPausedCodex starts a thread outside Codex's daemon, and pauses its queue with Esc.
func startPausedCodex(c *cli, rig *codextest.Rig) (liveSession, *codextest.Session) {
	c.t.Helper()
	p, s := startCodex(c, rig, "--no-daemon")
	p.model.On("stop-me", openaimock.Text("never").After(p.gate()))
	s.Type("stop-me")
	p.model.WaitRequest("stop-me")
	s.Keys("Escape")
	p.waitUntil("the interrupt", func(s bus.Session) bool { return s.LastTurnOutcome == bus.Interrupted })
	return p, s
}

// setUpCodex gives Codex the bus's tools, for a test whose first turn calls one.
func (c *cli) setUpCodex(rig *codextest.Rig) {
	c.t.Helper()
	// Codex would wait only a second for the server, and the mock calls a tool whether or not it was offered.
	rig.Set("mcp_optional_startup_grace_ms = 0")
	// Codex gives an MCP server only the variables that its entry names.
	livetest.Append(c.t, filepath.Join(rig.Dir, "config.toml"), "\n[mcp_servers.ccbus]\nenv_vars = [\"GORACE\"]\n")
	c.setUp("codex")
}

func TestLiveCodexAcksSteersAndNacks(t *testing.T) {
	p, _ := startCodex(newCodexRig(t))
	p.wantAckAfterOwnShell(codextest.Shell)
	// A steer shows nowhere until the tool ends. The dispatcher takes up the next thing
	// that is due for the session, this expiry, only once it has delivered the steer.
	p.wantSteer(codextest.Shell, func() {
		p.waitReceiptUntil("change-course", "be delivered", func(r bus.Receipt) bool { return r.Attempts == 1 })
		p.send("expires", "--ttl", "1ms")
		p.wantNack("expires", bus.ReasonExpired)
	})

	// The subagent's conversation does not hold its owner's prompt.
	subagent := p.gate()
	p.model.On("delegate-it", codextest.Subagent("a-part"), openaimock.Text("delegated"))
	p.model.On("a-part", openaimock.Text("my part is done").After(subagent))
	p.send("delegate-it")
	p.wantAck("delegate-it", "delegated", 1)
	p.waitUntil("the subagent", func(s bus.Session) bool { return strings.Contains(s.StateReason, "subagent") })
	subagent.Open()
	p.run(0, "wait", p.id, "--until", "drained")

	reset := time.Now().Add(2 * time.Hour).Truncate(time.Second)
	p.model.On("over-the-limit", codextest.UsageLimit(reset))
	p.send("over-the-limit", "--no-retry")
	p.wantNack("over-the-limit", bus.ReasonUsageLimited)
	all := p.allSessions()
	if len(all) != 1 || all[0].LastTurnOutcome != bus.UsageLimited || !all[0].ResetsAt.Equal(reset) || all[0].Client != bus.Codex {
		t.Errorf("after the limit: %+v", all)
	}
}

func TestLiveCodexRedeliversAfterAKillAndCanBeWoken(t *testing.T) {
	c, rig := newCodexRig(t)
	p, s := startCodex(c, rig)
	kill := func() {
		s.Kill()
		rig.KillDaemon()
	}
	p.wantRedelivery(kill, s.Resume)
	kill()
	p.wantWake()
}

func TestLiveCodexBarrierWaitsForAnApprovalAndAFollowUp(t *testing.T) {
	c, rig := newCodexRig(t)
	rig.Sandbox("read-only")
	p, s := startCodex(c, rig)
	followUp := p.gate()
	p.model.On("build-it", codextest.NeedsApproval("touch approved"), openaimock.Text("built"))
	p.model.On("rename-it", openaimock.Text("renamed").After(followUp))
	p.send("build-it")
	if wait := p.waitState(bus.Waiting).WaitingFor; wait.Kind != "permission" || !strings.Contains(string(wait.Preview), "touch approved") {
		t.Errorf("it waits for %+v", wait)
	}
	p.send("rename-it")
	wait := p.startBarrier()

	s.WaitScreen("(y)")
	s.Keys("y")
	p.wantAck("build-it", "built", 1)
	p.wantBarrierHolds()
	followUp.Open()
	if result, atMerge := wait(); result.QueueIsExact || result.Generation != 2 || atMerge.LastProcessedMessageID != p.waitReceipt("rename-it", bus.Acked).MessageID {
		t.Errorf("result: %+v\nat the merge: %+v", result, atMerge)
	}
}

func TestLiveCodexWaitsAtASubagentsApprovalPrompt(t *testing.T) {
	c, rig := newCodexRig(t)
	rig.Sandbox("read-only")
	p, s := startCodex(c, rig)
	p.model.On("delegate-it", codextest.Subagent("a-part"), openaimock.Text("delegated"))
	p.model.On("a-part", codextest.NeedsApproval("touch approved"), openaimock.Text("my part is done"))
	p.send("delegate-it")
	p.wantAck("delegate-it", "delegated", 1)
	if wait := p.waitState(bus.Waiting).WaitingFor; wait.Tool != "exec_command" || !strings.Contains(string(wait.Preview), "touch approved") {
		t.Errorf("it waits for %+v", wait)
	}
	s.WaitScreen("(y)")
	s.Keys("y")
	p.run(0, "wait", p.id, "--until", "drained")
}

func TestLiveCodexOutsideTheDaemonHoldsAMessageAfterEscAndKeepsItOverAKill(t *testing.T) {
	c, rig := newCodexRig(t)
	p, s := startPausedCodex(c, rig)
	p.send("take-me-back")
	p.waitReceipt("take-me-back", bus.Held)
	p.run(0, "cancel", "take-me-back")
	p.wantNack("take-me-back", bus.ReasonCancelled)

	p.model.On("only-once", openaimock.Text("once"))
	p.send("only-once")
	p.waitReceipt("only-once", bus.Held)
	s.Kill()
	if view := p.waitState(bus.Gone); view.QueuedMessagesCount != 1 || view.IsDrained {
		t.Errorf("after the kill: %+v", view)
	}
	s.Resume()
	p.waitState(bus.Idle)
	s.Type("go on")
	p.wantAck("only-once", "once", 1)
	if taken, kept := p.model.Requests("take-me-back"), p.model.Requests("only-once"); len(taken) != 0 || len(kept) != 1 {
		t.Errorf("the model saw the cancelled message %d times, and the kept one %d", len(taken), len(kept))
	}

	p.send("once-idle")
	p.wantAck("once-idle", "ok", 1)
}
