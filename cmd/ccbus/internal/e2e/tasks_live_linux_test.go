//go:build live

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

func TestARestartOfTheDaemonEndsNoWorkerInTmux(t *testing.T) { restartBesideTasks(t, "tmux") }

// onSmallDisk runs the test again in a mount namespace of its own, and reports whether this is that run. Its sandboxes then share 32 MiB.
func onSmallDisk(t *testing.T) bool {
	const inside = "CCBUS_TEST_BINARY"
	if built := os.Getenv(inside); built != "" {
		binDir, buildBinary = filepath.Dir(built), func() (string, error) { return built, nil }
		return true
	}
	t.Parallel()
	built, err := buildBinary()
	livetest.Must(t, err)
	cmd := exec.CommandContext(t.Context(), "unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=32m none "$CCBUS_TEST_TMP" && exec "$0" -test.run="^$1$"`, os.Args[0], t.Name())
	cmd.Env = append(os.Environ(), inside+"="+built, "CCBUS_TEST_TMP="+livetest.Sandbox(t).TempDir)
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
	return false
}

// The store, the repository and the worktrees are all on the disk, which the check fills.
func TestAFullDiskLosesNoWorkOfATask(t *testing.T) {
	if !onSmallDisk(t) {
		return
	}
	w := newWorkshop(t, livetest.Sandbox(t), 1)
	p := w.project(t, "api")
	check := "test -e " + p.flag("filled") + " || { : > " + p.flag("filled") + "; yes > " + p.flag("junk") + "; }"
	j := p.add(bus.TaskSpec{Merge: true, Rounds: new(0), Check: check}, work("a", simworker.Reply("Done.")))
	p.awaitFlag("filled")
	if ended := w.start("task", "wait", j.name)(); ended.code == 0 || !strings.Contains(strings.ToLower(ended.stdout+ended.stderr), "no space") {
		t.Errorf("the wait does not name the cause: %+v", ended)
	}
	p.has("main")
	livetest.Must(t, os.Remove(p.flag("junk")))
	if w.start("task", "wait", j.name)().code != 0 {
		j.retry()
	}
	j.lands("a")
}
