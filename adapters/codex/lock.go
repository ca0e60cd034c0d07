package codex

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

const (
	locksDir   = "thread-writer-locks"
	lockSuffix = ".lock"
	// coordinationLock is what Codex takes before it takes a thread's lock.
	coordinationLock = ".coordination.lock"
	probeTimeout     = time.Second
)

type lockState uint8

const (
	lockAbsent lockState = iota
	lockFree
	lockHeld
	lockUnreadable
	// lockHidden: it is held, by a process that cannot be seen from here.
	lockHidden
)

// writerLock is the state of the lock that a thread's host holds from load to unload.
type writerLock struct {
	State lockState `msgpack:"s,omitempty"`
	// Made is the lock file's modification time.
	Made events.Time `msgpack:"m,omitempty"`
	// PID and Start identify the holder, where the system names it.
	PID   int    `msgpack:"p,omitempty"`
	Start string `msgpack:"t,omitempty"`

	fault string
}

// inconclusive reports whether nothing can be said of the lock's process.
func (w writerLock) inconclusive() bool { return w.State == lockUnreadable || w.State == lockHidden }

// started returns when the holder began, or zero. It moves when the clock is set.
func (w writerLock) started() events.Time {
	started, _ := proc.StartTime(w.PID) // Not every system names the holder.
	return events.At(started)
}

// loadedAt returns when the holder took up the thread, which one daemon does many times.
func (w writerLock) loadedAt(now events.Time) events.Time {
	if w.Made.Sub(now) > maxClockSkew { // The clock has been set back since.
		return max(w.started(), 1)
	}
	return max(w.Made, w.started())
}

func (w writerLock) process() proc.ID { return proc.ID{PID: w.PID, Start: w.Start} }

func (h *home) lockPath(id events.SessionID) string {
	return filepath.Join(h.dir, locksDir, string(id)+lockSuffix)
}

// lockOf looks at a thread's lock. It touches one only where looking cannot tell.
func (h *home) lockOf(id events.SessionID) writerLock {
	path := h.lockPath(id)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return writerLock{}
	}
	var lock proc.Lock
	if err == nil {
		lock, err = proc.LockHolder(path)
	}
	// Codex's lock is exclusive, so a shared one is a probe.
	state := lockFree
	if err == nil && (!lock.Held || lock.Shared) && proc.LocksMayBeHidden() {
		if state, err = probe(path); state == lockHidden {
			lock, err = proc.LockHolder(path) // A process in sight may have taken it meanwhile.
		}
	}
	if err != nil {
		return writerLock{State: lockUnreadable, fault: err.Error()}
	}
	made := events.At(info.ModTime())
	if !lock.Held || lock.Shared {
		return writerLock{State: state, Made: made}
	}
	w := writerLock{State: lockHeld, Made: made, PID: lock.PID}
	if holder, err := proc.Identify(lock.PID); err == nil {
		w.Start = holder.Start
	}
	return w
}

// probe tells whether a lock is held by trying to share it. That would make a Codex
// fail that resumes the thread just then, so it is done as Codex does it: under
// the coordination lock, for which Codex waits.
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

func (h *home) controlSocket() (string, error) {
	// The link is short enough for a socket address only once it is resolved.
	return filepath.EvalSymlinks(filepath.Join(h.dir, "app-server-control", "app-server-control.sock"))
}

// embedded reports whether w is known not to be the app-server daemon. The first
// client of a daemon lends its name to the user's later threads, so ccbus keeps
// away from one that may have had none.
func (h *home) embedded(w writerLock) bool {
	if _, err := h.controlSocket(); err != nil {
		return true
	}
	var daemon struct {
		PID int `json:"pid"`
	}
	data, err := os.ReadFile(filepath.Join(h.dir, "app-server-daemon", "daemon.pid"))
	return err == nil && json.Unmarshal(data, &daemon, lenient) == nil && w.PID != 0 && w.PID != daemon.PID
}
