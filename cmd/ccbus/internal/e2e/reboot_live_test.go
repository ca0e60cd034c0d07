//go:build live

package e2e

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/bus"
)

// wantBackAfterReboot takes a client that has just been started, and has had no prompt. It kills that
// and the daemon while a message waits, and then starts only the client.
// No command that could start a daemon runs until the model has the message.
func (c *cli) wantBackAfterReboot(session, key string, kill, resume, awaitModel func()) {
	c.t.Helper()
	c.awaitDaemon()
	c.waitSession(session, "an idle session", func(s bus.Session) bool { return s.ExecutionState == bus.Idle })
	c.run(0, "send", session, "hello", "--await-ack")
	kill()
	c.run(0, "wait", session, "--until", "gone")
	c.run(0, "send", session, key, "--id", key)
	c.killDaemon()

	resume()
	awaitModel()
	pid := c.status().PID
	c.waitReceipt(key, bus.Acked)

	kill()
	c.run(0, "wait", session, "--until", "gone")
	if now := c.status().PID; now != pid {
		c.t.Errorf("the daemon %d did not outlive the client: now it is %d", pid, now)
	}
}

func TestLiveStartingClaudeBringsTheDaemonBack(t *testing.T) {
	for _, by := range []string{"hook", "mcp"} {
		t.Run(by, func(t *testing.T) {
			r := newClaudeRig(t)
			r.run(0, "setup", "claude", "--yes")
			var args []string
			if by == "hook" {
				args = []string{"--strict-mcp-config"}
			} else {
				r.Settings(claudetest.Object{"hooks": claudetest.Object{}})
			}
			worker := r.Start(claudetest.Options{Name: "worker", Args: args})
			r.wantBackAfterReboot(worker.ID(), "after-the-reboot", func() { worker.Kill() }, worker.Resume, func() { r.Model.WaitRequest("after-the-reboot") })
		})
	}
}

func TestLiveStartingCopilotBringsTheDaemonBack(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCopilotRig(t)
	c.run(0, "setup", "copilot", "--yes")
	s := rig.Start(c.env)
	c.wantBackAfterReboot(s.ID, "after-the-reboot", func() { s.Kill() }, s.Resume, func() { rig.Model.WaitRequest("after-the-reboot") })
}

func TestLiveStartingCodexBringsTheDaemonBack(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCodexRig(t)
	c.run(0, "config", "set", "codex.command", strings.TrimSpace(c.run(0, "config", "get", "codex.command")))
	c.run(0, "setup", "codex", "--yes")
	s := rig.Start(c.env)
	c.wantBackAfterReboot(s.ID, "after-the-reboot", func() { s.Kill(); rig.KillDaemon() }, s.Resume, func() { rig.Model.WaitRequest("after-the-reboot") })
	// Codex gives an MCP server only the variables that its entry names.
	c.run(0, "config", "set", "passEnv", "HTTPS_PROXY")
	if passed := c.status().PassEnv; len(passed) != 1 || !passed[0].IsSet {
		t.Errorf("the daemon lacks the proxy: %+v", passed)
	}
}
