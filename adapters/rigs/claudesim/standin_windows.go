package claudesim

import (
	"errors"
	"strconv"

	"golang.org/x/sys/windows"
)

func identify(pid int) (Identity, error) {
	h, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return Identity{}, err
	}
	var created, exited, kernel, user windows.Filetime
	err = windows.GetProcessTimes(h, &created, &exited, &kernel, &user)
	start := uint64(created.HighDateTime)<<32 | uint64(created.LowDateTime)
	return Identity{PID: pid, ProcStart: strconv.FormatUint(start, 10)}, errors.Join(err, windows.CloseHandle(h))
}

// awaitDeath does not wait: Windows has no zombies.
func awaitDeath(int) error { return nil }
