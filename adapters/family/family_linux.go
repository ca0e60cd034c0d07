package family

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ccbus/ccbus/adapters/proc"
)

// Found makes this process the first of the family, and the parent of its orphans.
func (f Family) Found() error {
	proc.AdoptOrphans()
	return carry(f.mark())
}

// Variables are what the environment of this process's children must have.
func (Family) Variables() []string { return nil }

// Free keeps a detached command, and whatever this process starts after it, out of any family.
func Free(*exec.Cmd) {
	_ = carry(free) // If no mark can be set, this process is in no family.
}

// carry keeps the mark in the limit on file locks, which Linux has not applied since 2.4.25. Unlike a variable, it
// outlasts `env -i` and a program that writes over its environment.
func carry(m mark) error {
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_LOCKS, &limit)
	if limit.Cur = uint64(m); err == nil {
		err = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
	}
	if err != nil {
		return fmt.Errorf("cannot set the limit on file locks (ulimit -x), by which ccbus knows its processes: %w", err)
	}
	return nil
}

// inspect returns a process's own mark, and if it has none, its parent.
func inspect(pid int) (_ mark, parent int, err error) {
	limit, err := lockLimit(pid)
	if err == nil && mark(limit)/free == 1 {
		return mark(limit), 0, nil
	} else if err == nil {
		parent, err = proc.Parent(pid)
	}
	// /proc may be mounted so as to hide other users' processes.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) && errors.Is(unix.Kill(pid, 0), unix.EPERM) {
		return unmarked, 0, nil
	} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		err = proc.ErrNoProcess
	}
	return unmarked, parent, err
}

func lockLimit(pid int) (uint64, error) {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit); !errors.Is(err, fs.ErrPermission) {
		return limit.Cur, err
	}
	// The file is slower, but shows a process that has changed its user or group.
	limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
	_, row, _ := strings.Cut(string(limits), "Max file locks")
	soft, _, _ := strings.Cut(strings.TrimSpace(row), " ")
	limit.Cur, _ = strconv.ParseUint(soft, 10, 64) // "unlimited" is no mark.
	return limit.Cur, err
}
