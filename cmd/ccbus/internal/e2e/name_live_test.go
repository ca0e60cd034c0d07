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
