//go:build live

package e2e

import (
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/bus"
)

func TestLiveANameStaysThroughAResumeAndAWake(t *testing.T) {
	for kind, given := range map[string]string{"given": "worker", "derived": ""} {
		t.Run(kind, func(t *testing.T) {
			r := newClaudeRig(t)
			first := r.Start(claudetest.Options{Name: given})
			id := first.ID()
			r.run(0, "send", id, "hello", "--await-ack")
			name := r.show(id).Name
			first.Exit()
			wantName := func(when string) {
				t.Helper()
				if s := r.show(id); s.Name != name || s.HasPrivateName {
					t.Errorf("%s %q is named %q; private: %t", when, name, s.Name, s.HasPrivateName)
				}
			}

			resumed := r.Start(claudetest.Options{Args: []string{"--resume", id}})
			wantName("after a resume")
			resumed.Exit()

			gate := r.Gate()
			r.Model.Script(claudetest.Text("woken").After(gate))
			r.run(0, "send", id, "wake up", "--wake", "--id", "wake")
			r.waitReceipt("wake", bus.Processing)
			wantName("while it is woken")
			gate.Open()
			r.run(0, "wait", id, "--until", "gone")
			wantName("after a wake")
		})
	}
}

// wantNameStays names a session in its terminal, and requires that name after a resume and after a wake.
func (p liveSession) wantNameStays(typeIn func(string), kill, resume func()) {
	p.t.Helper()
	p.send("hello")
	p.wantAck("hello", "ok", 1)
	p.run(0, "wait", p.id, "--until", "drained")
	typeIn("/rename worker")
	p.waitUntil("the name", func(s bus.Session) bool { return s.Name == "worker" })
	kill()
	p.waitState(bus.Gone)
	resume()
	p.send("again")
	p.wantAck("again", "ok", 1)
	resumed := p.show(p.id).Name
	kill()
	p.wantWake()
	if woken := p.show(p.id).Name; resumed != "worker" || woken != "worker" {
		p.t.Errorf("the name is %q after a resume, and %q after a wake", resumed, woken)
	}
}

func TestLiveCodexKeepsAName(t *testing.T) {
	onlyInLongRuns(t)
	c, rig := newCodexRig(t)
	p, s := startCodex(c, rig)
	p.wantNameStays(s.Type, func() { s.Kill(); rig.KillDaemon() }, s.Resume)
}

func TestLiveCopilotKeepsAName(t *testing.T) {
	onlyInLongRuns(t)
	p, s := startCopilot(t, true)
	p.wantNameStays(s.Type, func() { s.Kill() }, s.Resume)
}
