//go:build live

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/copilottest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

// wakeFor wakes a session with a key as its message. If denied names a tool, the message must be nacked for it.
func (c *cli) wakeFor(session, key, denied string) {
	c.t.Helper()
	c.run(0, "send", session, key, "--id", key, "--wake", "--no-retry")
	got := c.waitReceiptUntil(key, "settle", func(r bus.Receipt) bool { return r.State.Final() })
	if denied == "" && got.State != bus.Acked || denied != "" && (got.Reason != bus.ReasonNeedsInput || !strings.Contains(string(got.Detail), " "+denied+" ")) {
		c.t.Errorf("%s: %+v", key, got)
	}
	c.run(0, "wait", session, "--until", "gone")
}

func wantFile(t testing.TB, path string, exists bool) {
	t.Helper()
	if _, err := os.Stat(path); (err == nil) != exists {
		t.Errorf("%s should exist: %t; %v", path, exists, err)
	}
}

func TestLiveWakeClaudeAsItWas(t *testing.T) {
	r, asking := goneClaude(t)
	const editing = "1c7f8d63-5f0e-4c0a-9d55-1f6a3c9e2b41"
	livetest.Must(t, os.Mkdir(filepath.Join(r.Project, "sub"), 0o700))
	r.Model.On("go-down", claudetest.Bash("cd sub"))
	r.launch(r.Command(claudetest.Options{}, "-p", "go-down", "--session-id", editing,
		"--permission-mode", "acceptEdits", "--model", "claude-sonnet-4-6[1m]", "--effort", "low"))().want(t, 0)
	write := func(name string) claudetest.Reply {
		return claudetest.Tool("Write", claudetest.Object{"file_path": filepath.Join(r.Project, name), "content": "text"})
	}

	r.Model.On("may-edit", write("edited"))
	r.wakeFor(editing, "may-edit", "")
	wantFile(t, filepath.Join(r.Project, "edited"), true)
	if s := r.show(editing); s.Model != "claude-sonnet-4-6" || s.Effort != "low" || string(s.Cwd) != r.Project {
		t.Errorf("the session: %+v", s)
	}
	r.Model.On("must-ask", claudetest.NeedsApproval())
	r.wakeFor(editing, "must-ask", "Bash")

	// The mode in the settings is for new sessions.
	r.Settings(claudetest.Object{"permissions": claudetest.Object{"defaultMode": "acceptEdits"}})
	r.Model.On("may-not-edit", claudetest.Tool("Agent", claudetest.Object{"description": "a test", "prompt": "delegated", "run_in_background": false}))
	r.Model.On("delegated", write("denied"))
	r.wakeFor(asking, "may-not-edit", "Write")
	wantFile(t, filepath.Join(r.Project, "denied"), false)
}

func TestLiveWakeClaudeForTheMailThatWaits(t *testing.T) {
	r, _ := goneClaude(t)
	const id = "2d7f8d63-5f0e-4c0a-9d55-1f6a3c9e2b42"
	r.launch(r.Command(claudetest.Options{}, "-p", "hello", "--session-id", id, "--permission-mode", "acceptEdits", "--model", "claude-sonnet-4-6"))().want(t, 0)
	r.run(0, "wait", id, "--until", "gone")
	edited := filepath.Join(r.Project, "edited")
	r.Model.On("second-job", claudetest.Tool("Write", claudetest.Object{"file_path": edited, "content": "text"}))
	keys := []string{"first-job", "second-job", "third-job"}
	for _, key := range keys {
		r.run(0, "send", id, key, "--id", key)
	}
	r.run(0, "wake", id)
	r.run(0, "wake", id)
	var last bus.Receipt
	for _, key := range keys {
		got := r.waitReceiptUntil(key, "settle", func(r bus.Receipt) bool { return r.State.Final() })
		// A delivery that meets the run's exit is repeated, so it is the model that must see each message once.
		runs := slices.DeleteFunc(r.Model.Requests(key), func(q claudetest.Request) bool { return !strings.Contains(q.Latest, key) })
		if got.State != bus.Acked || len(runs) != 1 || got.SettledAt.Before(last.SettledAt.Time) {
			t.Errorf("%s ran %d times: %+v, after %+v", key, len(runs), got, last)
		}
		last = got
	}
	r.run(0, "wait", id, "--until", "gone")
	wantFile(t, edited, true)
	if s := r.show(id); s.Model != "claude-sonnet-4-6" || string(s.Cwd) != r.Project {
		t.Errorf("the session: %+v", s)
	}

	r.run(0, "send", id, "fourth-job", "--id", "fourth")
	r.run(0, "send", id, "fourth-job", "--id", "fourth", "--wake", "--await-ack", "--timeout", "2m")
}

func TestLiveWakeClaudeThatCannotSignInLeavesOtherMessagesWaiting(t *testing.T) {
	r, id := goneClaude(t)
	r.Model.Default(claudetest.Failure(http.StatusUnauthorized, "authentication_error"))
	r.run(0, "send", id, "earlier", "--id", "earlier")
	r.run(3, "send", id, "wakes", "--wake", "--await-ack")
	r.run(0, "wait", id, "--until", "gone")
	if got := r.receipt("earlier"); got.State.Final() {
		t.Fatalf("the earlier message: %+v", got)
	}
	r.Model.Default(claudetest.Text("ok"))
	r.run(0, "send", id, "wakes again", "--wake", "--await-ack")
	r.waitReceipt("earlier", bus.Acked)
}

func TestLiveWakeCopilotAsItWas(t *testing.T) {
	c, rig := newCopilotRig(t)
	first, id := rig.Headless(c.env, "hello")
	first.Args = append(first.Args, "--allow-all", "--model", "gpt-5-mini")
	c.launch(first)().want(t, 0)
	rig.Model.On("must-ask", copilottest.Shell("touch "+c.box.Path("proj", "denied")))
	c.wakeFor(id, "must-ask", "bash")
	wantFile(t, c.box.Path("proj", "denied"), false)
	if s := c.show(id); s.Model != "gpt-5-mini" {
		t.Errorf("the session: %+v", s)
	}
}

func TestLiveWakeCopilotStillPlans(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCopilotRig(t)
	first, id := rig.Headless(c.env, "hello")
	first.Args = append(first.Args, "--mode", "plan")
	c.launch(first)().want(t, 0)
	c.wakeFor(id, "go on", "")
	records := livetest.Read(t, c.box.Path(".copilot", "session-state", id, "events.jsonl"))
	prompt, _, _ := strings.Cut(records[strings.LastIndex(records, `"type":"user.message"`):], "\n")
	if !strings.Contains(prompt, `"agentMode":"plan"`) {
		t.Errorf("the woken turn began with %s", prompt)
	}
}

func TestLiveWakeCodexAsItWas(t *testing.T) {
	c, rig := newCodexRig(t)
	// The settings allow everything.
	gone := func(settings openaimock.Object) string {
		server := rig.Serve(c.env)
		settings["cwd"] = c.box.Path("proj")
		id := server.Thread("thread/start", settings)
		server.Run(id, "hello")
		server.Kill()
		c.run(0, "wait", id, "--until", "gone")
		return id
	}
	lastContext := func(id string) string {
		rollout := livetest.Read(t, rig.Rollout(id))
		context, _, _ := strings.Cut(rollout[strings.LastIndex(rollout, `"type":"turn_context"`):], "\n")
		return context
	}

	confined := gone(openaimock.Object{"model": "other-model", "sandbox": "workspace-write", "config": openaimock.Object{
		"model_reasoning_effort": "high", "sandbox_workspace_write.network_access": true,
	}})
	rig.Model.On("may-edit", codextest.Shell("touch edited"))
	c.wakeFor(confined, "may-edit", "")
	wantFile(t, c.box.Path("proj", "edited"), true)
	for _, want := range []string{`"model":"other-model"`, `"effort":"high"`, `"type":"workspace-write","network_access":true`} {
		if context := lastContext(confined); !strings.Contains(context, want) {
			t.Errorf("the woken turn lacks %s: %s", want, context)
		}
	}

	asking := gone(openaimock.Object{"approvalPolicy": "untrusted", "sandbox": "workspace-write"})
	rig.Model.On("not-trusted", codextest.Shell("touch denied"))
	c.wakeFor(asking, "not-trusted", "exec_command")

	free := gone(openaimock.Object{"approvalPolicy": "never", "permissions": ":danger-full-access"})
	rig.Model.On("must-ask", codextest.NeedsApproval("touch denied"))
	c.wakeFor(free, "must-ask", "exec_command")
	wantFile(t, c.box.Path("proj", "denied"), false)
}

func TestLiveWakeClaudeInItsOwnAccount(t *testing.T) {
	r := newClaudeRig(t)
	second := r.Account("second")
	r.env = append(r.env, "CCBUS_CLAUDE_DIRS="+r.ConfigDir+string(filepath.ListSeparator)+second.ConfigDir)
	const id = "3e7f8d63-5f0e-4c0a-9d55-1f6a3c9e2b43"
	r.launch(second.Command(claudetest.Options{Env: []string{"CLAUDE_CONFIG_DIR=" + second.ConfigDir}}, "-p", "hello", "--session-id", id))().want(t, 0)
	r.wantWakeFor(id, "first-job", "second-job")
	if s := r.show(id); s.Account != "second" {
		t.Errorf("the session: %+v", s)
	}
}

// wantWakeFor sends messages to a gone session, and requires one wake to have them done in order.
func (c *cli) wantWakeFor(session string, keys ...string) {
	c.t.Helper()
	c.run(0, "wait", session, "--until", "gone")
	for _, key := range keys {
		c.run(0, "send", session, key, "--id", key)
	}
	c.run(0, "wake", session)
	var last bus.Receipt
	for _, key := range keys {
		got := c.waitReceiptUntil(key, "settle", func(r bus.Receipt) bool { return r.State.Final() })
		if got.State != bus.Acked || got.SettledAt.Before(last.SettledAt.Time) {
			c.t.Errorf("%s: %+v, after %+v", key, got, last)
		}
		last = got
	}
	c.run(0, "wait", session, "--until", "gone")
}

func TestLiveWakeCopilotForTheMailThatWaits(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCopilotRig(t)
	first, id := rig.Headless(c.env, "hello")
	c.launch(first)().want(t, 0)
	c.wantWakeFor(id, "first-job", "second-job")
	if seen := rig.Model.Requests("second-job"); len(seen) != 1 || strings.Count(seen[0], "first-job") != 1 {
		t.Errorf("the model got %q", seen)
	}
}

func TestLiveWakeCodexForMailInItsOwnQueue(t *testing.T) {
	c, rig := newCodexRig(t)
	p, s := startCodex(c, rig, "--no-daemon")
	p.model.On("cut-short", openaimock.Text("never").After(p.gate()))
	s.Type("cut-short")
	p.model.WaitRequest("cut-short")
	// Outside Codex's daemon, a steer goes into the stored queue.
	p.send("first-job", "--steer")
	p.waitReceipt("first-job", bus.Queued)
	s.Kill()
	c.wantWakeFor(p.id, "first-job", "second-job")
	if seen := p.model.Requests("second-job"); len(seen) != 1 || strings.Count(seen[0], "first-job") != 1 || !c.show(p.id).IsDrained {
		t.Errorf("the model got %q, and the session is %+v", seen, c.show(p.id))
	}
}
