package codex

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// holder is a process that holds a thread's lock in one config folder.
type holder struct {
	writerLock
	home string
	// since is when it took up the thread, and started when it began, by the clock as it is set now.
	since, started events.Time
	// has reports whether it could be writing a file.
	has func(path string) bool
}

// locklessWriter is a process that has a thread's rollout open for writing, and no lock
// that can be seen: an old version, or one with a config folder of its own.
type locklessWriter struct {
	proc.ID
	started events.Time
}

// mayRun reports whether a holder could have begun a task that is new to the tracker.
func (t *tracker) mayRun(h holder, k *task) bool {
	since := h.since
	if k.ClockSetBack { // The lock's time is by the clock as it was.
		since = h.started
	}
	return h.has(k.File) && (k.At >= since || slices.Contains(t.Holders, h.writerLock))
}

// assignHolders notes who may be running a task. From then on no clock is asked.
func (t *tracker) assignHolders(k *task, holders []holder) {
	able := slices.DeleteFunc(slices.Clone(holders), func(h holder) bool { return !t.mayRun(h, k) })
	if i := slices.IndexFunc(able, func(h holder) bool { return h.home == k.Home }); i >= 0 {
		able = able[i : i+1]
	}
	for _, h := range able {
		k.Holders = append(k.Holders, h.writerLock)
	}
	k.HoldersAssigned = true
}

// hasProcess reports whether a process that may be running a task is still there.
func (k *task) hasProcess(s evidence) bool {
	if slices.ContainsFunc(s.holders, func(h holder) bool { return slices.Contains(k.Holders, h.writerLock) }) {
		return true
	}
	return slices.ContainsFunc(s.locklessWriters(), func(other locklessWriter) bool {
		if k.Home != "" && len(k.Holders) > 0 { // Mail goes only to a holder, whose lock file may have been deleted since.
			return slices.ContainsFunc(k.Holders, func(w writerLock) bool { return w.process() == other.ID })
		}
		return other.started <= k.At
	})
}

// endOrphans ends the tasks that no process will end. It returns when to look again.
func (t *tracker) endOrphans(s evidence, liveness events.Liveness, now events.Time) (again events.Time) {
	for _, k := range slices.Clone(t.Tasks) {
		if s.unreachable != "" || s.lock.inconclusive() {
			break
		}
		if !k.HoldersAssigned {
			t.assignHolders(k, s.holders)
		}
		switch {
		case (liveness != events.Undetermined || len(k.Holders) > 0) && !k.hasProcess(s):
			t.endUnfinished(k)
		case t.RolloutLostAt != 0 && slices.Contains(k.Holders, s.lock):
			// The file may be on its way back.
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
