package proc

import (
	"errors"
	"fmt"
	"io/fs"
)

// Lock is the state of a file's lock.
type Lock struct {
	Held bool
	// PID is the process that took the lock, or 0 where the system does not
	// say, as macOS and Windows do not.
	PID int
	// Shared: the lock is known to be a shared one, which others may hold too.
	Shared bool
}

// LockHolder says whether the file at path is locked. It never takes the lock,
// which could make its rightful owner fail. A file that does not exist is not
// locked. An error means that the state is unknown.
//
// Inside a Linux pid namespace, a lock taken outside it is invisible.
func LockHolder(path string) (Lock, error) {
	lock, err := lockHolder(path)
	if err != nil && !errors.Is(err, errNoLockFile) {
		return Lock{}, fmt.Errorf("cannot tell whether %s is locked: %w", path, err)
	}
	return lock, nil
}

var errNoLockFile = errors.New("no lock file")

// lockFileError tells a missing lock file from other missing files, such as
// /proc/locks, whose absence proves nothing.
func lockFileError(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errNoLockFile
	}
	return err
}
