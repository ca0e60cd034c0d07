package claude

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// observation is one look at one session. It is the [driver.Visitor].
type observation struct {
	// undetermined is set if the session may have a process that cannot be found.
	undetermined bool
	*Adapter
	driver.Visit
	liveSession
	cursor       cursor
	tracker      track.Tracker
	desktopEntry *desktopEntry
	// files are the session's transcripts, and file is the one that is followed.
	file  transcriptFile
	files []transcriptFile
	// original is set if the file is only a renamed copy of that other session's transcript.
	original events.SessionID
	// grew: a transcript that had been read before has new conversation.
	grew bool
	// hostSettings are those of the process that speaks for the session, if it is alive. guarded: every process
	// that hosts the session is known to run ccbus's prompt hook.
	hostSettings processSettings
	guarded      bool
	// reports are what the client has told the reply sockets about deliveries to the session.
	reports []track.Report
	// taken are the entries whose files have gone, which the registry gives only once.
	taken []entry

	// The session's processes: hosts are alive or may be, with the one that speaks for it first. ended have
	// ended, moved host another session now, and parkers have sent the session to the background.
	hosts, ended, moved, parkers []host
}

// host is a process's registry entry, and whether that process is alive.
type host struct {
	entry
	proc.Verdict
}

// Observe implements [adapters.Adapter].
func (a *Adapter) Observe(id events.SessionID, stored events.Cursor, now events.Time) (adapters.Observation, error) {
	o := &observation{Adapter: a, Visit: a.Begin(id, stored, now), liveSession: a.live.Get(id), desktopEntry: a.desktop.bySession.Get(id)}
	return driver.Observe(&o.Visit, &o.cursor, o)
}

// FindProcesses finds the processes and the transcript, and prepares the tracker.
func (o *observation) FindProcesses() bool {
	o.registry.scan(false)
	o.findHosts()
	o.watch()
	o.requireFolders()
	// A session that a supervisor is starting may have no file or process yet.
	if job := o.jobs.bySession.Get(o.ID); o.knownOnlyByFile() && o.file.path == "" && (job.id == "" || job.spare) {
		return false
	}
	c := &o.cursor
	o.tracker = track.Tracker{State: &c.Track, Session: o.ID, Lookup: o, Now: o.Now, Damage: &c.Damage}
	if h := o.host(); h != nil {
		o.readSettings()
		o.tracker.Started = h.StartedAt
		o.tracker.Gate, _ = o.gate()
	}
	o.reports = o.replySockets.takeReports(o.ID)
	return true
}

// knownOnlyByFile reports whether neither the log, the desktop app nor the registry knows the session.
func (o *observation) knownOnlyByFile() bool {
	return o.First && o.desktopEntry == nil && len(o.hosts)+len(o.ended)+len(o.parkers) == 0
}

func (o *observation) ReadRecords() (more bool, err error) {
	if more, err = o.read(); o.knownOnlyByFile() && o.original != "" {
		return false, driver.ErrNoSession
	}
	o.countSubagents(more)
	c, t := &o.cursor, &o.tracker
	t.Gate, _ = o.gate()
	if h := o.host(); h != nil && t.ClearedAt != 0 && t.ClearedAt >= h.StartedAt {
		// The cleared session may have recorded a slightly different start for the same process.
		t.Events = slices.Insert(t.Events, 0, events.Event(events.Succeeded{PID: h.PID, Started: h.StartedAt.Add(-time.Second)}))
	}
	c.ClearedAt = cmp.Or(t.ClearedAt, c.ClearedAt)
	return more, err
}

// findHosts sorts the session's present and former processes into hosts, ended, moved and parkers.
func (o *observation) findHosts() {
	o.hosts, o.ended, o.moved, o.parkers = nil, nil, nil, nil
	entries, taken := o.registry.entries(o.ID, o.cursor.Hosts)
	o.taken = append(o.taken, taken...)
	for _, e := range entries {
		h := host{e, proc.Check(e.process())}
		o.Look.NoteShortage(h.Err)
		h.StartedAt = o.began(h)
		switch {
		case e.Session != o.ID:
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
	o.registry.noteFailures(o.Look, o.hosts)
}

// startupTime is shorter than the client takes to write its first record, and longer than the error in a start time.
const startupTime = 30 * time.Millisecond

// began returns the time from which records may be a process's own. A run with -p queues its prompt before
// it registers, so the system's start time is used. That time drifts, so the first answer is kept.
func (o *observation) began(h host) events.Time {
	if i := slices.IndexFunc(o.cursor.Hosts, func(e entry) bool { return e.process() == h.process() }); i >= 0 {
		return o.cursor.Hosts[i].StartedAt
	}
	if h.State != proc.Alive {
		return h.StartedAt
	}
	started, err := proc.StartTime(h.PID)
	o.Look.NoteShortage(err)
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

// processes returns the session's present and former processes.
func (o *observation) processes() []host { return slices.Concat(o.hosts, o.moved, o.parkers, o.ended) }

// watch finds the transcript. For a live session it watches the folder first, so that no write is missed.
func (o *observation) watch() {
	if h := o.host(); h != nil {
		o.Watch(filepath.Join(h.configDir(), "projects"))
		o.locate(slices.ContainsFunc(o.hosts, o.isNew))
		o.WatchFor(string(o.ID), o.folder())
	}
	o.locate(slices.ContainsFunc(o.ended, func(h host) bool { return h.StartedAt > o.cursor.DepartedAt }))
}

// locate finds the session's files. search looks in every project, since a new process may have resumed a new copy.
func (o *observation) locate(search bool) {
	var elsewhere tail.Look
	o.files = o.transcripts.all(o.Look, &elsewhere, o.ID, o.cursor.Path, search)
	if h := o.host(); h != nil && (search || len(o.files) == 0) {
		_, err := os.Stat(filepath.Join(projectDir(h.configDir(), h.Cwd), fileName(o.ID)))
		o.noteSearch(err)
	}
	// A process may have moved its transcript, or resumed one, where the search could not look.
	if len(o.files) == 0 && len(o.processes()) > 0 && (o.cursor.Path != "" || o.host() != nil && !o.host().Status.AtRest()) {
		o.noteSearch(elsewhere.Failures()...)
	}
	o.transcripts.files.SetIf(len(o.files) > 0, o.ID, o.files) // They are about to be read, so no survey need report them.
	o.file = o.transcripts.choose(o.Look, o.ID, o.files, o.cursor.Path, o.hosts)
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

func (o *observation) Summarize(presence *events.Presence) (list []events.Event, found bool) {
	c, t := &o.cursor, &o.tracker
	if t.Counted(); t.Advanced {
		t.Events = append(t.Events, events.Active{At: t.Latest})
	}
	t.Events = append(t.Events, o.quotaNews()...)
	// Damage keeps the transcript's first path, so that /cd does not count a fault twice.
	if !c.Damage.None() {
		c.Damage.Path = cmp.Or(c.Damage.Path, c.Path)
	}
	t.Events = c.Reported.Damaged(c.Reported.Describe(t.Events, o.profile()), c.Damage)
	if presence != nil {
		presence.LostUntil, o.undetermined = c.LostAt, presence.Liveness == events.Undetermined
		t.Events = c.Reported.Present(t.Events, presence, o.changedAt())
	}
	// The reports follow the presence, which names the setting that explains a refusal.
	for _, report := range o.reports {
		t.Heard(report, o.daemonRun())
		o.LookAgainIn(time.Second)
	}
	o.noteObservedGate()
	return t.Events, o.file.path != "" || o.copyOf() != ""
}

func (o *observation) Remember(seen adapters.Observation) {
	if seen.Cursor == nil {
		return
	}
	var processes []proc.ID
	for _, e := range o.cursor.Hosts {
		processes = append(processes, e.process())
	}
	o.Follow(o.ID, processes...)
	live := len(processes) > 0 || seen.More || seen.Again != 0
	o.dir = o.folder()
	if o.live.SetIf(live, o.ID, o.liveSession); live {
		o.replySockets.keep(o.ID, o.cursor.Track.ReplyTo...)
	} else {
		o.WatchFor(string(o.ID))
		if !o.undetermined {
			o.LookAgain(o.replySockets.release(o.ID, o.Now))
		}
	}
}
