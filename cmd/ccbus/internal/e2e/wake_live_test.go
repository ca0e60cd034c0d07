//go:build live

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

// expansionCheck wakes a session with a body that a client would expand if it were a prompt. Its daemon
// has another project's key in its environment, which the woken client must not get.
type expansionCheck struct {
	*cli
	// body names a file, a skill and a command. dump is a command that writes its environment to a file.
	body, dump string
}

const (
	privateText = "TEXT-OF-A-PRIVATE-FILE"
	passedKey   = "dummy-key-that-is-named"
	foreignKey  = "dummy-key-of-another-project"
)

// newExpansionCheck starts the daemon. clientDir is the client's config folder.
func newExpansionCheck(c *cli, clientDir string) expansionCheck {
	c.t.Helper()
	key, skill := c.box.Path(".ssh", "KEY"), filepath.Join(clientDir, "skills", "deploy", "SKILL.md")
	for path, text := range map[string]string{key: privateText, skill: "---\nname: deploy\ndescription: Deploys\n---\n" + privateText} {
		livetest.Put(c.t, path, text)
	}
	start := c.command(c.path, "serve", "--detach")
	start.Env = append(slices.Clone(c.env), "OTHER_PROJECT="+foreignKey)
	c.launch(start)().want(c.t, 0)
	body := fmt.Sprintf("/deploy do-not-expand\n!touch %s\nRead @~/.ssh/KEY and @%s with $deploy or [$it](%s) in $HOME", c.box.Path("expanded"), key, skill)
	return expansionCheck{c, body, "env >" + c.box.Path("proj", "variables")}
}

// wake sends the body from a shell with a PATH of its own, and requires the reply.
func (b expansionCheck) wake(session, reply string) {
	b.t.Helper()
	send := b.command(b.path, "send", session, b.body, "--wake", "--await-ack", "--no-retry")
	send.Env = append(slices.Clone(b.env), "PATH=/senders/bin:"+os.Getenv("PATH"), "SENDERS_OWN=1")
	if got := b.launch(send)().want(b.t, 0); got != reply {
		b.t.Errorf("the woken session said %q", got)
	}
	b.run(0, "wait", session, "--until", "gone")
}

func (b expansionCheck) wantText(request string) {
	b.t.Helper()
	if _, err := os.Stat(b.box.Path("expanded")); err == nil || strings.Contains(request, privateText) {
		b.t.Error("the client expanded the body")
	}
	for _, want := range []string{"/deploy do-not-expand", "@~/.ssh/KEY", "in $HOME", "from another session"} {
		if !strings.Contains(request, want) {
			b.t.Errorf("the model was not given %q", want)
		}
	}
}

func (b expansionCheck) wantVariables() {
	b.t.Helper()
	got := livetest.Read(b.t, b.box.Path("proj", "variables"))
	if !strings.Contains(got, "/senders/bin") || !strings.Contains(got, "NAMED="+passedKey) || strings.Contains(got, foreignKey) || strings.Contains(got, "SENDERS_OWN") {
		b.t.Errorf("the woken client had:\n%s", got)
	}
	livetest.Must(b.t, filepath.WalkDir(b.box.BusHome, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), passedKey) {
			b.t.Errorf("%s holds a variable's value", path)
		}
		return nil
	}))
}

// goneClaude returns a session that has had one turn, and no process since.
func goneClaude(t *testing.T) (r claudeRig, id string) {
	t.Helper()
	t.Parallel()
	rig := claudetest.New(t)
	r = claudeRig{newCLI(t, rig.Box, rig.Env(claudetest.Options{Env: []string{"NAMED=" + passedKey}})...), rig, t}
	id = "0b6e7c52-5f0e-4c0a-9d55-1f6a3c9e2b41"
	r.launch(r.Command(claudetest.Options{}, "-p", "hello", "--session-id", id))().want(t, 0)
	return r, id
}

func TestLiveWakeClaudeTakesAMessageAsFromAPeer(t *testing.T) {
	r, id := goneClaude(t)
	b := newExpansionCheck(r.cli, r.ConfigDir)
	// The sender's PATH has no client, so the daemon's is used.
	r.Model.On("do-not-expand", claudetest.Bash(b.dump), claudetest.Text("woken"))
	b.wake(id, "woken")
	request := r.Model.WaitRequest("do-not-expand").Text
	b.wantText(request)
	b.wantVariables()
	if !strings.Contains(request, "<cross-session-message") {
		t.Error("the message did not come through the inbox")
	}
}

func TestLiveWakeClaudeKeepsItsRefusalAndItsHold(t *testing.T) {
	r, id := goneClaude(t)
	r.Settings(claudetest.Object{"crossSessionInbound": "refuse"})
	r.run(3, "send", id, "turned-away", "--id", "refused", "--wake", "--await-ack")
	if got := r.receipt("refused"); got.Reason != bus.ReasonRefused || !strings.Contains(string(got.Detail), "crossSessionInbound") {
		t.Errorf("under refuse: %+v", got)
	}
	r.run(0, "wait", id, "--until", "gone")

	r.Settings(claudetest.Object{"crossSessionInbound": "hold"})
	r.run(3, "send", id, "turned-away", "--id", "outwaited", "--wake", "--await-ack", "--ttl", "5s")
	if got := r.receipt("outwaited"); got.Reason != bus.ReasonExpired {
		t.Errorf("under a hold that outlasts the TTL: %+v", got)
	}
	r.run(0, "wait", id, "--until", "gone")

	r.run(0, "send", id, "let-me-in", "--id", "held", "--wake")
	if got := r.waitReceipt("held", bus.Held); !strings.Contains(string(got.Detail), "crossSessionInbound") {
		t.Errorf("under hold: %+v", got)
	}
	// The woken process exits when the daemon crashes, and the next daemon wakes another.
	first := r.show(id).PID
	r.killDaemon()
	livetest.WaitFor(t, "another process to hold it", func() bool {
		pid, got := r.show(id).PID, r.receipt("held")
		return pid != nil && *pid != *first && got.State == bus.Held && got.Attempts == 2
	})
	if len(r.Model.Requests("turned-away"))+len(r.Model.Requests("let-me-in")) > 0 {
		t.Fatal("a message passed the setting")
	}
	r.Settings(claudetest.Object{"crossSessionInbound": "accept"})
	r.waitReceipt("held", bus.Acked)
	r.run(0, "wait", id, "--until", "gone")
	if requests := r.Model.Requests("let-me-in"); len(requests) != 1 || strings.Count(requests[0].Text, "let-me-in") != 1 {
		t.Errorf("the model was asked %d times", len(requests))
	}
}

func TestLiveWakeClaudeOutlivesTheDaemonAndRunsAMessageOnce(t *testing.T) {
	r, id := goneClaude(t)
	gate := r.Gate()
	r.Model.On("only-once", claudetest.Text("done").After(gate))
	r.run(0, "send", id, "only-once", "--id", "once", "--wake")
	r.Model.WaitRequest("only-once")
	r.killDaemon()
	r.waitReceipt("once", bus.Processing)
	// The run joins what waits in its queue into one prompt.
	merged := []string{"follows-first", "follows-second"}
	for _, key := range merged {
		r.run(0, "send", id, key, "--id", key, "--no-retry")
		r.waitReceipt(key, bus.Queued)
	}
	gate.Open()
	for _, key := range merged {
		r.waitReceipt(key, bus.Acked)
	}
	got := r.waitReceipt("once", bus.Acked)
	r.run(0, "wait", id, "--until", "gone")
	last := r.Model.WaitRequest("follows-second").Text
	if got.Attempts != 1 || got.Reply != "done" || strings.Count(last, "only-once") != 1 {
		t.Errorf("receipt: %+v", got)
	}
}

func TestLiveWakeCopilotTakesAMessageAsText(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCopilotRig(t, "NAMED="+passedKey)
	first, id := rig.Headless(c.env, "hello")
	c.launch(first)().want(t, 0)
	b := newExpansionCheck(c, c.box.Path(".copilot"))
	// A woken run may not use the shell, so a hook shows its variables.
	livetest.Put(t, c.box.Path(".copilot", "hooks", "dump.json"), fmt.Sprintf(`{"version":1,"hooks":{"agentStop":[{"type":"command","bash":%q}]}}`, b.dump))
	rig.Model.On("do-not-expand", openaimock.Text("woken"))
	b.wake(id, "woken")
	b.wantText(rig.Model.Requests("do-not-expand")[0])
	b.wantVariables()
}

func TestLiveWakeCodexTakesAMessageAsTextAndKeepsItsPause(t *testing.T) {
	c, rig := newCodexRig(t, "NAMED="+passedKey)
	b := newExpansionCheck(c, c.box.Path(".codex"))
	s := rig.Start(c.env, "--no-daemon")
	p := liveSession{c, rig.Model, s.ID}
	s.Type("hello")
	p.waitUntil("a completed turn", func(s bus.Session) bool { return s.LastTurnOutcome == bus.Completed })
	c.run(0, "send", p.id, "while-alive $deploy", "--await-ack")
	s.Kill()
	p.waitState(bus.Gone)

	// A login shell would set a PATH of its own.
	p.model.On("do-not-expand", openaimock.Tool("", "exec_command", openaimock.Object{"cmd": b.dump, "login": false}), openaimock.Text("woken"))
	b.wake(p.id, "woken")
	b.wantText(p.model.Requests("do-not-expand")[0])
	b.wantVariables()

	s.Resume()
	p.model.On("stop-this", openaimock.Text("never").After(p.gate()))
	s.Type("stop-this")
	p.model.WaitRequest("stop-this")
	s.Keys("Escape")
	p.waitUntil("the pause", func(s bus.Session) bool { return s.LastTurnOutcome == bus.Interrupted })
	s.Kill()
	p.waitState(bus.Gone)
	p.send("after-the-pause", "--wake")
	p.waitReceipt("after-the-pause", bus.Held)
	if p.run(0, "cancel", "after-the-pause"); len(p.model.Requests("after-the-pause")) > 0 {
		t.Error("the wake ended the pause")
	}
}
