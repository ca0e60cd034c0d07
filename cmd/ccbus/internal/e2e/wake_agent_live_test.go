//go:build live

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/copilottest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
)

// wantProfileWins wakes a session with the profile free, and then with none. shell has the model run a
// command, which the session's own mode does not allow.
func (c *cli) wantProfileWins(id, profile, model, tool string, shell func(key, command string)) {
	c.t.Helper()
	livetest.Put(c.t, filepath.Join(c.box.BusHome, "config.yaml"), "agents: [{name: free, env: [OWN=value, IS_SANDBOX=1], "+profile+"}]")
	c.run(0, "wait", id, "--until", "gone")
	shell("with-profile", "printenv OWN >"+c.box.Path("outside"))
	c.run(2, "send", id, "with-profile", "--agent", "free")
	c.run(0, "send", id, "with-profile", "--wake", "--agent", "free", "--no-retry", "--await-ack")
	c.run(0, "wait", id, "--until", "gone")
	if got, s := livetest.Read(c.t, c.box.Path("outside")), c.show(id); strings.TrimSpace(got) != "value" || string(s.Model) != model {
		c.t.Errorf("the command wrote %q in the session %+v", got, s)
	}
	shell("as-it-was", "touch "+c.box.Path("denied"))
	c.wakeFor(id, "as-it-was", tool)
	wantFile(c.t, c.box.Path("denied"), false)
}

func TestLiveWakeClaudeWithAProfile(t *testing.T) {
	for _, mode := range []string{"--dangerously-skip-permissions", "--permission-mode, bypassPermissions"} {
		t.Run(mode, func(t *testing.T) {
			r, id := goneClaude(t)
			r.Settings(claudetest.Object{"permissions": claudetest.Object{}})
			// A session that skips permissions would hold the message.
			const accepts = `--settings, '{"crossSessionInbound": "accept"}', `
			r.wantProfileWins(id, "client: claude, args: [--model, claude-sonnet-4-6, "+accepts+mode+"]", "claude-sonnet-4-6", "Bash",
				func(key, command string) { r.Model.On(key, claudetest.Bash(command)) })
		})
	}
}

func TestLiveWakeCopilotWithAProfile(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCopilotRig(t)
	first, id := rig.Headless(c.env, "hello")
	c.launch(first)().want(t, 0)
	c.wantProfileWins(id, "client: copilot, args: [--allow-all, --model, gpt-5-mini]", "gpt-5-mini", "bash",
		func(key, command string) { rig.Model.On(key, copilottest.Shell(command)) })
}

func TestLiveWakeCodexWithAProfile(t *testing.T) {
	c, rig := newCodexRig(t)
	server := rig.Serve(c.env)
	id := server.Thread("thread/start", openaimock.Object{"cwd": c.box.Path("proj"), "sandbox": "read-only", "approvalPolicy": "on-request"})
	server.Run(id, "hello")
	server.Kill()
	c.wantProfileWins(id, "client: codex, args: [-s, danger-full-access, -a, never, -m, other-model, --search, --no-alt-screen]", "other-model", "exec_command",
		func(key, command string) {
			if key == "as-it-was" {
				rig.Model.On(key, codextest.NeedsApproval(command))
			} else {
				rig.Model.On(key, codextest.Shell(command))
			}
		})
}
