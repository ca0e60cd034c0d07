package claude

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/mod/semver"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// absence returns the presence of a session that no process hosts, and ends what its last process left open.
func (o *observation) absence() events.Presence {
	c, t := &o.cursor, &o.tracker
	if len(o.moved) > 0 && !o.followMove(o.moved[0]) {
		h := o.moved[0]
		return events.Presence{Liveness: events.Alive, Evidence: h.Why, PID: h.PID, Started: h.StartedAt, Activity: events.Busy, Queued: len(t.Queue)}
	}
	var busySince events.Time
	if len(o.ended) > 0 && len(o.moved) == 0 {
		h := o.ended[0]
		if len(c.Hosts) > 0 || c.Departure == "" || h.StartedAt > c.DepartedAt {
			c.Departure, c.DepartedAt, c.Unhosted = h.Why, o.Now, false
			c.Supervised, c.DiedBusy = c.Supervised || h.Job != "", h.Status == track.Busy
			// A headless run that ends normally may last have been seen busy, but it removes its entry and lets its hooks finish.
			if t.MarksStart && h.Status == track.Busy && (h.listed || h.Entrypoint == "cli" || t.Turn != nil && t.Turn.HookFailed) {
				busySince = max(h.StatusAt, h.StartedAt)
			}
		}
	}
	if !o.followParking() {
		o.keepHosts(o.parkers)
		return events.Presence{Evidence: beingParked}
	}
	if c.Supervised || o.jobs.failed.Load() {
		o.jobs.scan(o.Look)
	}
	c.Hosts = nil
	if o.grew && o.file.stamp.Time().After(o.opened) && o.Now.Sub(c.DepartedAt) > lateFlush && t.Latest > c.DepartedAt {
		c.Unhosted = true
	}
	p := o.verdict()
	if p.Liveness == events.Undetermined {
		o.LookAgain(t.Settle("", o.changedAt()))
		return p
	}
	if k := o.desktopEntry; k != nil && k.PreClear == o.ID && k.CLI != o.ID && !c.Cleared {
		c.Cleared, t.Events = true, append(t.Events, events.Superseded{By: k.CLI})
	}
	if original := o.copyOf(); original != "" && !c.Cleared {
		c.Cleared, t.Events = true, append(t.Events, events.Superseded{By: original})
	}
	t.Supervised = o.jobs.bySession.Get(o.ID).id != ""
	t.Exited(max(o.Now, t.Newest)+1, busySince)
	p.QueueExact, p.MovedTo = true, c.MovedTo
	if p.Liveness == events.Ended && o.file.path == "" && o.transcripts.covers(c.Path) {
		_, err := os.Stat(c.Path)
		p.Unresumable = errors.Is(err, fs.ErrNotExist)
	}
	return p
}

// followMove handles a process that has turned to another session, and returns false while it is too early
// to say how. /clear supersedes the old session. /resume and /branch do not, but they take its queue along.
func (o *observation) followMove(h host) bool {
	c, t := &o.cursor, &o.tracker
	clearedAt, begun := o.sessionStart(h.Session)
	cleared := clearedAt >= max(h.StartedAt, t.Latest, 1)
	if still := o.changedAt().Add(track.Quiet); o.Now < still && (!cleared || t.Turn != nil) {
		o.LookAgain(min(still, o.Now.Add(25*time.Millisecond)))
		return false
	}
	// Only a session with a conversation can be resumed, so an empty new session was begun by /clear.
	if cleared || !begun {
		t.Events = append(t.Events, events.Superseded{By: h.Session})
	} else {
		c.MovedTo = h.Session
	}
	o.replySockets.transfer(o.ID, h.Session)
	if tasks := t.SilentTasks(); len(tasks) > 0 {
		o.taskTransfers.Set(h.Session, taskTransfer{h.process(), tasks})
		o.Touch(h.Session)
	}
	t.ForgetQueue()
	c.Departure, c.DepartedAt = fmt.Sprintf("process %d now hosts session %s", h.PID, h.Session), o.Now
	return true
}

// verdict weighs the evidence about a session with no process on record.
func (o *observation) verdict() events.Presence {
	c := &o.cursor
	booted := bootedSince(cmp.Or(o.file.stamp.Modified, c.Stamp.Modified))
	own := o.desktopEntry != nil && o.desktopEntry.CLI == o.ID
	undetermined := func(why string) events.Presence { return events.Presence{Evidence: why} }
	ended := func(why string) events.Presence { return events.Presence{Liveness: events.Ended, Evidence: why} }
	if p, kept := o.supervised(); kept {
		return p
	}
	stale, original := o.staleHost(), o.copyOf()
	switch version, hidden := c.Track.Facts.Version, o.registry.namelessPath(o.Look, o.file.stamp.Time()); {
	case own && o.desktopEntry.remote():
		return undetermined("the desktop app runs it on another machine")
	case c.Unhosted && !booted:
		return undetermined("its transcript has grown with no process on record")
	case hidden != "" && c.Departure == "" && !booted:
		o.LookAgainIn(lateFlush)
		return undetermined(hidden + " cannot be read, and may be where its process is registered")
	case own:
		return events.Presence{Liveness: events.Parked, Evidence: "it has no process, and the desktop app keeps it"}
	case original != "":
		return ended("its file is a copy of the transcript of session " + string(original))
	case c.Departure != "":
		return ended(c.Departure)
	case o.file.path == "" && c.Path != "" && !o.transcripts.covers(c.Path) && !booted:
		return undetermined("the folder of its transcript is not there")
	case stale != 0:
		o.LookAgainIn(lateFlush)
		return undetermined(fmt.Sprintf("/clear began it, perhaps in process %d, which Claude Code %s may leave registered under the old id", stale, version))
	case semver.Compare("v"+version, firstRegistered) >= 0:
		return ended("Claude Code " + version + " registers every process, and it has none")
	case booted:
		return ended("the machine has booted since its transcript was last written")
	case o.file.path == "" && c.Path == "":
		return ended("it has neither a process nor a transcript")
	case version == "":
		return undetermined("no process is on record, and its transcript does not say whether its client would register one")
	default:
		return undetermined("no process is on record, but Claude Code " + version + " does not register its own")
	}
}

// copyOf returns the session whose transcript this session's file has turned out to be a copy of, or "".
func (o *observation) copyOf() events.SessionID {
	if path := o.cursor.Path; o.file.path == "" && path != "" {
		if owner := o.transcripts.sessionOf(o.Look, path); owner != o.ID {
			return owner
		}
	}
	return o.original
}

// staleHost returns the pid of an old client that may have begun this session by /clear but is still registered
// under the previous one, or zero. The sign is that the registered session has had no record since the /clear.
func (o *observation) staleHost() int {
	c := &o.cursor
	facts := &c.Track.Facts
	if c.ClearedAt == 0 || c.Departure != "" || semver.Compare("v"+facts.Version, firstFollowingClear) >= 0 {
		return 0
	}
	for _, e := range o.registry.running(func(e *entry) bool {
		return e.Version == facts.Version && e.StartedAt <= c.ClearedAt && (e.Cwd == facts.FirstCwd || projectDir(e.configDir(), e.Cwd) == o.folder())
	}) {
		if o.transcripts.ending(o.Look, o.transcripts.locate(o.Look, e.Session, "")).at <= c.ClearedAt.Add(time.Second) {
			return e.PID
		}
	}
	return 0
}

// taskTransfer is the background work that a process had started when it moved to another session, as by /clear. Only
// the first session's transcript shows the work, but its end will wake the second session.
type taskTransfer struct {
	process proc.ID
	tasks   []string
}

// adoptTasks adds the tasks that were passed to the session, except for those whose end its transcript already shows.
func (o *observation) adoptTasks(h *host) {
	var open []string
	o.taskTransfers.Compute(o.ID, func(left *taskTransfer) (keep bool) {
		if keep = left.process == h.process() && !slices.Equal(left.tasks, o.cursor.Adopted); keep {
			o.cursor.Adopted, open = left.tasks, slices.Clone(left.tasks)
		}
		return keep
	})
	if len(open) == 0 {
		return
	}
	eachRecord(o.Look, o.file.path, func(r *record.Record, _ int64) bool {
		open = slices.DeleteFunc(open, func(id string) bool { return track.ReportsOn(r, id) })
		return len(open) > 0
	})
	for _, id := range open {
		o.tracker.AdoptTask(id)
	}
}
