package codex

import (
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// openRollouts caches which processes have rollouts open for writing. Finding that out means looking at every
// process, so all threads share one list for a short while. It is safe for concurrent use.
type openRollouts struct {
	mu       sync.Mutex
	listedAt time.Time
	files    []proc.OpenFile
}

// writersOf returns the processes that have a file open for writing.
func (c *openRollouts) writersOf(path string) (pids []int) {
	written := tail.StampOf(path).Time()
	if proc.BootedSince(written) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// File times are coarse, so a write that is dated just before the list was made may have come after it.
	if recent := written.Add(changeRecheck); time.Since(c.listedAt) > lockRecheck || recent.After(c.listedAt) && time.Until(written) <= 0 {
		c.listedAt = time.Now()
		c.files = proc.FilesWritten(isRollout)
	}
	isIt := func(f proc.OpenFile) bool { return f.Is(path) }
	for _, f := range c.files {
		if filepath.Base(f.Path) != filepath.Base(path) {
			continue
		}
		if now, _ := proc.FilesWrittenBy(f.PID, isRollout); slices.ContainsFunc(now, isIt) {
			pids = append(pids, f.PID)
		}
	}
	return pids
}

// locklessWriters returns the processes that write the thread's files without holding its lock.
func (v *visit) locklessWriters(files []rolloutFile, holders []holder) (found []locklessWriter) {
	for _, p := range files {
		for _, pid := range v.adapter.openRollouts.writersOf(p.path) {
			id, err := proc.Identify(pid)
			if err != nil || slices.ContainsFunc(holders, func(h holder) bool { return h.PID == pid }) {
				continue
			}
			started, _ := proc.StartTime(pid) // With no start time, the process counts as old enough to run any task.
			found = append(found, locklessWriter{proc.ID{PID: pid, Start: id.Start}, events.At(started)})
			v.LookAgainIn(lockRecheck)
		}
	}
	return found
}
