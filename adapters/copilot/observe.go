package copilot

import (
	"errors"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

const (
	// startGrace is how long a new folder may be without the lock of its process.
	startGrace = 3 * time.Second
	// lockRecheck is how often a lock is looked at whose process cannot be followed.
	lockRecheck = 2 * time.Second
	// readRetry is how often a transcript that cannot be read is tried, since its mending may change no stamp.
	readRetry = 5 * time.Second
)

// visit is one look at one session.
type visit struct {
	*cursor
	home  *home
	id    events.SessionID
	now   events.Time
	stamp stamp
	// racy: the extension may replace its report and not change the stamp.
	racy bool

	evidence  evidence
	workspace workspace
	presence  events.Presence
	again     events.Time
	successor events.SessionID
	// unreadable says why the transcript could not be read to its end.
	unreadable error
}

// Observe implements [adapters.Adapter].
func (a *Adapter) Observe(id events.SessionID, stored events.Cursor, now events.Time) (adapters.Observation, error) {
	h := a.find(id, stored != nil)
	if h == nil || stored == nil && h.holdsCopy(id) {
		return adapters.Observation{}, nil
	}
	open, listErr := h.openSessions()
	v := &visit{home: h, id: id, now: now, stamp: h.stampSession(id, open, listErr)}
	from := a.unlogged.Resume(id, stored)
	if a.unchanged(id, v.stamp, from) {
		return adapters.Observation{Cursor: from}, nil
	}
	v.racy = !v.stamp.folder.Settled()
	var err error
	if v.cursor, err = decodeCursor(from); err != nil {
		return adapters.Observation{}, err
	}
	seen, err := v.observe(stored == nil)
	a.unlogged.Note(id, stored, seen)
	a.remember(v, seen, err)
	return seen, err
}

func (v *visit) observe(first bool) (adapters.Observation, error) {
	// A process is looked for before the records are read, so that none that it wrote is missed.
	v.evidence = v.home.gather(v.id, &v.hostState)
	more, err := v.read()
	if first && err == nil && !v.stamp.transcript.Exists() && v.Position.Offset == 0 && len(v.evidence.hosts()) == 0 {
		// It was never used, or is only just starting.
		if due := events.At(v.stamp.folder.Time()).Add(startGrace); v.now < due {
			v.wakeAt(v.now.Add(startGrace / 10))
		}
		return adapters.Observation{Again: v.again}, nil
	}
	if err == nil && !more && v.NoRecords && !v.Missing && len(v.evidence.hosts()) > 0 {
		err = errors.New(v.home.transcript(v.id) + " holds no record")
	}
	var described error
	v.workspace, described = readWorkspace(v.home.folder(v.id))
	if v.unreadable = err; err != nil {
		more, v.presence = false, events.Presence{Evidence: "its transcript cannot be read: " + err.Error()}
		v.wakeAt(v.now.Add(readRetry))
	} else if !more {
		v.judgePresence()
	}
	v.presence.LostUntil = v.Track.DeletedAt

	list := v.Track.drain()
	// A description that is being rewritten, or was deleted, leaves the last one standing.
	if described == nil || v.Reported.Profile == 0 {
		list = v.Reported.Describe(list, v.profile(v.workspace))
	}
	damage := v.Damage
	damage.Path = v.home.transcript(v.id)
	list = v.Reported.Damaged(list, damage)
	if v.successor != "" {
		list = append(list, events.Superseded{By: v.successor})
	}
	if !more {
		list = v.Reported.Present(list, v.presence, v.changedAt(first))
	}
	stored, err := events.Marshal(v.cursor)
	found := v.Position.Offset > 0 && !v.Missing && v.unreadable == nil
	return adapters.Observation{Events: list, Cursor: stored, More: more, Found: found, Again: v.again}, err
}

// changedAt dates the presence that a first look finds, and is zero for now.
func (v *visit) changedAt(first bool) events.Time {
	if !first {
		return 0
	}
	return max(v.Track.Latest, v.evidence.entry.RefreshedAt, v.Started)
}

func (v *visit) judgePresence() {
	e, grew := &v.evidence, v.Grew
	v.Grew = false
	j := v.judge(e, grew)
	if j.liveness == events.Ended {
		*e = v.home.gather(v.id, &v.hostState)
		j = v.judge(e, grew)
	}
	v.presence = events.Presence{Liveness: j.liveness, Evidence: j.why}
	switch {
	case j.liveness == events.Alive:
		v.describeAlive(j.host)
	case j.liveness == events.Ended && v.Host != nil && v.findSuccessor(j.released):
		v.presence = events.Presence{
			Liveness: events.Alive, Evidence: e.followed.Why, PID: v.Host.Process.PID, Started: v.Started,
			Activity: events.Busy, Inbox: events.Inbox{Obstacle: "the session is closing"},
		}
	default:
		v.noteNoHost(j, e, grew)
		deleted := e.missing || v.Track.DeletedAt != 0 && !v.stamp.transcript.Exists()
		v.presence.Unresumable = j.liveness == events.Ended && deleted && e.doubt == ""
		if slices.ContainsFunc(e.locks, undecided) && !e.rebooted {
			v.wakeAt(v.now.Add(time.Minute))
		}
	}
}

func (v *visit) describeAlive(w processState) {
	e, p := &v.evidence, &v.presence
	v.setHost(w, e, events.At(v.workspace.CreatedAt))
	s := liveStatus{report: e.report(w.id.PID), alone: len(e.hosts()) <= 1}
	if v.Host.Terminal {
		s.entry = e.entry
	}
	p.PID, p.Started = w.id.PID, v.Started
	p.Inbox.Obstacle = s.report.obstacle()
	// A headless run works through its queue, and then exits.
	p.Inbox.Eager = s.report != nil && !v.Host.Terminal && e.doubt == ""
	v.wakeAt(v.Track.settle(s, v.now))
	v.wakeAt(v.Track.describeActivity(p, s, v.now))
	if w.id.Start == "" {
		v.wakeAt(v.now.Add(lockRecheck))
	}
}

func (v *visit) wakeAt(t events.Time) { v.again = v.again.Sooner(t) }
