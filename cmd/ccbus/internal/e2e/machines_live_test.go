//go:build live

package e2e

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func TestLiveThreeMachines(t *testing.T) {
	t.Parallel()
	for _, kind := range []hubKind{ownNode, stockCluster} {
		t.Run(string(kind), func(t *testing.T) {
			r := newClaudeRig(t)
			r.Model.Default(claudetest.Text("ok"))
			r.worker()
			checkThreeMachines(t, newHub(t, kind), r.cli, worker{
				hold: func() func() {
					gate := livetest.NewGate(t, r.Box)
					r.Model.Script(claudetest.Bash(gate.Command()), claudetest.Text("ok"))
					return gate.Open
				},
				runs: func(text string) (count int) {
					for _, request := range r.Model.Requests(text) {
						if strings.Contains(request.Latest, text) {
							count++
						}
					}
					return count
				},
			})
		})
	}
}
