//go:build live

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
)

func TestRunShowsALiveTableThatFollowsTheTerminal(t *testing.T) {
	t.Parallel()
	r := newPlanRig(t)
	plan := "tasks:\n"
	for i := range 199 {
		plan += fmt.Sprintf("- {name: job-%d, prompt: p, after: gate}\n", i)
	}
	livetest.Put(t, filepath.Join(r.repo, "plan.yaml"), plan+"- {name: gate, prompt: p}\n")
	livetest.Must(t, r.account.Script("gate", simworker.Turn{simworker.Permission(r.box.Path("never"))}))
	term := livetest.StartTerminal(t, r.box, r.repo, r.env, "sh", "-c", `trap : INT; ccbus run plan.yaml; echo "exit $?"; exec cat`)

	for _, size := range [][2]int{{160, 50}, {50, 9}, {100, 30}} {
		term.Resize(size[0], size[1])
		livetest.WaitFor(t, fmt.Sprint("a whole table at ", size), func() bool {
			screen := term.Screen()
			rows := strings.Count(screen, "\njob-") + 1
			return strings.HasPrefix(screen, "200 tasks: 199 pending, 1 working.") && strings.Contains(screen, "working (needs you)") &&
				strings.Contains(screen, fmt.Sprintf("\nand %d more\n", 200-rows)) && strings.Count(screen, "\n") == size[1]-2
		})
	}
	term.Keys("C-c")
	term.WaitScreen("exit 130")
	if screen := term.Screen(); !strings.Contains(screen, "job-198  pending") || !strings.Contains(screen, "The tasks go on.") {
		t.Errorf("after Ctrl-C:\n%s", screen)
	}
	r.run(0, "task", "cancel", "gate")
}
