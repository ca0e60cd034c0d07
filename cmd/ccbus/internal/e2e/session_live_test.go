//go:build live

package e2e

import (
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

// liveSession is the built binary beside one real session of Copilot CLI or Codex.
type liveSession struct {
	*cli
	model *openaimock.Model
	id    string
}

func (p liveSession) gate() *livetest.Gate { return livetest.NewGate(p.t, p.box) }

func (p liveSession) waitUntil(what string, done func(bus.Session) bool) bus.Session {
	p.t.Helper()
	return p.waitSession(p.id, what, done)
}

func (p liveSession) waitState(state bus.ExecutionState) bus.Session {
	p.t.Helper()
	return p.waitUntil("the session to be "+string(state), func(s bus.Session) bool { return s.ExecutionState == state })
}

// send stores a bus message whose --id key is its text.
func (p liveSession) send(text string, flags ...string) {
	p.t.Helper()
	p.run(0, append([]string{"send", p.id, text, "--id", text}, flags...)...)
}

func (p liveSession) wantAck(key, reply string, attempts int) {
	p.t.Helper()
	if r := p.waitReceipt(key, bus.Acked); string(r.Reply) != reply || r.Attempts != attempts {
		p.t.Fatalf("want %q at attempt %d: %+v", reply, attempts, r)
	}
}

func (p liveSession) wantNack(key string, reason bus.Reason) {
	p.t.Helper()
	if r := p.waitReceipt(key, bus.Nacked); r.Reason != reason || r.Reply != "" {
		p.t.Fatalf("want %s: %+v", reason, r)
	}
}

// wantAckAfterOwnShell has the agent run ccbus, which must know the session that it runs in.
func (p liveSession) wantAckAfterOwnShell(shell func(command string) openaimock.Reply) {
	p.t.Helper()
	p.model.On("take-the-lock", shell(p.path+" claim deploy"), openaimock.Text("12 pass"))
	p.send("take-the-lock")
	p.wantAck("take-the-lock", "12 pass", 1)
	if claims := p.run(0, "claims", "--json"); !strings.Contains(claims, p.id) {
		p.t.Fatalf("the claim is not the session's: %s", claims)
	}
}

// wantSteer sends a steer while a tool runs. taken waits until the client has the steer.
func (p liveSession) wantSteer(shell func(command string) openaimock.Reply, taken func()) {
	p.t.Helper()
	tool := p.gate()
	p.model.On("long-job", shell("touch "+filepath.Join(p.box.TempDir, "began")+"; "+tool.Command()))
	p.model.On("change-course", openaimock.Text("changed"))
	p.send("long-job")
	livetest.WaitFor(p.t, "the tool to begin", func() bool { return livetest.Exists(filepath.Join(p.box.TempDir, "began")) })
	p.send("change-course", "--steer")
	taken()
	tool.Open()
	p.wantAck("change-course", "changed", 1)
	p.wantAck("long-job", "changed", 1)
}

// wantRedelivery cuts a turn with kill, and requires a second attempt, marked as such, after resume.
func (p liveSession) wantRedelivery(kill, resume func()) {
	p.t.Helper()
	p.model.On("survive-this", openaimock.Text("never").After(p.gate()), openaimock.Text("done now"))
	p.send("survive-this")
	p.model.WaitRequest("survive-this")
	p.waitReceipt("survive-this", bus.Processing)
	kill()
	if r, s := p.waitReceipt("survive-this", bus.Retrying), p.waitState(bus.Gone); r.Reason != bus.ReasonSessionExited || s.LastTurnOutcome != bus.Interrupted {
		p.t.Fatalf("after the kill: %+v\n%+v", r, s)
	}
	resume()
	p.wantAck("survive-this", "done now", 2)
	p.model.WaitRequest("attempt 2")
}

// wantWake requires a session with no process to take a message in a headless run.
func (p liveSession) wantWake() {
	p.t.Helper()
	p.waitState(bus.Gone)
	p.model.On("wake-up", openaimock.Text("woken"))
	p.send("wake-up", "--wake", "--no-retry")
	p.wantAck("wake-up", "woken", 1)
	p.waitState(bus.Gone)
}

// startBarrier returns once the inbox is sealed. Its wait returns the result, and
// the session as the barrier's command found it.
func (p liveSession) startBarrier() (wait func() (bus.BarrierResult, bus.Session)) {
	p.t.Helper()
	ended := p.start("barrier", p.id, "--json", "--", "sh", "-c", "ccbus show "+p.id+" --json >at-merge")
	p.waitUntil("the seal", func(s bus.Session) bool { return s.IsSealed })
	p.run(5, "send", p.id, "too late")
	return func() (bus.BarrierResult, bus.Session) {
		p.t.Helper()
		result := decode[bus.BarrierResult](p.t, ended().want(p.t, 0))
		return result, decode[bus.Session](p.t, livetest.Read(p.t, p.box.Path("at-merge")))
	}
}

// wantBarrierHolds gives the barrier two quiet periods in which to pass wrongly.
func (p liveSession) wantBarrierHolds() {
	p.t.Helper()
	p.run(4, "wait", p.id, "--until", "drained", "--timeout", "1500ms")
	if livetest.Exists(p.box.Path("at-merge")) {
		p.t.Fatal("the barrier has run its command")
	}
}
