//go:build live

package runs

import (
	"os"
	"os/exec"
	"testing"

	"github.com/ccbus/ccbus/events"
)

func TestAFullDiskGivesATrueVerdict(t *testing.T) {
	const inside = "CCBUS_TEST_SMALL_DISK"
	r := headless(t)
	disk := os.Getenv(inside)
	if disk == "" {
		// The test goes on in a mount namespace of its own, on a disk of 512 KiB.
		cmd := exec.CommandContext(t.Context(), "unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=512k none "$`+inside+`" && exec "$0" -test.run="^$1$"`, r.self, t.Name())
		cmd.Env = append(os.Environ(), inside+"="+r.box.BusHome)
		if said, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
		return
	}
	r.Dir = disk + "/runs"
	r.says(r.run("fills", r.command("yes > "+disk+"/junk"), events.RunFailed).Output, "No space")
	r.says(r.run("next", r.command("echo > ran"), events.RunNotStarted).Cause, "no space")
	if r.ran("ran") {
		t.Error("it ran")
	}
}
