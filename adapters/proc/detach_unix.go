//go:build unix

package proc

import (
	"os/exec"
	"syscall"
)

// Detach makes cmd start in a session of its own, so that it outlives its
// caller's terminal and gets none of its signals.
func Detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
}
