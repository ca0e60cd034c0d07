//go:build live

package e2e

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

func installCCUsage(t testing.TB) string {
	return livetest.Install(t, livetest.Package{Name: "ccusage", Version: "20.0.24", Program: "@ccusage/ccusage-" + livetest.Platform() + "/bin/ccusage"})
}

// wantTokensOfCCUsage requires that the tokens of all sessions come to what ccusage counts for a client, and returns them.
func (c *cli) wantTokensOfCCUsage(client bus.ClientName) (ours bus.Tokens) {
	c.t.Helper()
	type report struct {
		Totals struct {
			Input      int64 `json:"inputTokens"`
			Output     int64 `json:"outputTokens"`
			CacheRead  int64 `json:"cacheReadTokens"`
			CacheWrite int64 `json:"cacheCreationTokens"`
		} `json:"totals"`
	}
	out := c.launch(c.command(installCCUsage(c.t), string(client), "daily", "--offline", "--json"))().want(c.t, 0)
	for _, s := range c.allSessions() {
		if t := s.Tokens; t != nil {
			ours = bus.Tokens{Input: ours.Input + t.Input, Output: ours.Output + t.Output, CacheRead: ours.CacheRead + t.CacheRead, CacheWrite: ours.CacheWrite + t.CacheWrite}
		}
	}
	if theirs := bus.Tokens(decode[report](c.t, out).Totals); ours != theirs || min(ours.Input, ours.Output, ours.CacheRead) == 0 {
		c.t.Errorf("ccbus counts %+v, and ccusage %+v", ours, theirs)
	}
	return ours
}

func TestLiveTokensOfClaude(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker()
	agent := func(prompt string) claudetest.Reply {
		return claudetest.Tool("Agent", claudetest.Object{"description": "a test", "prompt": prompt, "run_in_background": true})
	}
	r.Model.On("first-job", claudetest.Tool("Glob", claudetest.Object{"pattern": "*"}))
	first := decode[bus.Receipt](t, r.sendOnce("first-job")().want(t, 0))
	if all := r.wantTokensOfCCUsage(bus.Claude); first.Tokens == nil || *first.Tokens != all {
		t.Errorf("the only message has %+v of %+v", first.Tokens, all)
	}

	// This subagent starts another, which outlives the turn, a compaction and the session.
	late := r.Gate()
	r.Model.On("second-job", agent("middle-part"))
	r.Model.On("middle-part", agent("late-part"))
	r.Model.Route(func(q claudetest.Request) (claudetest.Reply, bool) {
		return claudetest.Text("late-result").After(late), strings.Contains(q.Text, "late-part") && !strings.Contains(q.Text, "middle-part")
	})
	r.sendOnce("second-job")().want(t, 0)
	r.Model.WaitRequest("late-part")
	worker.Type("/compact")
	worker.WaitTranscript("compact_boundary")
	worker.Clear()
	late.Open()
	r.Model.WaitRequest("late-result")
	r.run(0, "wait", worker.ID(), "--until", "drained")
	counted := r.wantTokensOfCCUsage(bus.Claude)
	r.run(0, "rebuild", "--rescan")
	if again := r.wantTokensOfCCUsage(bus.Claude); again != counted {
		t.Errorf("a rescan made %+v of %+v", again, counted)
	}
}

func TestLiveTokensOfCodex(t *testing.T) {
	p, _ := startCodex(newCodexRig(t))
	subagent := p.gate()
	p.model.On("delegate-it", codextest.Subagent("a-part"), openaimock.Text("delegated"))
	p.model.On("a-part", openaimock.Text("my part is done").After(subagent))
	p.send("delegate-it")
	receipt := p.waitReceipt("delegate-it", bus.Acked)
	if all := p.wantTokensOfCCUsage(bus.Codex); receipt.Tokens == nil || *receipt.Tokens != all {
		t.Errorf("the only message has %+v of %+v", receipt.Tokens, all)
	}
	p.model.WaitRequest("a-part")
	subagent.Open()
	p.run(0, "wait", p.id, "--until", "drained")
	if all := p.wantTokensOfCCUsage(bus.Codex); all.Output <= receipt.Tokens.Output {
		t.Errorf("the subagent added nothing to %+v", all)
	}
}

// ccusage counts a session of Copilot only once it has shut down.
func TestLiveTokensOfCopilot(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCopilotRig(t)
	rig.Model.On("delegate-it", openaimock.Tool("", "task", openaimock.Object{"agent_type": "general-purpose", "name": "kid", "description": "a test", "prompt": "a-part"}))
	run, id := rig.Headless(c.env, "delegate-it")
	c.launch(run)().want(t, 0)
	all := c.wantTokensOfCCUsage(bus.Copilot)
	if got := c.receipts(id)[0].Tokens; got == nil || *got != all || len(rig.Model.Requests("")) != 3 {
		t.Errorf("the only prompt has %+v of %+v, in %d responses", got, all, len(rig.Model.Requests("")))
	}
}
