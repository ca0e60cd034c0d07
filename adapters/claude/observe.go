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
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// cursor is all that outlives an observation. Its tags are stored format.
type cursor struct {
	Path     string        `msgpack:"f,omitempty"`
	Position tail.Position `msgpack:"p,omitempty"`
	// Stamp is the file's, if it was read to its end.
	Stamp  tail.Stamp    `msgpack:"s,omitempty"`
	Damage events.Damage `msgpack:"d,omitempty"`
	Track  track.State   `msgpack:"t,omitempty"`

	// Hosts are the processes that are not known to have ended, the oldest first.
	Hosts []entry `msgpack:"h,omitempty"`
	// Departure says how the last of them went, at DepartedAt.
	Departure  string      `msgpack:"w,omitempty"`
	DepartedAt events.Time `msgpack:"wa,omitempty"`
	// Unhosted: the transcript has grown with no process on record.
	Unhosted bool `msgpack:"u,omitempty"`
	// Cleared: its card has said that /clear replaced it.
	Cleared bool `msgpack:"c,omitempty"`
	// Began is when its first process started. Name and Alias are the last that the registry gave.
	Began events.Time `msgpack:"b,omitempty"`
	Name  string      `msgpack:"n,omitempty"`
	Alias string      `msgpack:"a,omitempty"`

	Reported adapters.Reported `msgpack:"r,omitempty"`
}

func decodeCursor(stored events.Cursor) (c cursor, err error) {
	if err := events.Unmarshal(stored, &c); err != nil {
		return c, fmt.Errorf("decode the cursor: %w", err)
	}
	return c, nil
}

// Rewind keeps what the registry has said.
func (*Adapter) Rewind(stored events.Cursor) events.Cursor {
	c, _ := decodeCursor(stored) // A cursor that cannot be read has nothing to keep.
	c.Position, c.Stamp, c.Damage, c.Track, c.Reported = tail.Position{}, tail.Stamp{}, events.Damage{}, track.State{Facts: c.Track.Facts}, adapters.Reported{}
	rewound, _ := events.Marshal(&c) // Plain structs always encode.
	return rewound
}

// observation is one look at one session.
type observation struct {
	*Adapter
	id      events.SessionID
	now     events.Time
	cursor  cursor
	tracker track.Tracker
	card    *card
	file    transcriptFile
	seen    uuids
	future  sighted
	// grew: a transcript that had been read before has gone on.
	grew  bool
	again events.Time
	// unreadable says why the transcript could not be read to its end.
	unreadable error

	// hosts are alive or may be, the best first. ended have ended, and moved host another session now.
	hosts, ended, moved []host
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
	o := observation{Adapter: a, id: id, now: now, card: a.cards.of(id), seen: m.seen, future: m.future}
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
	if stored == nil && o.file.path == "" && o.card == nil && len(o.hosts)+len(o.ended) == 0 {
		return adapters.Observation{}, nil
	}
	o.tracker = track.Tracker{State: &c.Track, Session: id, World: &o, Now: now, Zone: time.Local, Damage: &c.Damage}
	var g gate
	if h := o.host(); h != nil {
		g = o.gateOf(h)
		o.tracker.Gate, _ = g.effect(c.Track.Facts.Mode)
		o.tracker.Started = h.StartedAt
	}
	answers := a.inboxes.answers(id)
	var more bool
	more, o.unreadable = o.read()
	o.tracker.Gate, _ = g.effect(c.Track.Facts.Mode)
	list := o.report(g, more)
	// After the presence, which names the setting that a refusal is explained by.
	o.tracker.Events = list
	for _, answer := range answers {
		answer.apply(&o.tracker, now)
		o.lookAgain(now.Add(time.Second))
	}
	list = o.tracker.Events
	o.keepInMind(more)
	next := stored
	if len(list) > 0 || more {
		next, err = events.Marshal(c)
	}
	return adapters.Observation{Events: list, Cursor: next, More: more, Again: o.again}, err
}

// findHosts sorts the processes that are or were the session's.
func (o *observation) findHosts() {
	o.hosts, o.ended, o.moved = nil, nil, nil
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
		default:
			o.hosts = append(o.hosts, h)
		}
	}
	slices.SortFunc(o.hosts, func(a, b host) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(a.StartedAt, b.StartedAt), cmp.Compare(a.PID, b.PID))
	})
	slices.SortFunc(o.ended, func(a, b host) int { return cmp.Compare(b.StartedAt, a.StartedAt) })
}

// loading is less than the client takes to write its first record, and more than a start time is off by.
const loading = 30 * time.Millisecond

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
	if at := events.At(started.Add(loading)); err == nil && at < h.StartedAt && h.StartedAt.Sub(at) < time.Minute {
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

// watch finds the transcript, having asked for its events first so that no write falls in between.
func (o *observation) watch() {
	if h := o.host(); h != nil {
		o.Adapter.host.Watch(filepath.Join(h.configDir(), "projects"))
		o.file = o.transcripts.locate(o.id, o.cursor.Path)
		o.Adapter.host.Watch(o.folder())
	}
	o.file = o.transcripts.locate(o.id, o.cursor.Path)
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
	if h := o.host(); h != nil && t.Cleared != 0 && t.Cleared >= h.StartedAt {
		// The old session's record of when the process began may differ by a little.
		t.Events = slices.Insert(t.Events, 0, events.Event(events.Succeeded{PID: h.PID, Started: h.StartedAt.Add(-time.Second)}))
	}
	var presence events.Presence
	decided := false
	if o.unreadable != nil {
		o.keepHosts(slices.Concat(o.hosts, o.moved, o.ended))
		o.lookAgain(o.now.Add(time.Minute))
		presence, decided = events.Presence{Evidence: "its transcript cannot be read: " + o.unreadable.Error()}, true
	} else if !more {
		presence, decided = o.presence(g)
	}
	list := t.Events
	if t.Moved {
		list = append(list, events.Active{At: t.Latest})
	}
	list = c.Reported.Describe(list, o.profile())
	// Its path is the first that it had, so that /cd does not count a fault twice.
	if !c.Damage.None() {
		c.Damage.Path = cmp.Or(c.Damage.Path, c.Path)
	}
	list = c.Reported.Damaged(list, c.Damage)
	if decided {
		list = c.Reported.Present(list, presence, o.changedAt())
	}
	return list
}

func (o *observation) keepInMind(more bool) {
	if len(o.cursor.Hosts) == 0 && !more && o.again == 0 {
		o.remember(o.id, nil)
		o.inboxes.forget(o.id)
		return
	}
	m := &memory{watched: o.folder(), seen: o.seen, future: o.future}
	for _, e := range o.cursor.Hosts {
		m.processes = append(m.processes, e.process())
	}
	o.remember(o.id, m)
	for _, address := range o.cursor.Track.ReplyTo {
		_ = o.inboxes.listen(address) // A reply to it then fails, which the model is told.
	}
}

// lookAgain asks for another observation by a time, unless that is zero.
func (o *observation) lookAgain(at events.Time) { o.again = o.again.Sooner(at) }
