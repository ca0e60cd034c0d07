package service

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
)

// asideFor is how long a store stays that was set aside. The next compaction then comes within the day.
const asideFor = 18 * time.Hour

// RestoreMembership writes the membership again if its file has been deleted.
func (s *Service) RestoreMembership() error {
	// A join or a leave can take long, and writes the file itself.
	if !s.membership.changing.TryLock() {
		return nil
	}
	defer s.membership.changing.Unlock()
	if s.membership.saved == nil {
		return nil
	}
	return s.membership.saved.Restore(s.Paths)
}

// EraseCopies erases what may quote a message outside the store, from before a time: the lines of
// the daemon's own log, and the stores that were set aside.
func (s *Service) EraseCopies(before events.Time) error {
	return errors.Join(
		s.Store.RemoveAside(max(before, engine.Now().Add(-asideFor))),
		trimLog(s.Paths.DaemonLog(), before), trimLog(s.Paths.DaemonLog()+".old", before))
}

// trimLog drops what a log file has ahead of its first line from a time or later. It rewrites
// the file in place, since the daemon has that open for appending.
func trimLog(path string, before events.Time) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var old, undated int
	for line := range bytes.Lines(data) {
		stamp, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("time=")), []byte(" "))
		at, unparsed := time.Parse(time.RFC3339, string(stamp))
		if unparsed == nil && events.At(at) >= before {
			break
		}
		if undated += len(line); unparsed == nil || old > 0 {
			old = undated
		}
	}
	if err != nil || old == 0 {
		return err
	}
	return os.WriteFile(path, data[old:], 0o600)
}
