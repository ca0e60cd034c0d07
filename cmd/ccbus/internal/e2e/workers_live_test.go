//go:build live && unix

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/copilottest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

const commitAFile = "echo 1 >file && git add -A && git commit -qm Add"

// handOver makes the trusted folder a repository, and adds the task "api" for one profile. `task add` must warn of nothing.
func (c *cli) handOver(profile string) {
	c.t.Helper()
	livetest.Append(c.t, filepath.Join(c.box.BusHome, "config.yaml"), "agents: ["+profile+"]\n")
	livetest.Put(c.t, c.box.Path(".gitconfig"), "[user]\nname = Tester\nemail = tester@localhost\n")
	c.launch(c.command("/bin/sh", "-ec", "git init -qb main proj; git -C proj commit -q --allow-empty -m First"))().want(c.t, 0)
	cancel := exec.CommandContext(context.Background(), c.path, "task", "cancel", "api")
	cancel.Env = c.env
	c.t.Cleanup(func() { _ = cancel.Run() }) // A task that is done cannot be cancelled.
	added := c.start("task", "add", "api", "add-the-file", "--repo", c.box.Path("proj"), "--merge")()
	if added.code != 0 || strings.Contains(added.stdout+added.stderr, "Warning") {
		c.t.Fatalf("task add gave %+v", added)
	}
}

// withoutTmux leaves ccbus and its workers a PATH with only what a client's shell needs.
func (c *cli) withoutTmux() {
	livetest.Must(c.t, os.Mkdir(c.box.Path("bin"), 0o700))
	for _, name := range []string{"git", "sh", "bash", "cat", "sleep"} {
		path, err := exec.LookPath(name)
		livetest.Must(c.t, err)
		livetest.Must(c.t, os.Symlink(path, c.box.Path("bin", name)))
	}
	c.env = append(c.env, "PATH="+c.box.Path("bin"))
	livetest.Put(c.t, filepath.Join(c.box.BusHome, "config.yaml"), "")
}

func (c *cli) wantLandedAfter(workers int) {
	c.t.Helper()
	if task := query[[]bus.Task](c, "task", "wait", "api")[0]; task.Attempts != workers || !livetest.Exists(c.box.Path("proj", "file")) {
		c.t.Errorf("the task is %+v", task)
	}
}

// wantDenialThenAResume requires a headless worker to ask about a denied tool. Its process is then ended during the turn
// of the answer, and the same session must get that answer again.
func (c *cli) wantDenialThenAResume(inTurn func()) {
	c.t.Helper()
	c.run(4, "task", "wait", "api", "--return-on-waiting")
	asking := query[bus.Task](c, "task", "show", "api")
	if r := c.receipts(string(asking.SessionID)); len(r) != 1 || r[0].Reason != bus.ReasonNeedsInput {
		c.t.Fatalf("the receipts are %+v", r)
	}
	c.run(0, "send", "task:api", "do-without", "--id", "answer")
	inTurn()
	c.waitReceipt("answer", bus.Processing)
	livetest.Must(c.t, syscall.Kill(*c.show("task:api").PID, syscall.SIGTERM))
	c.wantLandedAfter(2)
	if r := c.waitReceipt("answer", bus.Acked); r.Attempts != 2 || query[bus.Task](c, "task", "show", "api").SessionID != asking.SessionID {
		c.t.Errorf("the answer is %+v", r)
	}
}

func TestLiveAWorkersPromptAndQuestionEachGiveOneAlert(t *testing.T) {
	r := newClaudeRig(t)
	hook := newWebhook(t, r.cli)
	var calls int
	r.Model.Route(func(request claudetest.Request) (claudetest.Reply, bool) {
		id := regexp.MustCompile(`\[ccbus (\S+) `).FindStringSubmatch(request.Text)[1]
		replies := []claudetest.Reply{
			claudetest.NeedsApproval(), claudetest.Bash("ccbus nack " + id + " --question Which"), claudetest.Text("asked"),
			claudetest.Bash(commitAFile), claudetest.Text("done"),
		}
		calls++
		return replies[min(calls, len(replies))-1], true
	})
	r.handOver("{name: main, client: claude, args: [--permission-mode, acceptEdits]}")

	hook.next(bus.AttentionWaiting, "permission to use Bash")
	pane := query[bus.TaskTerminal](r.cli, "attach", "api")
	livetest.Poll(t, pollInterval, "the prompt to take an answer", func() bool {
		r.launch(r.command(pane.Tmux, "-S", pane.Socket, "send-keys", "-t", "="+pane.Session+":", "Enter"))().want(t, 0)
		return len(r.Model.Requests("")) > 1
	})
	hook.next(bus.AttentionQuestion, "api")
	r.run(0, "send", "task:api", "the-first")
	r.wantLandedAfter(1)
	var asked int
	for _, alert := range query[[]bus.SentAlert](r.cli, "alerts") {
		if alert.Attention != "" && alert.Deliveries[0].State != bus.AlertPassed {
			asked++
		}
	}
	if asked != 2 || !livetest.Exists(r.Box.Path("proj", "approved")) || len(r.Model.Requests("the-first")) == 0 {
		t.Errorf("%d alerts asked for a person, or an answer was not heard", asked)
	}
}

func TestLiveAHeadlessClaudeWorker(t *testing.T) {
	r := newClaudeRig(t)
	r.withoutTmux()
	r.Model.Script(claudetest.NeedsApproval(), claudetest.Text("denied"), claudetest.Text("cut").After(r.Gate()), claudetest.Bash(commitAFile))
	r.handOver(fmt.Sprintf("{name: main, client: claude, command: %q, args: [--permission-mode, acceptEdits, --allowedTools, Edit, Write]}", r.Program))
	r.wantDenialThenAResume(func() { r.Model.WaitRequest("do-without") })
}

func TestLiveAHeadlessCopilotWorker(t *testing.T) {
	c, rig := newCopilotRig(t)
	c.withoutTmux()
	rig.Model.On("add-the-file", copilottest.Shell("touch approved"), openaimock.Text("denied"))
	rig.Model.On("do-without", openaimock.Text("cut").After(livetest.NewGate(t, c.box)), copilottest.Shell(commitAFile))
	c.handOver(`{name: main, client: copilot, args: [--allow-tool, "shell(git:*)", "shell(echo:*)", write]}`)
	c.wantDenialThenAResume(func() { rig.Model.WaitRequest("do-without") })
	if settings := livetest.Read(t, c.box.Path(".copilot", "settings.json")); strings.Contains(settings, "experimental") || len(rig.Model.Requests("Reply with OK")) > 0 {
		t.Errorf("the placeholder has reached the model, or the settings have changed: %s", settings)
	}
}
