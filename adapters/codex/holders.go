package codex

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// assignHolders records which holders of the lock could have started a task. It is done once, so later changes of the clock do not matter.
func (t *tracker) assignHolders(k *task, holders []folder) {
	for _, f := range holders {
		if k.ClockSetBack { // The lock file's time is from before the clock was set back.
			f.since = startOf(t.look, f.lock.PID)
		}
		if !f.has(k.File) || k.At < f.since && !slices.Contains(t.Holders, f.lock) {
			continue
		}
		if f.home.dir == k.Home {
			k.Holders = []writerLock{f.lock}
			break
		}
		k.Holders = append(k.Holders, f.lock)
	}
	k.HoldersAssigned = true
}

// hasProcess reports whether any process that may be running the task is still alive.
func (k *task) hasProcess(look *tail.Look, s evidence) bool {
	if slices.ContainsFunc(s.holders, func(f folder) bool { return slices.Contains(k.Holders, f.lock) }) {
		return true
	}
	return slices.ContainsFunc(s.locklessWriters(), func(other proc.ID) bool {
		if k.Home != "" && len(k.Holders) > 0 { // A bus message goes only to a holder, whose lock file may be gone by now.
			return slices.ContainsFunc(k.Holders, func(w writerLock) bool { return w.process() == other })
		}
		return startOf(look, other.PID) <= k.At // With no start time, the process counts as old enough to run any task.
	})
}

// endOrphans ends the tasks whose end record will never be read. It returns when to look again, or zero.
func (t *tracker) endOrphans(s evidence, liveness events.Liveness, now events.Time) (again events.Time) {
	for _, k := range slices.Clone(t.Tasks) {
		if !k.HoldersAssigned {
			t.assignHolders(k, s.holders)
		}
		switch {
		case (liveness != events.Undetermined || len(k.Holders) > 0) && !k.hasProcess(t.look, s):
			t.endUnfinished(k)
		case t.RolloutLostAt != 0 && slices.Contains(k.Holders, s.lock):
			// The rollout may only be missing for a moment, as while it is moved, so the task is not ended at once.
			if k.EndMayBeLost = true; now.Sub(t.RolloutLostAt).Abs() >= leaveGrace {
				t.endUnfinished(k)
			}
			again = again.Sooner(t.RolloutLostAt.Add(leaveGrace))
		case k.timedOut(now):
			t.abandon(k)
		case k.Overtaken:
			again = again.Sooner(k.LastAt.Add(maxSilence) + 1)
		}
	}
	return again
}

// openRollouts caches which processes have rollouts open for writing. Finding that out means looking at every
// process, so all threads share one list for a short while. It is safe for concurrent use.
type openRollouts struct {
	mu       sync.Mutex
	listedAt time.Time
	files    []proc.OpenFile
}

// writersOf returns the processes that have a file open for writing.
func (c *openRollouts) writersOf(look *tail.Look, path string) (pids []int) {
	written := look.Stamp(path).Time()
	if proc.BootedSince(written) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// File times are coarse, so a write that is dated just before the list was made may have come after it.
	if recent := written.Add(changeRecheck); time.Since(c.listedAt) > lockRecheck || recent.After(c.listedAt) && time.Until(written) <= 0 {
		began := time.Now()
		files, err := proc.FilesWritten(isRollout)
		if tail.IsShortage(err) {
			look.Fail(fmt.Errorf("the open files of other processes cannot be listed: %s", events.Preview(err.Error())))
			return nil
		}
		c.listedAt, c.files = began, files
	}
	isIt := func(f proc.OpenFile) bool { return f.Is(path) }
	for _, f := range c.files {
		if filepath.Base(f.Path) != filepath.Base(path) {
			continue
		}
		now, err := proc.FilesWrittenBy(f.PID, isRollout)
		if look.NoteShortage(err); slices.ContainsFunc(now, isIt) {
			pids = append(pids, f.PID)
		}
	}
	return pids
}

// locklessWriters returns the processes that have the thread's files open for writing, but hold no lock that ccbus
// can see. Each is an old version of Codex, or a Codex with a config folder of its own.
func (v *visit) locklessWriters(holders []folder) (found []proc.ID) {
	for _, p := range v.files {
		for _, pid := range v.adapter.openRollouts.writersOf(v.Look, p.path) {
			id, err := proc.Identify(pid)
			if v.Look.NoteShortage(err); err != nil || slices.ContainsFunc(holders, func(f folder) bool { return f.lock.PID == pid }) {
				continue
			}
			found = append(found, proc.ID{PID: pid, Start: id.Start})
			v.LookAgainIn(lockRecheck)
		}
	}
	return found
}
