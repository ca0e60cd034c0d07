package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestNoBarrierIsEnforcedOnceTheHooksProgramCannotRun(t *testing.T) {
	t.Parallel()
	for name, accident := range map[string][]string{"moved": {"mv", "bin", "elsewhere"}, "not executable": {"chmod", "a-x", "bin/ccbus"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCLI(t, livetest.Sandbox(t))
			program := c.copyTo("bin")
			c.launch(c.command(program, "setup", "claude", "--yes"))().want(t, 0)
			worker, err := claudesim.Start(c.box, claudesim.Options{Name: "worker"})
			livetest.Must(t, err)
			t.Cleanup(func() { livetest.Must(t, worker.Close()) })

			c.run(0, "env")
			hook := c.command(program, "hook", "claude")
			hook.Env = append(hook.Env, fmt.Sprint("CLAUDE_PID=", worker.Entry().PID))
			hook.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":%q,"hook_event_name":"SessionStart","transcript_path":%q}`, worker.ID(), worker.TranscriptPath()))
			c.launch(hook)().want(t, 0)
			// The daemon reads a new file again at every look, which would hide a change that it does not notice.
			livetest.Must(t, os.Chtimes(program, time.Time{}, time.Now().Add(-time.Hour)))

			enforced := func(command ...string) bool {
				defer c.run(0, "unseal", "worker")
				return decode[bus.BarrierResult](t, c.run(0, append([]string{"barrier", "worker", "--json"}, command...)...)).Enforced
			}
			if !enforced() {
				t.Fatal("it is not enforced while the program runs")
			}
			if enforced(append([]string{"--"}, accident...)...) {
				t.Error("it is enforced after an accident during the barrier's command")
			}
			if enforced() {
				t.Error("the next barrier is enforced")
			}
		})
	}
}
