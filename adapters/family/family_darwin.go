package family

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ccbus/ccbus/adapters/proc"
)

const variable = "CCBUS_FAMILY"

func (m mark) pair() string { return fmt.Sprintf("%s=%d", variable, m) }

// Found makes this process the first of the family. It starts the program anew, since others see only the
// environment that a process began with.
func (f Family) Found() error {
	if slices.Contains(os.Environ(), f.mark().pair()) {
		return nil
	}
	self, err := os.Executable()
	if err == nil {
		err = os.Unsetenv(variable)
	}
	if err != nil {
		return err
	}
	return syscall.Exec(self, os.Args, append(os.Environ(), f.Variables()...))
}

// Variables are what the environment of this process's children must have.
func (f Family) Variables() []string { return []string{f.mark().pair()} }

// Free keeps a detached command out of any family.
func Free(cmd *exec.Cmd) { cmd.Env = append(cmd.Environ(), free.pair()) }

// inspect returns a process's own mark, and if it has none, its parent. For an orphan, the leader of its session stands in for that.
func inspect(pid int) (_ mark, parent int, err error) {
	area, _ := unix.SysctlRaw("kern.procargs2", pid) // It fails for another user's process.
	if _, rest, found := bytes.Cut(area, []byte("\x00"+variable+"=")); found {
		digits, _, _ := bytes.Cut(rest, []byte{0})
		if carried, err := strconv.ParseUint(string(digits), 10, 64); err == nil {
			return mark(carried), 0, nil
		}
	}
	parent, err = proc.Parent(pid)
	if leader, _ := unix.Getsid(pid); parent == 1 && leader > 1 && leader != pid {
		if _, err := proc.Parent(leader); err == nil {
			parent = leader
		}
	}
	return unmarked, parent, err
}
