package codex

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

const (
	locksDir   = "thread-writer-locks"
	lockSuffix = ".lock"
)

type lockState uint8

const (
	lockAbsent lockState = iota
	lockFree
	lockHeld
	lockUnreadable
)

// writer is the state of the lock that a thread's host holds from load to unload.
type writer struct {
	State lockState `msgpack:"s,omitempty"`
	// Made is the lock file's modification time.
	Made events.Time `msgpack:"m,omitempty"`
	// PID and Start identify the holder, where the system names it.
	PID   int    `msgpack:"p,omitempty"`
	Start string `msgpack:"t,omitempty"`

	fault string
}

// takenUp returns when the holder took up the thread, which one daemon does many
// times. It moves when the clock is set.
func (w writer) takenUp() events.Time {
	started, _ := proc.StartTime(w.PID) // Without it, Made stands.
	return max(w.Made, events.At(started))
}

func (w writer) process() proc.ID { return proc.ID{PID: w.PID, Start: w.Start} }

func (h *home) lockPath(id events.SessionID) string {
	return filepath.Join(h.dir, locksDir, string(id)+lockSuffix)
}

// writerOf looks at a thread's lock without taking it.
func (h *home) writerOf(id events.SessionID) writer {
	path := h.lockPath(id)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return writer{}
	}
	var lock proc.Lock
	if err == nil {
		lock, err = proc.LockHolder(path)
	}
	if err != nil {
		return writer{State: lockUnreadable, fault: err.Error()}
	}
	made := events.At(info.ModTime())
	if !lock.Held {
		return writer{State: lockFree, Made: made}
	}
	w := writer{State: lockHeld, Made: made, PID: lock.PID}
	if holder, err := proc.Identify(lock.PID); err == nil {
		w.Start = holder.Start
	}
	return w
}

func (h *home) controlSocket() (string, error) {
	// The link is short enough for a socket address only once it is resolved.
	return filepath.EvalSymlinks(filepath.Join(h.dir, "app-server-control", "app-server-control.sock"))
}

// embedded reports whether w is known not to be the app-server daemon. The first
// client of a daemon lends its name to the user's later threads, so ccbus keeps
// away from one that may have had none.
func (h *home) embedded(w writer) bool {
	if _, err := h.controlSocket(); err != nil {
		return true
	}
	var daemon struct {
		PID int `json:"pid"`
	}
	data, err := os.ReadFile(filepath.Join(h.dir, "app-server-daemon", "daemon.pid"))
	return err == nil && json.Unmarshal(data, &daemon, lenient) == nil && w.PID != 0 && w.PID != daemon.PID
}
