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
// From then on no child gets the descriptors that this process inherited. One that
// outlives its caller would hold a script's lock, or keep its pipe open, for good.
func Detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	open, _ := os.ReadDir("/dev/fd") // Without the list they are passed on.
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}
