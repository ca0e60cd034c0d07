package codex_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// keepOpen starts a process that has a file open for writing, and returns a function that ends the process.
func keepOpen(t *testing.T, path string) (end func()) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	livetest.Must(t, err)
	defer file.Close()
	cmd := exec.Command("sleep", "600")
	cmd.Env, cmd.ExtraFiles = []string{}, []*os.File{file}
	livetest.Must(t, cmd.Start())
	end = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(end)
	return end
}

func TestAWriterWithNoVisibleLockIsUnknownUntilItEnds(t *testing.T) {
	d, _, box := start(t)
	d.Stop()
	th := codexsim.New(t, box)
	th.Meta("0.177.3", `"source":"cli"`)
	end := keepOpen(t, th.Path)
	th.Type("in a container")
	d.Restart()
	d.WantState(th.ID, bus.Unknown, "has its rollout open")
	d.WantReceipts(th.ID, "in a container processing")
	end()
	d.WantState(th.ID, bus.Gone, "")
	d.WantReceipts(th.ID, "in a container nacked session_exited")
}

func TestAProcessOutlivesItsLockFile(t *testing.T) {
	d, th, box := start(t)
	keepOpen(t, th.Path)
	th.Type("goes on")
	d.WantState(th.ID, bus.Running, "")
	livetest.Must(t, os.Remove(filepath.Join(box.Path(".codex", "thread-writer-locks"), th.ID+".lock")))
	d.WantState(th.ID, bus.Unknown, "has its rollout open")
	th.Reply("ok")
	d.WantReceipts(th.ID, "goes on acked")
}
