package codex

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const (
	// startGrace is how long a new lock file may be free, or a subagent without its first record.
	startGrace = 2 * time.Second
	// changeRecheck is the wait for files that are changing.
	changeRecheck = 100 * time.Millisecond
	// lockRecheck is how often a lock is looked at whose holder cannot be followed.
	lockRecheck = 2 * time.Second
	// readRecheck is how often a rollout is tried that cannot be read.
	readRecheck = 5 * time.Second
	// An open tool call is asked about at once, and then less and less often.
	minAskInterval, maxAskInterval = 250 * time.Millisecond, 3 * time.Second
	askTimeout                     = 2 * time.Second
)

// visit is one look at one thread.
type visit struct {
	tracker
	openRollouts *openRollouts
	now          events.Time
	// folders and stamps are those of the homes that know the thread, from before its rollout was read.
	folders []folder
	stamps  []threadStamp
	again   events.Time
	// problem says what could not be read or asked.
	problem string
}

// Observe implements [adapters.Adapter].
func (a *Adapter) Observe(id events.SessionID, stored events.Cursor, now events.Time) (adapters.Observation, error) {
	c, err := decodeCursor(a.unlogged.Resume(id, stored))
	if err != nil {
		return adapters.Observation{}, err
	}
	homes := a.homesOf(id, c.Home)
	if len(homes) == 0 && stored != nil && len(a.homes) > 0 {
		homes = a.homes[:1] // Its files are deleted, and its end is still to be reported.
	}
	if len(homes) == 0 {
		return adapters.Observation{}, nil
	}
	v := &visit{tracker: tracker{cursor: c, id: id}, openRollouts: &a.openRollouts, now: now}
	seen, err := v.observe(homes, stored == nil)
	a.unlogged.Note(id, stored, seen)
	for i, f := range v.folders {
		f.home.remember(id, v.stamps[i], err != nil || seen.More || seen.Again != 0, v.problem)
		if f.lock.Start != "" {
			a.exits.Add(f.lock.process())
		}
	}
	return seen, err
}

func (v *visit) observe(homes []*home, first bool) (adapters.Observation, error) {
	// The locks are looked at before the records, so that none that their holders wrote is missed.
	for _, h := range homes {
		f := v.inspect(h)
		v.folders, v.stamps = append(v.folders, f), append(v.stamps, stampFiles(f.lock, f.files))
		if f.lock.State != lockAbsent {
			h.watchNow()
		}
		if f.lock.State == lockFree && v.starting(f.lock.Made) {
			v.wakeAt(v.now.Add(changeRecheck))
		}
	}
	if first && !slices.ContainsFunc(v.folders, v.isSession) {
		return adapters.Observation{Again: v.again}, nil
	}
	// Of two live processes' files, that of the later is where the thread goes on.
	byAge := slices.SortedStableFunc(slices.Values(v.folders), func(a, b folder) int { return cmp.Compare(a.since, b.since) })
	files := v.filesToRead(byAge)
	more, unreadable := v.read(files)
	profile := v.profile(files)

	var presence *events.Presence
	switch {
	case more:
	case v.changedDuringRead(unreadable):
		v.wakeAt(v.now.Add(changeRecheck))
	default:
		p, again := v.conclude(v.gatherEvidence(v.folders, files, unreadable), v.now)
		v.wakeAt(again)
		presence = &p
	}

	if v.active != 0 {
		v.emit(events.Active{At: v.active})
	}
	list := v.Reported.Damaged(v.Reported.Describe(v.events, profile), v.Damage)
	if presence != nil {
		var at events.Time
		if v.Reported.Presence == 0 {
			at = max(v.Last, presence.Started)
		}
		list = v.Reported.Present(list, *presence, at)
	}
	stored, err := events.Marshal(&v.cursor)
	return adapters.Observation{Events: list, Cursor: stored, More: more, Found: len(files) > 0 && unreadable == nil, Again: v.again}, err
}

// changedDuringRead reports whether a process came or went, or a file was moved,
// while the files were read. Those that a live process writes may grow meanwhile.
func (v *visit) changedDuringRead(unreadable error) bool {
	for i, f := range v.folders {
		w := f.home.lockOf(v.id)
		if w != f.lock || (w.State != lockHeld || errors.Is(unreadable, fs.ErrNotExist)) && stampFiles(w, f.home.filesOf(v.id)).files != v.stamps[i].files {
			return true
		}
	}
	return false
}

// profile adds what is not in the rollout. A copy in another config folder has no name there until it is given one.
func (v *visit) profile(files []rolloutFile) events.Profile {
	profile := v.Profile
	for i, f := range v.folders {
		var name string
		if name, v.stamps[i].shared = f.home.sharedOf(v.id); name != "" && (profile.Name == "" || f.home.dir == v.Home) {
			profile.Name = name
		}
	}
	profile.Title, profile.Archived = cmp.Or(profile.Name, v.FirstPrompt), len(files) > 0 && files[len(files)-1].archived
	return profile
}

func (v *visit) starting(since events.Time) bool { return v.now.Sub(since).Abs() < startGrace }

// isSession reports whether a thread that is new to the log belongs in it. Only its
// first record shows a subagent, so a thread that is starting is given time to write that.
func (v *visit) isSession(f folder) bool {
	owner, delegated, metaRead := f.home.ownership(v.id)
	w, rollout := f.lock, tail.Stamp{}
	files := f.home.indexed(v.id) // The first record may have shown a file to be another thread's.
	if len(files) > 0 {
		rollout = tail.StampOf(files[0].path)
	}
	switch {
	case delegated:
		if owner != v.id && w.State == lockHeld {
			f.home.host.Touch(owner)
		}
		return false
	case !metaRead && (v.starting(w.Made) || v.starting(events.At(rollout.Time()))):
		v.wakeAt(v.now.Add(changeRecheck))
		return false
	}
	return metaRead || len(files) > 0 || w.State == lockHeld || w.State == lockHidden
}

func (v *visit) wakeAt(t events.Time) { v.again = v.again.Sooner(t) }
