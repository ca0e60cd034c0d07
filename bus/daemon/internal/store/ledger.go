package store

import (
	"encoding/binary"
	"os"
	"sync"
)

// marks say how far the store has come. Each is noted only once it is true of the disk.
type marks struct {
	LogEnd, ViewsEnd uint64
	// Base is the position of the base snapshot. The log has every frame after Hole.
	Base, Hole Position
}

// ledger keeps the marks in a file beside the store, so that a start can tell what the store has lost
// from what was never written. It is not fsynced: marks that are behind, or missing, raise no alarm.
type ledger struct {
	path string
	mu   sync.Mutex
	marks
}

// load reports whether the file has marks.
func (l *ledger) load() bool {
	_, err := binary.Decode(readChecked(l.path), binary.BigEndian, &l.marks)
	return err == nil
}

func (l *ledger) get() marks {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.marks
}

// note changes the marks. It writes over the file in place, which takes no room on the disk and cannot be cut by a kill.
func (l *ledger) note(change func(*marks)) { l.write(0, change) }

// allow is note for marks that excuse what is about to be done, and so must be on disk first.
func (l *ledger) allow(change func(*marks)) { l.write(os.O_SYNC, change) }

func (l *ledger) write(flag int, change func(*marks)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.marks)
	if file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|flag, 0o600); err == nil {
		_, _ = file.Write(checked(l.marks))
		_ = file.Close()
	}
}
