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
	// since is when the process loaded the thread, and started is when the process began, by the clock as it is set now.
	since, started events.Time
	// has reports whether a rollout file is in the holder's config folder, so that the holder could be writing it.
	has func(path string) bool
}

// locklessWriter is a process that has a thread's rollout open for writing, but holds no lock that ccbus can see.
// It is an old version of Codex, or a Codex with a config folder of its own.
type locklessWriter struct {
	proc.ID
	started events.Time
}

// mayRun reports whether a holder could have started a task that the tracker has just read.
func (t *tracker) mayRun(h holder, k *task) bool {
	since := h.since
	if k.ClockSetBack { // The lock file's time is from before the clock was set back.
		since = h.started
	}
	return h.has(k.File) && (k.At >= since || slices.Contains(t.Holders, h.writerLock))
}

// assignHolders records which holders may be running a task. It is done once, so later changes of the clock do not matter.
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

// hasProcess reports whether any process that may be running the task is still alive.
func (k *task) hasProcess(s evidence) bool {
	if slices.ContainsFunc(s.holders, func(h holder) bool { return slices.Contains(k.Holders, h.writerLock) }) {
		return true
	}
	return slices.ContainsFunc(s.locklessWriters(), func(other locklessWriter) bool {
		if k.Home != "" && len(k.Holders) > 0 { // A bus message goes only to a holder, whose lock file may be gone by now.
			return slices.ContainsFunc(k.Holders, func(w writerLock) bool { return w.process() == other.ID })
		}
		return other.started <= k.At
	})
}

// endOrphans ends the tasks whose end record will never be read. It returns when to look again, or zero.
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
