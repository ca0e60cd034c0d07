package proc

import (
	"os"

	"golang.org/x/sys/unix"
)

// lockHolder relies on macOS keeping flock and fcntl locks in one list, so that
// F_GETLK reports a flock, with pid -1.
func lockHolder(path string) (Lock, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return Lock{}, lockFileError(err)
	}
	defer f.Close()
	query := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &query); err != nil || query.Type == unix.F_UNLCK {
		return Lock{}, err
	}
	return Lock{Held: true, PID: max(int(query.Pid), 0)}, nil
}
