package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

var here = system{domain: func() string { return "darwin" }, clock: darwinClock{}, inspect: inspect}

func inspect(pid int) (process, error) {
	const zombie = 5 // SZOMB in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		// The sysctl has no error of its own for a free pid.
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			err = ErrNoProcess
		}
		return process{}, err
	}
	return process{
		parent: int(info.Eproc.Ppid),
		start:  info.Proc.P_starttime.Nano() / int64(time.Microsecond),
		zombie: info.Proc.P_stat == zombie,
	}, nil
}

// BootTime returns when the machine booted. It moves when the clock is set.
func BootTime() (time.Time, error) {
	boot, err := unix.SysctlTimeval("kern.boottime")
	if err != nil {
		return time.Time{}, fmt.Errorf("read the boot time: %w", err)
	}
	return time.Unix(boot.Unix()), nil
}

func wallTime(start int64) (time.Time, error) { return time.UnixMicro(start), nil }

// awaitExit returns at once, which leaves the Watcher to poll.
func awaitExit(context.Context, ID) {}

// lockHolder relies on macOS keeping flock and fcntl locks in one list, so that
// F_GETLK reports a flock, with pid -1.
func lockHolder(path string) (Lock, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return Lock{}, err
	}
	defer f.Close()
	query := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &query); err != nil || query.Type == unix.F_UNLCK {
		return Lock{}, err
	}
	return Lock{Held: true, PID: max(int(query.Pid), 0)}, nil
}
