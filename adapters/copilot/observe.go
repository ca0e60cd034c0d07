package copilot

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

const (
	// startGrace is how long a new folder may be without the lock of its process.
	startGrace = 3 * time.Second
	// lockRecheck is how often a lock is checked if its holder's exit cannot be watched.
	lockRecheck = 2 * time.Second
	// readRetry is how often an unreadable transcript is tried again.
	readRetry = 5 * time.Second
)

// visit is one look at one session. It is the [driver.Visitor].
type visit struct {
	driver.Visit
	cursor
	adapter *Adapter
	home    *home
	stamp   stamp
	// racy: the folder changed so recently that the extension may replace its report without changing the stamp.
	racy bool
	// unwatched: the conversation has grown since a visit that found no process.
	unwatched bool

	evidence evidence
	// workspaceErr says why the workspace file could not be read.
	workspace    workspace
	workspaceErr error
	presence     events.Presence
	successor    events.SessionID
}

// Observe implements [adapters.Adapter].
func (a *Adapter) Observe(id events.SessionID, stored events.Cursor, now events.Time) (adapters.Observation, error) {
	v := &visit{Visit: a.Begin(id, stored, now), adapter: a}
	if v.home = a.find(v.Look, id, !v.First); v.home == nil || v.First && v.home.holdsCopy(v.Look, id) {
		last, _ := driver.Decode[cursor](stored) // A cursor that cannot be decoded names no folder.
		v.RequireWatched(last.Home, false, last.Host != nil)
		return adapters.Observation{}, v.Look.Err()
	}
	open, listErr := v.home.openSessions(v.Look)
	v.stamp = v.home.stampSession(id, open, listErr)
	if v.Look.Err() == nil && a.stamps.Covers(id, v.stamp, v.From) && !a.LostProcess(id) {
		return adapters.Observation{Cursor: v.From}, nil
	}
	v.racy = !v.stamp.folder.Settled()
	return driver.Observe(&v.Visit, &v.cursor, v)
}

func (v *visit) FindProcesses() bool {
	v.evidence = v.home.gather(v.Look, v.ID, &v.hostState)
	if v.RequireWatched(v.Home, !v.evidence.missing, v.Host != nil && len(v.evidence.hosts()) == 0); v.Look.Err() != nil {
		return true
	}
	// A folder whose disk is not mounted seems missing, or empty. That does not show that the session was deleted.
	if v.evidence.missing && !v.First {
		v.Look.Require(cmp.Or(v.adapter.homeAt(v.Home), v.home).sessions())
	} else {
		v.Home = v.home.dir
	}
	return true
}

func (v *visit) ReadRecords() (more bool, err error) {
	more, err = v.read()
	v.unwatched = v.Grew && v.Host == nil && v.Reported.Presence != 0
	hosted := len(v.evidence.hosts()) > 0
	if v.First && err == nil && !v.stamp.transcript.Exists() && v.Position.Offset == 0 && !hosted {
		// The session was never used, or is only just starting.
		if due := events.At(v.stamp.folder.Time()).Add(startGrace); v.Now < due {
			v.LookAgainIn(startGrace / 10)
		}
		return false, driver.ErrNoSession
	}
	if err == nil && !more && v.NoRecords && !v.Missing && hosted {
		err = errors.New(v.home.transcript(v.ID) + " holds no record")
	}
	v.workspace, v.workspaceErr = readWorkspace(v.home.folder(v.ID))
	v.Look.Note(v.workspaceErr)
	return more, err
}

// Recheck gathers the evidence again before a session is called gone.
func (v *visit) Recheck() bool {
	if v.Unreadable == nil && v.judge(&v.evidence, v.Grew).liveness == events.Ended {
		v.FindProcesses()
	}
	return true
}

func (v *visit) Judge() events.Presence {
	if v.Unreadable != nil {
		v.presence = v.UnreadablePresence(readRetry)
	} else {
		v.judgePresence()
	}
	v.presence.LostUntil = v.Track.DeletedAt
	return v.presence
}

func (v *visit) Summarize(presence *events.Presence) (list []events.Event, found bool) {
	list, v.Account = v.Track.drain(), v.account()
	list = v.Track.meter.Report(list, v.Now)
	// While the workspace file is being rewritten, or once it is deleted, the last profile stands.
	if v.workspaceErr == nil || v.Reported.Profile == 0 {
		list = v.Reported.Describe(list, v.profile(v.workspace))
	}
	list = append(list, v.quotaNews()...)
	damage := v.Damage
	damage.Path = v.home.transcript(v.ID)
	list = v.Reported.Damaged(list, damage)
	if v.successor != "" {
		list = append(list, events.Superseded{By: v.successor})
	}
	var changedAt events.Time
	if v.Reported.Presence == 0 {
		changedAt = max(v.Track.Latest, v.evidence.entry.RefreshedAt, v.Started)
	}
	return v.Reported.Present(list, presence, changedAt), v.Position.Offset > 0 && !v.Missing
}

func (v *visit) Remember(seen adapters.Observation) {
	a, e, folder := v.adapter, &v.evidence, v.home.folder(v.ID)
	var processes []proc.ID // The host comes first, for Identify.
	for _, w := range e.hosts() {
		processes = append(processes, w.id)
	}
	for _, extension := range e.extensions {
		processes = append(processes, extension.process)
	}
	if v.Host != nil && e.followed.State == proc.Alive {
		processes = append(processes, v.Host.Process)
	}
	a.Follow(v.ID, slices.DeleteFunc(processes, func(p proc.ID) bool { return p.Start == "" })...)
	live := v.presence.Liveness == events.Alive || v.HiddenWriter || seen.Again != 0 ||
		v.presence.Liveness == events.Undetermined && v.stamp.entry.exists()
	a.known.Update(v.ID, func(m *sessionCache) { m.home, m.folder, m.live = v.home, v.stamp.folder, live })
	a.stamps.Observed(v.ID, v.stamp, seen, v.racy && len(e.extensions) > 0)
	if !live {
		a.WatchFor(string(v.ID))
	} else if a.WatchFor(string(v.ID), folder) {
		a.Touch(v.ID) // Something may have been written before the watch began.
	}
	a.NoteProblem(folder, errors.Join(v.Unreadable, e.degraded()))
}

func (v *visit) Abandon() *events.Profile {
	w, _ := readWorkspace(v.home.folder(v.ID)) // The visit has a failure already.
	return new(v.profile(w))
}

func (v *visit) judgePresence() {
	e, grew := &v.evidence, v.Grew
	v.Grew = false
	j := v.judge(e, grew)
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
		if e.followed.Err != nil {
			v.LookAgainIn(readRetry)
		} else if slices.ContainsFunc(e.locks, undecided) && !e.rebooted {
			v.LookAgainIn(time.Minute)
		}
	}
}

func (v *visit) describeAlive(w processState) {
	e, p := &v.evidence, &v.presence
	v.setHost(w, e, events.At(v.workspace.CreatedAt))
	s := liveStatus{report: e.report(w.id.PID), alone: len(e.hosts()) <= 1}
	s.mayOweRecords = func() bool { return v.MayOweRecords(s.report.ping) }
	if v.Host.Terminal {
		s.entry = e.entry
	}
	p.PID, p.Started = w.id.PID, v.Started
	p.Inbox.Obstacle = s.report.obstacle()
	// A headless run works through its queue, and then exits, unless it is held open.
	p.Inbox.Eager = s.report != nil && !s.report.Held && !v.Host.Terminal && e.doubt == ""
	v.LookAgain(v.Track.settle(s, v.Now))
	v.LookAgain(v.Track.describeActivity(p, s, v.Now))
	if w.id.Start == "" {
		v.LookAgainIn(lockRecheck)
	}
}
