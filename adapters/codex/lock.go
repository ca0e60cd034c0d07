package codex

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const (
	locksDir   = "thread-writer-locks"
	lockSuffix = ".lock"
	// coordinationLock is the file that Codex locks before it takes a thread's lock.
	coordinationLock = ".coordination.lock"
	probeTimeout     = time.Second
)

type lockState uint8

const (
	lockAbsent lockState = iota
	lockFree
	lockHeld
	lockUnreadable
	// lockHidden: the lock is held by a process that ccbus cannot see, such as one in another pid namespace.
	lockHidden
)

// writerLock is the state of a thread's lock file, which a Codex process holds for as long as it has the thread loaded.
type writerLock struct {
	State lockState `msgpack:"s,omitempty"`
	// Made is the lock file's modification time.
	Made events.Time `msgpack:"m,omitempty"`
	// PID and Start identify the holder, where the system names it.
	PID   int    `msgpack:"p,omitempty"`
	Start string `msgpack:"t,omitempty"`

	fault string
}

// inconclusive reports whether the lock leaves it open which process has the thread, if any.
func (w writerLock) inconclusive() bool { return w.State == lockUnreadable || w.State == lockHidden }

// startOf returns when a process began, or zero. The value changes when the system clock is set.
func startOf(look *tail.Look, pid int) events.Time {
	started, err := proc.StartTime(pid)
	look.NoteShortage(err) // Not every system names a lock's holder.
	return events.At(started)
}

// loadedAt returns when the holder loaded the thread. A daemon may do that many times, and makes a new lock file each time.
func (w writerLock) loadedAt(look *tail.Look, now events.Time) events.Time {
	if w.Made.Sub(now) > maxClockSkew { // The clock was set back after the lock file was made.
		return max(startOf(look, w.PID), 1)
	}
	return max(w.Made, startOf(look, w.PID))
}

func (w writerLock) process() proc.ID { return proc.ID{PID: w.PID, Start: w.Start} }

// asKnown returns the known lock that differs from w only in that one of them lacks the holder's start time, or else w.
// A process that /proc begins or ceases to show is not another process.
func (w writerLock) asKnown(known []writerLock) writerLock {
	for _, k := range known {
		if k.State == w.State && k.Made == w.Made && k.PID == w.PID && (k.Start == "") != (w.Start == "") {
			return k
		}
	}
	return w
}

// lockOf returns the state of a thread's lock. It tries to take the lock only where the system may not show the holder.
func (h *home) lockOf(look *tail.Look, id events.SessionID) writerLock {
	path := filepath.Join(h.dir, locksDir, string(id)+lockSuffix)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return writerLock{}
	}
	look.Note(err)
	var lock proc.Lock
	if err == nil {
		lock, err = proc.LockHolder(path)
	}
	// Codex's own lock is exclusive, so a shared lock is only somebody's probe.
	state := lockFree
	if err == nil && (!lock.Held || lock.Shared) && proc.LocksMayBeHidden() {
		if state, err = probe(path); state == lockHidden {
			lock, err = proc.LockHolder(path) // A visible process may have taken the lock meanwhile.
		}
	}
	if look.NoteShortage(err); err != nil {
		return writerLock{State: lockUnreadable, fault: err.Error()}
	}
	made := events.At(info.ModTime())
	if !lock.Held || lock.Shared {
		return writerLock{State: state, Made: made}
	}
	w := writerLock{State: lockHeld, Made: made, PID: lock.PID}
	holder, err := proc.Identify(lock.PID)
	look.NoteShortage(err)
	w.Start = holder.Start
	return w
}

// probe finds out whether a lock is held by trying to take a shared lock. A Codex that resumed the thread at that
// moment would fail, so probe first takes the coordination lock, for which Codex waits.
func probe(path string) (lockState, error) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	coordination := flock.New(filepath.Join(filepath.Dir(path), coordinationLock), flock.SetFlag(os.O_RDONLY))
	defer coordination.Close()
	if _, err := coordination.TryLockContext(ctx, time.Millisecond); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return lockUnreadable, fmt.Errorf("cannot tell whether %s is locked: %w", path, err)
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	switch free, err := lock.TryRLock(); {
	case free, errors.Is(err, fs.ErrNotExist):
		return lockFree, nil
	case err != nil:
		return lockUnreadable, fmt.Errorf("cannot tell whether %s is locked: %w", path, err)
	}
	return lockHidden, nil
}
