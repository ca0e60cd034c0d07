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

	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

const (
	// firstRegistered is the first version that always keeps a registry entry.
	firstRegistered = "v2.1.116"
	// The client takes 30 messages at once, then one every 2 s. Two are left to spare.
	burst, refill = 28, 2000
	// lateFlush is how long after a process left its session that its records may still arrive.
	lateFlush = 5 * time.Second
)

func bootedSince(unixNano int64) bool {
	return unixNano > 0 && proc.BootedSince(time.Unix(0, unixNano))
}

// presence says what hosts the session, once its transcript has been read to the end.
// decided is false if that takes another look.
func (o *observation) presence(g gate) (p events.Presence, decided bool) {
	if o.host() == nil {
		// The registry is read again before anything is called gone.
		known := len(o.ended) + len(o.moved)
		o.registry.scan(len(o.cursor.Hosts) > 0 || o.grew)
		ended := o.ended
		if o.findHosts(); o.host() != nil || len(o.ended)+len(o.moved) > known {
			o.keepHosts(slices.Concat(o.hosts, o.moved, o.ended))
			o.lookAgain(o.now)
			return p, false
		}
		o.ended = ended
		return o.absence(), true
	}
	o.keepHosts(o.hosts)
	o.cursor.Unhosted, o.cursor.Departure = false, ""
	h, t := o.host(), &o.tracker
	t.Handover()
	status := o.status()
	o.lookAgain(t.Settle(status, o.changedAt()))
	p = events.Presence{Evidence: h.Why, PID: h.PID, Started: h.StartedAt, Queued: len(t.Queue)}
	if h.State != proc.Alive {
		return p, true
	}
	p.Liveness, p.QueueExact = events.Alive, h.Status != "" && !t.Scheduled
	p.Background = status == track.Shell || len(t.Tasks) > 0 && status != track.Idle
	switch {
	case status == track.Waiting:
		p.Activity, p.Wait = events.Blocked, t.Wait(h.WaitingFor)
		p.Wait.Since = h.StatusAt
	case status == track.Busy && t.Turn == nil && t.Delegating():
		p.Activity = events.Delegating
	case status == track.Busy:
		p.Activity = events.Busy
	case status.AtRest(), !h.listed && h.Status != "":
		// Without its registry file, the transcript alone says whether a turn is open.
		p.Activity = events.Idle
		for _, each := range o.hosts {
			p.IdleSince = max(p.IdleSince, each.StatusAt)
		}
	}
	p.Inbox = events.Inbox{Eager: h.Entrypoint == "sdk-cli", Guarded: g.guarded, Burst: burst, Refill: refill}
	p.Inbox.Gate, p.Inbox.GateFix = g.effect(t.Facts.Mode)
	if h.Socket == "" && (h.Status != "" || o.now.Sub(h.StartedAt) > lateFlush) {
		p.Inbox.Obstacle = "the session has no inbox socket: it runs with --bare, or its Claude Code is too old to take messages; update it and resume the session"
	} else if h.Socket == "" {
		o.lookAgain(h.StartedAt.Add(lateFlush + time.Millisecond))
	}
	return p, true
}

func (o *observation) keepHosts(hosts []host) {
	o.cursor.Hosts = nil
	for _, h := range hosts {
		o.cursor.Hosts = append(o.cursor.Hosts, h.entry)
	}
}

// status is what the registry says now. Of two processes, one that is at work counts.
func (o *observation) status() (status track.Status) {
	for i, h := range o.hosts {
		if h.listed && (i == 0 || h.Status == track.Busy && status.AtRest()) {
			status = h.Status
		}
	}
	return status
}

// changedAt is when the session's files last changed. One that is stamped in the
// future has not changed since the adapter last saw it do so.
func (o *observation) changedAt() events.Time {
	latest := o.file.stamp.Modified
	for _, h := range slices.Concat(o.hosts, o.moved) {
		latest = max(latest, h.stamp.Modified)
	}
	at := events.At(time.Unix(0, latest))
	if at > o.now.Add(time.Second) {
		if o.future.modified != latest || o.future.at > o.now {
			o.future = sighted{latest, o.now}
		}
		return o.future.at
	}
	return min(at, o.now)
}

// absence says what it means that no process hosts the session.
func (o *observation) absence() events.Presence {
	c, t := &o.cursor, &o.tracker
	if len(o.moved) > 0 && !o.followMove(o.moved[0]) {
		h := o.moved[0]
		return events.Presence{Liveness: events.Alive, Evidence: h.Why, PID: h.PID, Started: h.StartedAt, Activity: events.Busy, Queued: len(t.Queue)}
	}
	busy := false
	if len(o.ended) > 0 && len(o.moved) == 0 {
		h := o.ended[0]
		if len(c.Hosts) > 0 || c.Departure == "" || h.StartedAt > c.DepartedAt {
			c.Departure, c.DepartedAt, c.Unhosted = h.Why, o.now, false
			// A run that ends by itself may be seen busy to the last, but removes its entry and lets its hooks finish.
			busy = h.Status == track.Busy && (h.listed || h.Entrypoint == "cli" || t.Turn != nil && t.Turn.HookFailed)
		}
	}
	c.Hosts = nil
	if o.grew && o.file.stamp.Time().After(o.opened) && o.now.Sub(c.DepartedAt) > lateFlush && t.Latest > c.DepartedAt {
		c.Unhosted = true
	}
	p := o.verdict()
	if p.Liveness == events.Undetermined {
		o.lookAgain(t.Settle("", o.changedAt()))
		return p
	}
	if k := o.card; k != nil && k.PreClear == o.id && k.CLI != o.id && !c.Cleared {
		c.Cleared, t.Events = true, append(t.Events, events.Superseded{By: k.CLI})
	}
	t.Exited(max(o.now, t.Newest)+1, busy && t.Modern)
	p.QueueExact = true
	if p.Liveness == events.Ended && o.file.path == "" && o.transcripts.covers(c.Path) {
		_, err := os.Stat(c.Path)
		p.Unresumable = errors.Is(err, fs.ErrNotExist)
	}
	return p
}

// followMove reports whether it is clear by now what a process did with the session
// that it left: /clear hands it on, and /resume does not.
func (o *observation) followMove(h host) bool {
	c, t := &o.cursor, &o.tracker
	clearedAt, begun := o.head(h.Session)
	cleared := clearedAt >= max(h.StartedAt, t.Latest, 1)
	if still := o.changedAt().Add(track.Still); o.now < still && (!cleared || t.Turn != nil) {
		o.lookAgain(min(still, o.now.Add(25*time.Millisecond)))
		return false
	}
	// Only a session that has a conversation can be resumed.
	if cleared || !begun {
		o.inboxes.handOn(o.id, h.Session)
		t.Events = append(t.Events, events.Superseded{By: h.Session})
		t.Abandon()
	}
	c.Departure, c.DepartedAt = fmt.Sprintf("process %d now hosts session %s", h.PID, h.Session), o.now
	return true
}

// verdict weighs the evidence about a session with no process on record.
func (o *observation) verdict() events.Presence {
	c := &o.cursor
	booted := bootedSince(cmp.Or(o.file.stamp.Modified, c.Stamp.Modified))
	own := o.card != nil && o.card.CLI == o.id
	undetermined := func(why string) events.Presence { return events.Presence{Evidence: why} }
	ended := func(why string) events.Presence { return events.Presence{Liveness: events.Ended, Evidence: why} }
	switch version, hidden := c.Track.Facts.Version, o.registry.blindSpot(o.file.stamp.Time()); {
	case own && o.card.remote():
		return undetermined("the desktop app runs it on another machine")
	case c.Unhosted && !booted:
		return undetermined("its transcript has grown with no process on record")
	case hidden != "" && c.Departure == "" && !booted:
		o.lookAgain(o.now.Add(lateFlush))
		return undetermined(hidden + " cannot be read, and may be where its process is registered")
	case own:
		return events.Presence{Liveness: events.Parked, Evidence: "it has no process, and the desktop app keeps it"}
	case c.Departure != "":
		return ended(c.Departure)
	case o.file.path == "" && c.Path != "" && !o.transcripts.covers(c.Path) && !booted:
		return undetermined("the folder of its transcript is not there, or is no longer in claude.dirs")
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
