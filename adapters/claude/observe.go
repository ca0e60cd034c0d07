package claude

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// observation is one look at one session.
type observation struct {
	*Adapter
	id           events.SessionID
	now          events.Time
	cursor       cursor
	tracker      track.Tracker
	desktopEntry *desktopEntry
	// file is the one of files that the session is followed in.
	file  transcriptFile
	files []transcriptFile
	// original is the session of which this one is no more than a copy.
	original events.SessionID
	seen     uuids
	future   futureStamp
	// grew: a transcript that had been read before has gone on.
	grew  bool
	again events.Time
	// unreadable says why the transcript could not be read to its end.
	unreadable error

	// hosts are alive or may be, the best first. ended have ended, and moved host another session now.
	// parkers have parked it, and host nothing.
	hosts, ended, moved, parkers []host
}

// host is a process with what the system says about it.
type host struct {
	entry
	proc.Verdict
}

// Observe checks the processes first and reads the transcript after, so that one
// that has ended has nothing left to say.
func (a *Adapter) Observe(id events.SessionID, stored events.Cursor, now events.Time) (adapters.Observation, error) {
	m := a.remembered(id)
	o := observation{Adapter: a, id: id, now: now, desktopEntry: a.desktop.of(id), seen: m.seen, future: m.future}
	var err error
	if o.cursor, err = decodeCursor(stored); err != nil {
		return adapters.Observation{}, err
	}
	c := &o.cursor
	if stored == nil {
		a.registry.scan(false)
	}
	o.findHosts()
	o.watch()
	unhosted := stored == nil && o.desktopEntry == nil && len(o.hosts)+len(o.ended)+len(o.parkers) == 0
	if unhosted && o.file.path == "" && !o.starting() {
		return adapters.Observation{}, nil
	}
	o.tracker = track.Tracker{State: &c.Track, Session: id, Lookup: &o, Now: now, Zone: time.Local, Damage: &c.Damage}
	var g gate
	if h := o.host(); h != nil {
		g = o.gateOf(h)
		o.tracker.Gate, _ = g.current(c.Track.Facts.Mode)
		o.tracker.Started = h.StartedAt
	}
	reports := a.replySockets.takeReports(id)
	var more bool
	if more, o.unreadable = o.read(); unhosted && o.original != "" {
		return adapters.Observation{}, nil
	}
	o.tracker.Gate, _ = g.current(c.Track.Facts.Mode)
	list := o.report(g, more)
	// After the presence, which names the setting that a refusal is explained by.
	o.tracker.Events = list
	for _, report := range reports {
		report.apply(&o.tracker, now)
		o.lookAgain(now.Add(time.Second))
	}
	o.noteObservedGate(g)
	list = o.tracker.Events
	o.rememberIfLive(more)
	next := stored
	if len(list) > 0 || more {
		next, err = events.Marshal(c)
	}
	found := (o.file.path != "" || o.copyOf() != "") && o.unreadable == nil
	return adapters.Observation{Events: list, Cursor: next, More: more, Found: found, Again: o.again}, err
}

// findHosts sorts the processes that are or were the session's.
func (o *observation) findHosts() {
	o.hosts, o.ended, o.moved, o.parkers = nil, nil, nil, nil
	for _, e := range o.registry.entries(o.id, o.cursor.Hosts) {
		h := host{e, proc.Check(e.process())}
		h.StartedAt = o.began(h)
		switch {
		case e.Session != o.id:
			o.moved = append(o.moved, h)
		case h.State == proc.Ended:
			o.ended = append(o.ended, h)
		case h.State == proc.Unknown && bootedSince(max(e.stamp.Modified, o.cursor.Stamp.Modified, e.StartedAt.Std().UnixNano())) && !e.listed:
			h.Why = fmt.Sprintf("the machine has booted since process %d was heard of", e.PID)
			o.ended = append(o.ended, h)
		case e.ParkedJob != "":
			o.parkers = append(o.parkers, h)
		default:
			o.hosts = append(o.hosts, h)
		}
	}
	slices.SortFunc(o.hosts, func(a, b host) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(a.StartedAt, b.StartedAt), cmp.Compare(a.PID, b.PID))
	})
	slices.SortFunc(o.ended, func(a, b host) int { return cmp.Compare(b.StartedAt, a.StartedAt) })
}

// startupTime is less than the client takes to write its first record, and more than a start time is off by.
const startupTime = 30 * time.Millisecond

// began returns the time from which records are a process's own. A run with -p queues
// its prompt before it registers. The system's time drifts, so the first answer stands.
func (o *observation) began(h host) events.Time {
	if i := slices.IndexFunc(o.cursor.Hosts, func(e entry) bool { return e.process() == h.process() }); i >= 0 {
		return o.cursor.Hosts[i].StartedAt
	}
	if h.State != proc.Alive {
		return h.StartedAt
	}
	started, err := proc.StartTime(h.PID)
	if at := events.At(started.Add(startupTime)); err == nil && at < h.StartedAt && h.StartedAt.Sub(at) < time.Minute {
		return at
	}
	return h.StartedAt
}

// host returns the process that speaks for the session, or nil.
func (o *observation) host() *host {
	if len(o.hosts) == 0 {
		return nil
	}
	return &o.hosts[0]
}

// processes returns all that are or were the session's.
func (o *observation) processes() []host { return slices.Concat(o.hosts, o.moved, o.parkers, o.ended) }

// watch finds the transcript, having asked for its events first so that no write falls in between.
func (o *observation) watch() {
	if h := o.host(); h != nil {
		o.Adapter.host.Watch(filepath.Join(h.configDir(), "projects"))
		o.locate(slices.ContainsFunc(o.hosts, o.isNew))
		o.Adapter.host.Watch(o.folder())
	}
	o.locate(slices.ContainsFunc(o.ended, func(h host) bool { return h.StartedAt > o.cursor.DepartedAt }))
}

// locate finds the session's files. A process that is new may have been started on a new copy, and calls for a search.
func (o *observation) locate(search bool) {
	o.files = o.transcripts.all(o.id, o.cursor.Path, search)
	o.transcripts.observed(o.id, o.files)
	o.file = o.transcripts.choose(o.id, o.files, o.cursor.Path, o.hosts)
}

// isNew reports whether a process has not been seen with the session before.
func (o *observation) isNew(h host) bool {
	return !slices.ContainsFunc(o.cursor.Hosts, func(e entry) bool { return e.process() == h.process() })
}

// folder is where the transcript is, or where a live session will put it.
func (o *observation) folder() string {
	if h := o.host(); o.file.path == "" && h != nil {
		return projectDir(h.configDir(), h.Cwd)
	}
	return filepath.Dir(o.file.path)
}

// report returns the events of the records, and after them those of the session itself.
func (o *observation) report(g gate, more bool) []events.Event {
	c, t := &o.cursor, &o.tracker
	if h := o.host(); h != nil && t.ClearedAt != 0 && t.ClearedAt >= h.StartedAt {
		// The old session's record of when the process began may differ by a little.
		t.Events = slices.Insert(t.Events, 0, events.Event(events.Succeeded{PID: h.PID, Started: h.StartedAt.Add(-time.Second)}))
	}
	c.ClearedAt = cmp.Or(t.ClearedAt, c.ClearedAt)
	var presence events.Presence
	decided := false
	if o.unreadable != nil {
		o.keepHosts(o.processes())
		o.lookAgain(o.now.Add(time.Minute))
		presence, decided = events.Presence{Evidence: "its transcript cannot be read: " + o.unreadable.Error()}, true
	} else if !more {
		presence, decided = o.presence(g)
	}
	list := t.Events
	if t.Advanced {
		list = append(list, events.Active{At: t.Latest})
	}
	list = c.Reported.Describe(list, o.profile())
	// Its path is the first that it had, so that /cd does not count a fault twice.
	if !c.Damage.None() {
		c.Damage.Path = cmp.Or(c.Damage.Path, c.Path)
	}
	list = c.Reported.Damaged(list, c.Damage)
	if decided {
		presence.LostUntil = c.LostAt
		list = c.Reported.Present(list, presence, o.changedAt())
	}
	return list
}

func (o *observation) rememberIfLive(more bool) {
	if len(o.cursor.Hosts) == 0 && !more && o.again == 0 {
		o.remember(o.id, nil)
		o.lookAgain(o.replySockets.release(o.id, o.now))
		return
	}
	m := &memory{watched: o.folder(), seen: o.seen, future: o.future}
	for _, e := range o.cursor.Hosts {
		m.processes = append(m.processes, e.process())
	}
	o.remember(o.id, m)
	o.replySockets.keep(o.id, o.cursor.Track.ReplyTo...)
}

// lookAgain asks for another observation by a time, unless that is zero.
func (o *observation) lookAgain(at events.Time) { o.again = o.again.Sooner(at) }
