package claudesim

import (
	"time"

	"golang.org/x/sys/unix"
)

func identify(pid int) (Identity, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Identity{}, err
	}
	return Identity{PID: pid, ProcStart: time.Unix(info.Proc.P_starttime.Sec, 0).UTC().Format(time.ANSIC)}, nil
}

// awaitDeath does not wait: a zombie may read as alive for a moment.
func awaitDeath(int) error { return nil }
