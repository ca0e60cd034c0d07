package codex

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const (
	sessionsDir = "sessions"
	archiveDir  = "archived_sessions"
)

// part is one file of a thread's rollout. A revert leaves the file as it is and
// goes on in another.
type part struct {
	path string
	// key orders a thread's parts: empty for the first, then ids that sort by age.
	key      string
	packed   bool
	archived bool
}

// parsePart reads a path that ends in rollout-TIME-THREAD[_KEY].jsonl[.zst].
func parsePart(path string) (id events.SessionID, p part, ok bool) {
	const prefix, stamped = "rollout-", len("rollout-2006-01-02T15-04-05-")
	name := filepath.Base(path)
	name, p.packed = strings.CutSuffix(name, ".zst")
	name, ok = strings.CutSuffix(name, ".jsonl")
	if !ok || !strings.HasPrefix(name, prefix) || len(name) < stamped {
		return "", part{}, false
	}
	thread, key, _ := strings.Cut(name[stamped:], "_")
	p.path, p.key, p.archived = path, key, filepath.Base(filepath.Dir(path)) == archiveDir
	return events.SessionID(thread), p, events.SubjectSafe(thread)
}

// listing is a folder as it was last read.
type listing struct {
	stamp   tail.Stamp
	trusted bool
	files   []string
	folders []string
	fault   error
}

// index knows the rollouts and lock files of one home. It reads a folder again
// only when that has changed.
type index struct {
	dir      string
	listings map[string]*listing
	rollouts map[events.SessionID][]part
	locks    map[events.SessionID]bool
	// moved holds the threads that have gained or lost a file since it was last emptied.
	moved map[events.SessionID]bool
}

func newIndex(dir string) index {
	return index{dir, map[string]*listing{}, map[events.SessionID][]part{}, map[events.SessionID]bool{}, map[events.SessionID]bool{}}
}

// refresh looks at every folder.
func (x *index) refresh() {
	const yearMonthDay = 3
	x.list(filepath.Join(x.dir, locksDir), 0)
	x.list(filepath.Join(x.dir, sessionsDir), yearMonthDay)
	x.list(filepath.Join(x.dir, archiveDir), 0)
}

// refreshRecent looks only where new files appear.
func (x *index) refreshRecent() {
	x.list(filepath.Join(x.dir, locksDir), 0)
	for _, day := range []int{-1, 0, 1} { // Codex may run in another time zone.
		x.list(x.dayDir(time.Now().AddDate(0, 0, day)), 0)
	}
}

func (x *index) dayDir(day time.Time) string {
	return filepath.Join(x.dir, sessionsDir, filepath.FromSlash(day.Format("2006/01/02")))
}

func (x *index) list(dir string, depth int) {
	was, now := x.listings[dir], tail.StampOf(dir)
	if was == nil {
		was = &listing{}
	}
	if !was.trusted || was.stamp != now {
		next := readListing(dir, now)
		if next.fault != nil { // What cannot be listed has not been deleted.
			next.files, next.folders = was.files, was.folders
		}
		x.listings[dir] = next
		for _, name := range missingFrom(next.files, was.files) {
			x.note(filepath.Join(dir, name), false)
		}
		for _, name := range missingFrom(was.files, next.files) {
			x.note(filepath.Join(dir, name), true)
		}
		for _, name := range missingFrom(next.folders, was.folders) {
			x.list(filepath.Join(dir, name), 0)
		}
		was = next
	}
	if depth > 0 {
		for _, name := range was.folders {
			x.list(filepath.Join(dir, name), depth-1)
		}
	}
}

func readListing(dir string, now tail.Stamp) *listing {
	l := &listing{stamp: now, trusted: now.Settled()}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.fault, l.trusted = err, false
	}
	for _, entry := range entries {
		// Rollouts and locks have an extension; a folder may be a link.
		if entry.IsDir() || filepath.Ext(entry.Name()) == "" {
			l.folders = append(l.folders, entry.Name())
		} else {
			l.files = append(l.files, entry.Name())
		}
	}
	return l
}

// missingFrom returns the names that the sorted list lacks.
func missingFrom(sorted, names []string) (missing []string) {
	for _, name := range names {
		if _, found := slices.BinarySearch(sorted, name); !found {
			missing = append(missing, name)
		}
	}
	return missing
}

func (x *index) note(path string, exists bool) {
	if id, p, ok := parsePart(path); ok {
		parts := slices.DeleteFunc(x.rollouts[id], func(other part) bool { return other.path == path })
		if exists {
			parts = append(parts, p)
		}
		x.rollouts[id], x.moved[id] = parts, true
		if len(parts) == 0 {
			delete(x.rollouts, id)
		}
	} else if id, ok := parseLock(path); ok {
		x.locks[id], x.moved[id] = true, true
		if !exists {
			delete(x.locks, id)
		}
	}
}

func parseLock(path string) (events.SessionID, bool) {
	name, ok := strings.CutSuffix(filepath.Base(path), lockSuffix)
	return events.SessionID(name), ok && events.SubjectSafe(name) && filepath.Base(filepath.Dir(path)) == locksDir
}

// parts returns a thread's files, oldest first. Of one that is being packed or
// unpacked, the plain file counts.
func (x *index) parts(id events.SessionID) []part {
	parts := slices.Clone(x.rollouts[id])
	slices.SortFunc(parts, func(a, b part) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.path, b.path)) })
	return slices.CompactFunc(parts, func(a, b part) bool { return a.key == b.key })
}

func (x *index) knows(id events.SessionID) bool { return x.locks[id] || len(x.rollouts[id]) > 0 }

// faults returns what keeps folders from being listed.
func (x *index) faults() (faults []string) {
	for _, l := range x.listings {
		if l.fault != nil {
			faults = append(faults, l.fault.Error())
		}
	}
	slices.Sort(faults)
	return faults
}
