//go:build unix

package alert

import (
	"os"
	"syscall"

	system "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// killWithChildren kills the session that a process leads. That has its process group, and those that programs such as timeout make.
func killWithChildren(p *os.Process) {
	// The group goes first, since a script would go on to its next line if it outlived a child.
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
	pids, _ := system.Pids() // Without a list, the group has still ended.
	for _, pid := range pids {
		if session, err := unix.Getsid(int(pid)); err == nil && session == p.Pid {
			_ = syscall.Kill(int(pid), syscall.SIGKILL) // It fails if the process has just ended.
		}
	}
}
