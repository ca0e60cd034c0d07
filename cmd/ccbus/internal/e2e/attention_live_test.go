//go:build live

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

func TestLiveAPermissionPromptNamesItsTool(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1") // So the call of Agent stays open beside its subagent's.
	r.Model.On("alone", claudetest.NeedsApproval())
	r.Model.On("with-another", claudetest.NeedsApproval().And(claudetest.Tool("Read", claudetest.Object{"file_path": "/x"})))
	r.Model.On("delegate", claudetest.Tool("Agent", claudetest.Object{"description": "a test", "prompt": "a-part", "run_in_background": false}))
	r.Model.On("a-part", claudetest.NeedsApproval())
	for _, c := range []struct{ prompt, tool, preview bus.Text }{
		{"alone", "Bash", "Bash: touch approved"},
		{"with-another", "", "one of: Bash: touch approved | Read: /x"},
		{"delegate", "Bash", "Bash: touch approved"},
	} {
		wait := r.sendOnce(string(c.prompt))
		r.waitSession("worker", "a prompt for "+string(c.preview), func(s bus.Session) bool {
			return s.WaitingFor != nil && s.WaitingFor.Tool == c.tool && s.WaitingFor.Preview == c.preview
		})
		worker.Interrupt()
		wait()
	}
}

func TestLiveMCPEachModelReadsACompactList(t *testing.T) {
	withEachToolUser(t, func(t *testing.T, c *cli, use toolUser) {
		c.replier("worker", "done")
		c.run(0, "send", "worker", "report", "--await-ack")
		shown := use("list_sessions", openaimock.Object{})
		if t.Logf("%d bytes: %s", len(shown), shown); strings.Count(shown, `"name":"worker"`) != 1 || strings.Contains(shown, "null") || len(shown) > 600 {
			t.Error("the list is not compact")
		}
	})
}

func (c *cli) wantQuestion(session, question string) {
	c.t.Helper()
	c.waitSession(session, "the question", func(s bus.Session) bool {
		return s.Attention == bus.AttentionQuestion && string(s.Question.Preview) == question
	})
}

func TestLiveAnAgentAsksWithTheEnvelopesCommand(t *testing.T) {
	r := newClaudeRig(t)
	r.worker()
	r.Model.Route(func(request claudetest.Request) (claudetest.Reply, bool) {
		_, rest, found := strings.Cut(request.Latest, "or run `ccbus ")
		command, _, _ := strings.Cut(rest, "TEXT`")
		return claudetest.Bash(r.path + " " + command + "'Which one?'"), found
	})
	r.wantNack(r.sendOnce("migrate")(), bus.ReasonNeedsInput)
	r.wantQuestion("worker", "Which one?")
}

// A woken thread starts its MCP servers and its turn at once, and here the server takes longer than Codex would wait.
func TestLiveAWokenCodexAsksWithTheEnvelopesTool(t *testing.T) {
	c, rig := newCodexRig(t)
	server := rig.Serve(c.env)
	p := liveSession{c, rig.Model, server.Start()}
	server.Kill()
	p.waitState(bus.Gone)
	livetest.Append(t, filepath.Join(rig.Dir, "config.toml"), fmt.Sprintf(`
[mcp_servers.ccbus]
command = "sh"
args = ["-c", 'sleep 3; exec "$0" mcp', %q]
env_vars = ["GORACE", "CCBUS_HOME"]
`, c.path))
	p.model.On("nack_message with question", codextest.BusTool("nack_message", openaimock.Object{"message_id": "migrate", "question": "Which one?"}))
	p.send("migrate", "--wake")
	p.wantNack("migrate", bus.ReasonNeedsInput)
	p.wantQuestion(p.id, "Which one?")
}
