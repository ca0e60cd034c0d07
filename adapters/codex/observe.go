package codex

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const (
	// startGrace is how long a starting thread is given to take its new lock file, or to write its first record.
	startGrace = 2 * time.Second
	// changeRecheck is how soon a thread is visited again whose lock or files are changing.
	changeRecheck = 100 * time.Millisecond
	// lockRecheck is how often a lock is checked if its holder's exit cannot be watched.
	lockRecheck = 2 * time.Second
	// readRecheck is how often an unreadable rollout is tried again.
	readRecheck = 5 * time.Second
	// Codex's daemon is asked whether an open tool call awaits approval: at once, and then less and less often.
	minAskInterval, maxAskInterval = 250 * time.Millisecond, 3 * time.Second
	askTimeout                     = 2 * time.Second
)

// visit is one look at one thread. It is the [driver.Visitor].
type visit struct {
	driver.Visit
	tracker
	adapter *Adapter
	// folders and stamps are those of the homes that know the thread, from before its rollout was read.
	folders []folder
	stamps  []threadStamp
	// files are the rollouts that were read, and described is the thread's profile after that.
	files     []rolloutFile
	described events.Profile
	// problem says what could not be read or asked.
	problem error
}

// Observe implements [adapters.Adapter].
func (a *Adapter) Observe(id events.SessionID, stored events.Cursor, now events.Time) (adapters.Observation, error) {
	v := &visit{Visit: a.Begin(id, stored, now), tracker: tracker{id: id}, adapter: a}
	v.look = v.Look
	return driver.Observe(&v.Visit, &v.cursor, v)
}

// FindProcesses looks at the thread's lock in each home.
func (v *visit) FindProcesses() bool {
	homes := v.adapter.homesOf(v.id, v.Home)
	if len(homes) == 0 && !v.First && len(v.adapter.homes) > 0 {
		homes = v.adapter.homes[:1] // The thread's files are deleted, and its end is still to be reported.
	}
	if len(homes) == 0 {
		for _, h := range v.adapter.homes {
			h.locked(func() { v.Look.NoteShortage(h.index.faults(anyPath)...) })
		}
	}
	for _, h := range homes {
		f := v.inspect(h)
		v.folders, v.stamps = append(v.folders, f), append(v.stamps, stampFiles(f.lock, f.files))
		if f.lock.State != lockAbsent {
			h.locked(h.watch)
		}
		if f.lock.State == lockFree && v.starting(f.lock.Made) {
			v.LookAgainIn(changeRecheck)
		}
	}
	found := slices.ContainsFunc(v.folders, func(f folder) bool { return len(f.files) > 0 })
	held := slices.ContainsFunc(v.folders, func(f folder) bool { return f.lock.State == lockHeld })
	v.RequireWatched(v.Home, found, len(v.Holders) > 0 && !held)
	return slices.ContainsFunc(v.folders, func(f folder) bool { return !v.First || v.isSession(f) })
}

func (v *visit) ReadRecords() (more bool, err error) {
	// If two live processes each write a file, the thread goes on in the later process's.
	byAge := slices.SortedStableFunc(slices.Values(v.folders), func(a, b folder) int { return cmp.Compare(a.since, b.since) })
	v.files = v.filesToRead(byAge)
	more, err = v.read(v.files)
	v.Profile.Account = v.account()
	v.countSubagents(more)
	v.described = v.profile()
	return more, err
}

// Recheck fails if a process came or went, or a file was moved,
// while the files were read. A file that a live process writes may have grown meanwhile.
func (v *visit) Recheck() bool {
	for i, f := range v.folders {
		w := f.home.lockOf(v.Look, v.id).asKnown(v.Holders)
		if w != f.lock || (w.State != lockHeld || errors.Is(v.Unreadable, fs.ErrNotExist)) && stampFiles(w, f.home.filesOf(v.Look, v.id, v.Path)).files != v.stamps[i].files {
			v.LookAgainIn(changeRecheck)
			return false
		}
	}
	return true
}

func (v *visit) Judge() events.Presence {
	presence, again := v.conclude(v.gatherEvidence(), v.Now)
	v.LookAgain(again)
	return presence
}

func (v *visit) Summarize(presence *events.Presence) (list []events.Event, found bool) {
	if v.events = v.meter.Report(v.events, v.Now); v.active != 0 {
		v.emit(events.Active{At: v.active})
	}
	for _, quota := range v.quotas {
		v.emit(quota)
	}
	var changedAt events.Time
	if presence != nil && v.Reported.Presence == 0 {
		changedAt = max(v.Last, presence.Started)
	}
	list = v.Reported.Damaged(v.Reported.Describe(v.events, v.described), v.Damage)
	return v.Reported.Present(list, presence, changedAt), len(v.files) > 0
}

func (v *visit) Remember(seen adapters.Observation) {
	var holders []proc.ID
	for i, f := range v.folders {
		f.home.stamps.Observed(v.id, v.stamps[i], seen, false)
		if f.lock.Start != "" {
			holders = append(holders, f.lock.process())
		}
	}
	v.adapter.Follow(v.id, holders...)
	v.adapter.NoteProblem("thread "+string(v.id), v.problem)
}

func (v *visit) Abandon() *events.Profile { return new(v.profile()) }

// profile adds the thread's name and whether it is archived, which no record says. A copy in
// another config folder has no name until it is given one there, so any folder's name will do.
func (v *visit) profile() events.Profile {
	profile := v.Profile
	for i, f := range v.folders {
		var name string
		if name, v.stamps[i].shared = f.home.sharedOf(v.Look, v.id); name != "" && (profile.Name == "" || f.home.dir == v.Home) {
			profile.Name = name
		}
	}
	profile.Title, profile.Archived = cmp.Or(profile.Name, v.FirstPrompt), len(v.files) > 0 && v.files[len(v.files)-1].archived
	return profile
}

func (v *visit) starting(since events.Time) bool { return v.Now.Sub(since).Abs() < startGrace }

// isSession reports whether a thread that is new to the log is a session, which a subagent is not.
// Only the first record shows a subagent, so a thread that is starting is given time to write it.
// If that record cannot be read, only a thread with a name is taken for a session.
func (v *visit) isSession(f folder) bool {
	h, w := f.home, f.lock
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.subagentOf(v.Look, v.id) != nil {
		if owner := h.ownerOf(v.id); h.subagents[owner] == nil && h.index.knows(owner) {
			h.host.Touch(owner)
		}
		return false
	}
	if _, metaRead := h.subagents[v.id]; metaRead {
		return true
	}
	if v.Look.Err() != nil {
		return h.names.of[v.id] != "" // A name must not lead to an older thread that has it too.
	}
	files := h.index.filesOf(v.id) // The first record may have shown a file to be another thread's.
	if v.starting(w.Made) || len(files) > 0 && v.starting(events.At(tail.StampOf(files[0].path).Time())) {
		v.LookAgainIn(changeRecheck)
		return false
	}
	return len(files) > 0 || w.State == lockHeld || w.State == lockHidden
}
