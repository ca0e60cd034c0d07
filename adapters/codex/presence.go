package codex

import (
	"cmp"
	"fmt"

	"golang.org/x/mod/semver"

	"github.com/ccbus/ccbus/events"
)

// lockingSince is the oldest version that is known to keep a writer lock.
const lockingSince = "v0.169.0"

// scene is what was seen around a thread once its rollout had been read to the end.
type scene struct {
	writer writer
	// since is when its holder took up the thread, by the clock as it is set now.
	since events.Time
	// rollout: there is one. beforeBoot: it was last written before the machine booted.
	rollout, beforeBoot bool
	// unreachable says why the thread's folder cannot be looked at.
	unreachable string
	rows        []queued
	// queueFault says why the stored queue cannot be read.
	queueFault string
	// embedded: the thread is known to run outside the app-server daemon.
	embedded   bool
	delegating bool
	wait       events.Wait
}

// conclude ends what the thread's last process left open, and reports the stored
// queue. It returns the presence, and when to look again.
func (t *tracker) conclude(s scene, now events.Time) (p events.Presence, again events.Time) {
	was := t.Writer
	same := s.writer == was || s.writer.State == lockUnreadable
	if !same {
		t.Writer, t.Since = s.writer, s.since
	}
	// Codex makes the lock file anew whenever it loads a thread.
	t.Unseen = s.writer.State == lockFree && same && (t.Unseen || t.active != 0)
	t.Locking = t.Locking || s.writer.State == lockHeld || s.writer.State == lockFree

	p = t.liveness(s)
	if p.Liveness == events.Ended || t.Task != nil && t.Task.At < p.Started {
		t.cut()
	}
	if s.queueFault == "" {
		again = t.reconcile(s.rows, was.State == lockHeld && !same, now)
	} else {
		p.Evidence, p.QueueUnread = p.Evidence+", but "+s.queueFault, true
	}
	p.Queued, p.Inbox = len(t.Queue), events.Inbox{Durable: true, Retractable: true}
	if p.Liveness == events.Alive {
		p.Activity, p.Inbox.Obstacle = t.activity(s), t.obstacle(s)
	}
	if p.Activity == events.Blocked {
		p.Wait = s.wait
	}
	return p, again
}

func (t *tracker) liveness(s scene) events.Presence {
	w := s.writer
	switch {
	case s.unreachable != "":
		return events.Presence{Evidence: s.unreachable}
	case w.State == lockUnreadable:
		return events.Presence{Evidence: w.fault}
	case w.State == lockHeld:
		holder := "a process"
		if w.PID != 0 {
			holder = fmt.Sprint("process ", w.PID)
		}
		return events.Presence{Liveness: events.Alive, Evidence: holder + " holds its writer lock", PID: w.PID, Started: t.Since}
	case t.Unseen:
		return events.Presence{Evidence: "its rollout grows, but no process that is visible from here holds its writer lock"}
	case t.Locking || semver.Compare("v"+t.Profile.Version, lockingSince) >= 0:
		return events.Presence{Liveness: events.Ended, Evidence: "no process holds its writer lock", Unresumable: !s.rollout}
	case s.beforeBoot:
		return events.Presence{Liveness: events.Ended, Evidence: "the machine has booted since its rollout was written"}
	}
	return events.Presence{Evidence: fmt.Sprintf("it has no writer lock, but Codex %s may keep none", cmp.Or(t.Profile.Version, "of an unknown version"))}
}

func (t *tracker) activity(s scene) events.Activity {
	switch {
	case t.Task != nil && s.wait.Kind != "":
		return events.Blocked
	case t.Task != nil:
		return events.Busy
	case s.queueFault != "":
		return events.Unreported
	case s.delegating:
		return events.Delegating
	}
	return events.Idle
}

func (t *tracker) obstacle(s scene) string {
	switch {
	case s.queueFault != "":
		return s.queueFault + ", so mail could run twice"
	case t.Task != nil && t.Task.Headless, t.Task == nil && t.Headless != 0 && t.Headless >= t.Since:
		return "`codex exec` takes no mail while it runs; resume the thread afterwards, or send with --wake"
	case s.embedded && !s.rollout:
		return "a thread outside Codex's daemon takes no mail before its first prompt; type one there"
	}
	return ""
}
