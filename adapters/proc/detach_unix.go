//go:build unix

package proc

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Detach makes cmd start in a session of its own, so that it outlives its
// caller's terminal and gets none of its signals.
//
// From then on no child gets the descriptors that this process inherited. A child that
// outlives its caller would otherwise hold a script's lock, or keep its pipe open, for good.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return // Without the list, the descriptors are inherited as usual.
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // ReadDir would stat each, which on macOS fails at a kqueue.
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}
