package codex

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// holder is a process that holds a thread's lock in one config folder.
type holder struct {
	writer
	home string
	// since is when it took up the thread, and started when it began, by the clock as it is set now.
	since, started events.Time
	// has reports whether it could be writing a file.
	has func(path string) bool
}

// stranger is a process that has a thread's rollout open for writing, and no lock
// that can be seen: an old version, or one with a config folder of its own.
type stranger struct {
	proc.ID
	started events.Time
}

// mayRun reports whether a holder could have begun a task that is new to the tracker.
func (t *tracker) mayRun(h holder, k *task) bool {
	since := h.since
	if k.Stepped { // The lock's time is by the clock as it was.
		since = h.started
	}
	return h.has(k.File) && (k.At >= since || slices.Contains(t.Holders, h.writer))
}

// place notes who may be running a task. From then on no clock is asked.
func (t *tracker) place(k *task, holders []holder) {
	able := slices.DeleteFunc(slices.Clone(holders), func(h holder) bool { return !t.mayRun(h, k) })
	if i := slices.IndexFunc(able, func(h holder) bool { return h.home == k.Home }); i >= 0 {
		able = able[i : i+1]
	}
	for _, h := range able {
		k.Holders = append(k.Holders, h.writer)
	}
	k.Placed = true
}

// hosted reports whether a process that may be running a task is still there.
func (k *task) hosted(s scene) bool {
	if slices.ContainsFunc(s.holders, func(h holder) bool { return slices.Contains(k.Holders, h.writer) }) {
		return true
	}
	return slices.ContainsFunc(s.strangers(), func(other stranger) bool {
		if k.Home != "" && len(k.Holders) > 0 { // Mail goes only to a holder, whose lock file may have been deleted since.
			return slices.ContainsFunc(k.Holders, func(w writer) bool { return w.process() == other.ID })
		}
		return other.started <= k.At
	})
}

// endOrphans ends the tasks that no process will end. It returns when to look again.
func (t *tracker) endOrphans(s scene, liveness events.Liveness, now events.Time) (again events.Time) {
	for _, k := range slices.Clone(t.Tasks) {
		if s.unreachable != "" || s.writer.blind() {
			break
		}
		if !k.Placed {
			t.place(k, s.holders)
		}
		switch {
		case (liveness != events.Undetermined || len(k.Holders) > 0) && !k.hosted(s):
			t.cut(k)
		case t.SeveredAt != 0 && slices.Contains(k.Holders, s.writer):
			// The file may be on its way back.
			if k.Unfollowed = true; now.Sub(t.SeveredAt).Abs() >= leaveGrace {
				t.cut(k)
			}
			again = again.Sooner(t.SeveredAt.Add(leaveGrace))
		case k.lapsed(now):
			t.abandon(k)
		case k.Overtaken:
			again = again.Sooner(k.Seen.Add(patience) + 1)
		}
	}
	return again
}
