//go:build live

package userservice

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// systemd-analyze reads the unit, and reaches no running manager.
func TestLiveSystemdVerifiesTheUnit(t *testing.T) {
	box := livetest.Sandbox(t)
	for _, folder := range []string{"plain", "a b 50%h &", awkward} {
		program := box.Path(folder, "ccbus")
		livetest.Must(t, os.MkdirAll(filepath.Dir(program), 0o700))
		livetest.Must(t, os.Symlink("/bin/true", program))
		livetest.Put(t, box.Path("ccbus.service"), textOf(t, "linux", program))
		verify := exec.CommandContext(t.Context(), "systemd-analyze", "--user", "--generators=no", "verify", box.Path("ccbus.service"))
		verify.Env = box.Env()
		if said, err := verify.CombinedOutput(); err != nil || len(said) > 0 {
			t.Errorf("%s: %v: %s", program, err, said)
		}
	}
}
