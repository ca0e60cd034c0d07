//go:build live

package e2e

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

// The sandbox cannot write the worktree's git folder, so the task is done only if ccbus commits.
func TestLiveCodexWorkerShowsAnApprovalInItsTerminal(t *testing.T) {
	c, rig := newCodexRig(t)
	t.Cleanup(c.killAll)
	job := c.codexJob(rig)
	livetest.Put(t, c.box.Path("ccbus", "config.yaml"), "agents: [{name: codex, client: codex, args: [-s, workspace-write, -c, model=own-model]}]\n")
	rig.Model.On("needs-approval",
		codextest.NeedsApproval("touch approved"), codextest.NeedsApproval("touch approved"), codextest.Shell("git add -A && git commit -m mine"), openaimock.Text("made"))
	c.run(0, "task", "add", "api", "needs-approval", "--repo", job.Repo, "--merge")
	awaitPrompt := func() bus.Task {
		t.Helper()
		c.run(4, "task", "wait", "api", "--return-on-waiting")
		task := query[bus.Task](c, "task", "show", "api")
		c.waitSession(string(task.SessionID), "the prompt", func(s bus.Session) bool {
			return s.WaitingFor != nil && strings.Contains(string(s.WaitingFor.Preview), "touch approved")
		})
		return task
	}
	first := awaitPrompt()

	// A stop at the prompt is nobody's Esc, so the thread takes mail when it is resumed.
	c.run(0, "task", "cancel", "api")
	c.run(3, "task", "wait", "api")
	c.run(0, "task", "retry", "api")
	awaitPrompt()
	c.killDaemon()
	if task := awaitPrompt(); task.SessionID != first.SessionID {
		t.Errorf("the thread was not resumed: %+v", task)
	}

	term := livetest.StartTerminal(t, c.box, job.Repo, c.env, c.path, "attach", "api")
	term.WaitScreen("(y)")
	term.Keys("y")
	c.run(0, "task", "wait", "api")
	if files := c.launch(c.command("git", "-C", job.Repo, "ls-files"))().want(t, 0); files != "approved\n" {
		t.Errorf("the base has %q", files)
	}
	if rollout := livetest.Read(t, rig.Rollout(string(first.SessionID))); strings.Contains(rollout, `"type":"turn_aborted"`) || !strings.Contains(rollout, `"model":"own-model"`) {
		t.Errorf("the rollout is %s", rollout)
	}
}
