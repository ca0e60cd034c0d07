package codex

import (
	"cmp"
	"fmt"
	"time"

	"golang.org/x/mod/semver"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// lockingSince is the oldest version that is known to keep a writer lock.
const lockingSince = "v0.169.0"

// rolloutLostReason says why nothing can be seen of a live thread.
const rolloutLostReason = "the rollout that it writes has been deleted or replaced"

// conclude ends what the thread's last process left open, and reports the stored
// queue. It returns the presence, and when to look again.
func (t *tracker) conclude(s evidence, now events.Time) (p events.Presence, again events.Time) {
	was := t.Lock
	if s.unreachable == "" && s.lock.State != lockUnreadable {
		t.noteLock(s, now)
	}
	p = t.liveness(s)
	if s.unreachable == "" && !s.lock.inconclusive() {
		again = t.endOrphans(s, p.Liveness, now)
		t.Holders = nil
		for _, f := range s.holders {
			t.Holders = append(t.Holders, f.lock)
		}
	}
	if s.queueFault != "" {
		p.Evidence, p.QueueUnread = p.Evidence+", but "+s.queueFault, true
	} else if s.unreachable == "" {
		again = again.Sooner(t.reconcile(s, was.State == lockHeld && t.Lock != was, now))
	}
	p.Queued, p.Inbox = len(t.Queue), events.Inbox{Durable: true, Retractable: true}
	if p.Liveness == events.Alive {
		// An open turn must not seem older than the process. It could if the clock was
		// set back, or if the turn belongs to a process in another config folder.
		for _, k := range t.Tasks {
			t.Since = min(t.Since, k.At)
		}
		p.Started, p.Activity, p.Inbox.Obstacle = t.Since, t.activity(s), t.obstacle(s)
	}
	p.LostUntil = t.RolloutLostAt
	if p.Activity == events.Blocked {
		t.Prompting, t.AnsweredAt = true, min(t.AnsweredAt, now) // The clock may have been set back.
		p.Wait = s.wait
		p.Wait.Since = max(p.Wait.Since, t.AnsweredAt)
	} else if t.Prompting && p.Liveness == events.Alive && !s.unasked {
		t.Prompting, t.AnsweredAt = false, now
	}
	return p, again
}

// noteLock updates the cursor with what the lock and the files show of the thread's process.
func (t *tracker) noteLock(s evidence, now events.Time) {
	w := s.lock
	same := w == t.Lock && t.Reported.Presence != 0
	switch {
	case !same:
		if t.Lock, t.Since = w, s.since; t.active == 0 || t.HeadlessEndedAt > now {
			t.HeadlessEndedAt = 0
		}
	case t.active != 0:
		t.Since = min(t.Since, t.active)
	}
	// Codex makes the lock file anew whenever it loads a thread, and removes it when it is done.
	grew := t.active != 0 && (w.State == lockFree || w.State == lockAbsent && s.locksStamp == t.LocksStamp && len(t.Tasks) > 0)
	t.HiddenWriter = same && !s.beforeBoot && (t.HiddenWriter || grew) && len(s.locklessWriters()) == 0
	t.KeepsLock = t.KeepsLock || w.State != lockAbsent
	if t.LocksStamp = s.locksStamp; w.State != lockAbsent {
		t.LocksStamp = tail.Stamp{}
	}

	if !same || w.State != lockHeld || t.active != 0 && s.hasRollout {
		t.LostFile = nil
	}
	if lost := s.deleted || t.LostFile != nil; !lost {
		t.RolloutLostAt = 0
	} else if t.RolloutLostAt == 0 {
		t.RolloutLostAt = now
	}
	// Once the process of a fork has been quiet for copyTime, it has finished copying the parent's history.
	if w.State == lockHeld && same && now.Sub(t.Last).Abs() > copyTime*time.Millisecond {
		t.Copying = notCopied
	}
}

func (t *tracker) isSince(version string) bool {
	return semver.Compare("v"+t.Profile.Version, version) >= 0
}

func (t *tracker) liveness(s evidence) events.Presence {
	w := s.lock
	switch {
	case s.unreachable != "":
		return events.Presence{Evidence: s.unreachable}
	case w.State == lockUnreadable:
		return events.Presence{Evidence: w.fault}
	case w.State == lockHidden:
		return events.Presence{Evidence: "a process in another pid namespace, such as a container's, holds its writer lock"}
	case w.State == lockHeld:
		evidence := "a process holds its writer lock"
		if w.PID != 0 {
			evidence = fmt.Sprintf("process %d holds its writer lock", w.PID)
		}
		if t.RolloutLostAt != 0 {
			evidence += ", and " + rolloutLostReason
		}
		return events.Presence{Liveness: events.Alive, Evidence: evidence, PID: w.PID}
	case len(s.locklessWriters()) > 0:
		return events.Presence{Evidence: fmt.Sprintf("process %d has its rollout open, but holds no writer lock that is visible from here", s.locklessWriters()[0].PID)}
	case t.HiddenWriter:
		return events.Presence{Evidence: "its rollout grows, but no process that is visible from here holds its writer lock"}
	case t.KeepsLock || t.isSince(lockingSince):
		return events.Presence{Liveness: events.Ended, Evidence: "no process holds its writer lock", Unresumable: !s.hasRollout}
	case s.beforeBoot:
		return events.Presence{Liveness: events.Ended, Evidence: "the machine has booted since its rollout was written"}
	}
	return events.Presence{Evidence: fmt.Sprintf("it has no writer lock, but Codex %s may keep none", cmp.Or(t.Profile.Version, "of an unknown version"))}
}

func (t *tracker) activity(s evidence) events.Activity {
	switch {
	case t.RolloutLostAt != 0:
		return events.Unreported
	case (len(t.Tasks) > 0 || s.delegating) && s.wait.Kind != "":
		return events.Blocked
	case len(t.Tasks) > 0:
		return events.Busy
	case s.queueFault != "":
		return events.Unreported
	case s.delegating:
		return events.Delegating
	}
	return events.Idle
}

func (t *tracker) obstacle(s evidence) string {
	switch {
	case s.queueFault != "":
		return s.queueFault + ", so a message could run twice"
	case t.RolloutLostAt != 0:
		return rolloutLostReason + ", so no turn can be seen; close the thread, and resume it if a rollout is left"
	case t.anyTask(func(k *task) bool { return k.Headless }), len(t.Tasks) == 0 && t.HeadlessEndedAt != 0 && t.HeadlessEndedAt >= t.Since:
		return "`codex exec` takes no message while it runs; afterwards resume the thread, or run `ccbus wake`"
	case s.embedded && !s.hasRollout:
		return "a thread outside Codex's daemon takes no message before its first prompt; type one there"
	}
	return ""
}
