//go:build live && unix

package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// codexJob returns a job without a terminal, in a linked worktree of a repository that Codex does not trust.
func (c *cli) codexJob(rig *codextest.Rig, args ...string) adapters.Job {
	c.t.Helper()
	c.launch(c.command("sh", "-ec", `git init -q repo; cd repo; git config user.name A; git config user.email a@example.invalid
		git commit -q --allow-empty -m first; git worktree add -q ../tree`))().want(c.t, 0)
	return adapters.Job{
		Dir: c.box.Path("tree"), Repo: c.box.Path("repo"), Name: "api", Account: rig.Dir, Bus: c.path, Args: args, Env: c.env,
		Command: adapters.Environment(c.env).Get("CCBUS_CODEX_COMMAND"), Session: "00000000-0000-4000-8000-000000000000",
	}
}

// codexWorker is a call of Work in the test's own process.
type codexWorker struct {
	liveSession
	adapters.Hosted
	// ended waits for Work to return, and stop asks for that first.
	ended, stop func() error
}

func (c *cli) workOn(rig *codextest.Rig, job adapters.Job) (w codexWorker, err error) {
	ctx, cancel := context.WithCancel(c.t.Context())
	hosted, result := make(chan adapters.Hosted, 1), make(chan error, 1)
	job.Hosting = func(h adapters.Hosted) { hosted <- h }
	go func() {
		result <- codex.New(adapters.Options{}).Work(ctx, job)
		close(hosted)
	}()
	w.ended = sync.OnceValue(func() error { return <-result })
	w.stop = func() error { cancel(); return w.ended() }
	c.t.Cleanup(func() { _ = w.stop() })
	if w.Hosted = <-hosted; w.Session == "" {
		return w, w.ended()
	}
	w.liveSession = liveSession{c, rig.Model, string(w.Session)}
	return w, nil
}

func (c *cli) mustWorkOn(rig *codextest.Rig, job adapters.Job) codexWorker {
	c.t.Helper()
	w, err := c.workOn(rig, job)
	livetest.Must(c.t, err)
	return w
}

func resuming(job adapters.Job, id events.SessionID, args ...string) adapters.Job {
	job.Session, job.Resume, job.Args = id, true, args
	return job
}

// wantSettings runs a turn, and requires Codex's record of its settings to have each text.
func (w codexWorker) wantSettings(rig *codextest.Rig, key string, texts ...string) {
	w.t.Helper()
	w.send(key)
	w.wantAck(key, "ok", 1)
	rollout := livetest.Read(w.t, rig.Rollout(w.id))
	record, _, _ := strings.Cut(rollout[strings.LastIndex(rollout, `"type":"turn_context"`):], "\n")
	for _, text := range texts {
		if !strings.Contains(record, text) {
			w.t.Errorf("%s: no %s in %s", key, text, record)
		}
	}
}

// wantDenied requires a turn to end, but with no ack, when one of its calls needs an approval.
func (w codexWorker) wantDenied(tool string, call openaimock.Reply) {
	w.t.Helper()
	key := "try-" + tool
	w.model.On(key, call)
	w.send(key)
	if r := w.waitReceipt(key, bus.Nacked); r.Reason != bus.ReasonNeedsInput || !strings.Contains(string(r.Detail), tool) {
		w.t.Errorf("after an approval that nobody can give: %+v", r)
	}
}

func (w codexWorker) wantQuestionAsked(key string) {
	w.t.Helper()
	w.model.On(key, codextest.BusTool("nack_message", openaimock.Object{"message_id": key, "question": "Which one?"}))
	w.send(key)
	w.wantQuestion(w.id, "Which one?")
	w.run(0, "wait", w.id, "--until", "idle")
}

// wantMarkedServers requires that the sandbox has MCP servers of ccbus's, and that each knows it is a worker's.
func (c *cli) wantMarkedServers() {
	c.t.Helper()
	all, err := process.Processes()
	livetest.Must(c.t, err)
	found := false
	for _, p := range all {
		if args, _ := p.CmdlineSlice(); len(args) != 2 || args[1] != "mcp" {
			continue
		}
		if env, _ := p.Environ(); slices.Contains(env, "HOME="+c.box.Home) {
			if found = true; adapters.Environment(env).Get(adapters.WorkerVariable) == "" {
				c.t.Errorf("an MCP server could start a daemon with %q", env)
			}
		}
	}
	if !found && runtime.GOOS == "linux" { // Elsewhere the variables of a process are not shown.
		c.t.Error("no MCP server runs")
	}
}

func TestLiveCodexWorkerWithoutATerminal(t *testing.T) {
	c, rig := newCodexRig(t)
	job := c.codexJob(rig, "-s", "workspace-write")
	settings := livetest.Read(t, filepath.Join(rig.Dir, "config.toml"))
	// A thread that was killed before it had a rollout gives way to a new one.
	w := c.mustWorkOn(rig, resuming(job, job.Session, job.Args...))
	if s := w.waitState(bus.Idle); s.Name != "api" || string(s.Cwd) != job.Dir || w.Session == job.Session || !w.CannotCommit {
		t.Fatalf("before its first prompt: %+v\n%+v", w.Hosted, s)
	}

	// Nobody can approve, and the turn does not wait for that.
	if w.wantDenied("exec_command", codextest.NeedsApproval("touch approved")); livetest.Exists(filepath.Join(job.Dir, "approved")) {
		t.Error("the command has run")
	}

	// The agent can ask with no set-up, and a new daemon finds the worker's server: only that can steer.
	c.killDaemon()
	w.wantQuestionAsked("which-port")
	w.wantSteer(codextest.Shell, func() {
		w.waitReceiptUntil("change-course", "be delivered", func(r bus.Receipt) bool { return r.Attempts == 1 })
		w.send("expires", "--ttl", "1ms")
		w.wantNack("expires", bus.ReasonExpired)
	})

	// ccbus's stop is an exit, and so is a shutdown, which insists as well.
	resume := func() { w = c.mustWorkOn(rig, resuming(job, w.Session, job.Args...)) }
	w.wantRedelivery(func() { livetest.Must(t, w.stop()) }, resume)
	w.model.On("cut-short", openaimock.Text("never").After(w.gate()), openaimock.Text("went on"), openaimock.Text("went on"))
	w.send("cut-short")
	w.model.WaitRequest("cut-short")
	rig.Serve(c.env).Call("thread/queue/add", openaimock.Object{
		"threadId": w.id, "clientUserMessageId": "typed", "input": []openaimock.Object{{"type": "text", "text": "in-the-queue"}},
	})
	server, err := os.FindProcess(*c.show(w.id).PID)
	livetest.Must(t, err)
	livetest.WaitFor(t, "the server to end", func() bool { return server.Signal(syscall.SIGTERM) != nil })
	if err := w.ended(); err == nil || errors.Is(err, adapters.ErrCannotWork) {
		t.Errorf("after the end of its server, Work returned %v", err)
	}
	w.waitReceipt("cut-short", bus.Retrying)
	resume()
	w.wantAck("cut-short", "went on", 2)
	if last := w.model.Requests("in-the-queue"); strings.Count(last[len(last)-1], "in-the-queue") != 1 {
		t.Errorf("the queued message did not run once: %s", last[len(last)-1])
	}

	livetest.Must(t, w.stop())
	if left, _ := filepath.Glob(filepath.Join(rig.Dir, "ccbus-workers", "[^.]*")); len(left) > 0 {
		t.Errorf("it has left %q", left)
	}
	if now := livetest.Read(t, filepath.Join(rig.Dir, "config.toml")); now != settings {
		t.Errorf("the settings have changed, perhaps to trust the repository:\n%s", now)
	}
}

func TestLiveCodexWorkerHasItsProfilesArguments(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCodexRig(t)
	rig.Sandbox("read-only")
	job := c.codexJob(rig, "--dangerously-bypass-approvals-and-sandbox", "-m", "first-model")
	w := c.mustWorkOn(rig, job)
	if w.CannotCommit {
		t.Error("it cannot commit, with no sandbox")
	}
	w.wantSettings(rig, "bypass", `"approval_policy":"never"`, `"danger-full-access"`, `"model":"first-model"`)
	gitDir := c.box.Path("repo", ".git")
	for _, step := range []struct {
		key          string
		args, want   []string
		cannotCommit bool
	}{
		{"no-args", nil, []string{`"approval_policy":"on-request"`, `"sandbox_policy":{"type":"read-only"`, `"model":"mock-model"`}, true},
		{"settings", []string{"-c", "sandbox_mode=workspace-write", "-csandbox_workspace_write.network_access=true", "-c", "model_reasoning_effort=high", "-anever", "--add-dir", gitDir},
			[]string{`"approval_policy":"never"`, `"network_access":true`, `"effort":"high"`, `"writable_roots":["` + gitDir}, true},
		{"git-folders", []string{"--approve-for-me", "--add-dir", gitDir, "--add-dir=../repo/.git/worktrees/tree"},
			[]string{`"approvals_reviewer":"auto_review"`, `"network_access":false`}, false},
	} {
		livetest.Must(t, w.stop())
		was := w.Session
		if w = c.mustWorkOn(rig, resuming(job, was, step.args...)); w.Session != was || w.CannotCommit != step.cannotCommit {
			t.Errorf("%s: %+v", step.key, w.Hosted)
		}
		if w.wantSettings(rig, step.key, step.want...); step.key == "settings" {
			w.wantQuestionAsked("with-no-approvals")
		}
	}
	w.model.On("commit-it", codextest.Shell("touch a && git add a && git commit -qm by-the-agent"))
	w.send("commit-it")
	w.wantAck("commit-it", "ok", 1)
	if log := c.launch(c.command("git", "-C", job.Dir, "log", "--format=%s"))().want(t, 0); log != "by-the-agent\nfirst\n" {
		t.Errorf("the branch has %q", log)
	}

	// The user's own entry for the MCP server stays as it is, and has tools that Codex asks about.
	livetest.Must(t, w.stop())
	c.setUpCodex(rig)
	w = c.mustWorkOn(rig, resuming(job, w.Session, "-s", "workspace-write", "--enable", "request_permissions_tool"))
	w.wantDenied("send_message", codextest.BusTool("send_message", openaimock.Object{"to": "nobody", "message": "hello"}))
	c.wantMarkedServers()
	w.wantQuestionAsked("with-the-users-entry")
	w.wantDenied("request_permissions", openaimock.Tool("", "request_permissions", openaimock.Object{"permissions": openaimock.Object{"network": openaimock.Object{"enabled": true}}}))

	for cause, args := range map[string][]string{"not signed in": {"-c", "model_provider=openai"}, "sometimes": {"-a", "sometimes"}} {
		if _, err := c.workOn(rig, resuming(job, job.Session, args...)); !errors.Is(err, adapters.ErrCannotWork) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", args, err)
		}
	}
	if _, err := c.workOn(rig, resuming(job, job.Session, "--strict-config", "-c", "no_such_key=1")); err == nil || !strings.Contains(err.Error(), "no_such_key") {
		t.Errorf("with a bad setting: %v", err)
	}
}
