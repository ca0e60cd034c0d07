package codex

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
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

// listing is a folder's content as it was last read.
type listing struct {
	tail.Freshness
	files   []string
	folders []string
	fault   error
}

// index lists the rollouts and lock files of one config folder. It reads a folder again only when the folder has changed.
type index struct {
	dir      string
	listings map[string]*listing
	rollouts map[events.SessionID][]rolloutFile
	locks    map[events.SessionID]bool
	// moved holds the threads whose files have changed since the last survey, which empties it.
	moved map[events.SessionID]bool
	// listed: every folder has been read at least once.
	listed bool
	// refiled maps a file to the thread that its first record names, where the file's name gives another thread or none.
	refiled map[string]events.SessionID
	// unread holds the renamed files whose first record has not been written yet, or with the cause those that cannot be read.
	unread map[string]error
	// unvisited holds the threads that findSubagents has yet to look at.
	unvisited []newThread
}

func newIndex(dir string) index {
	return index{
		dir: dir, listings: map[string]*listing{}, rollouts: map[events.SessionID][]rolloutFile{}, locks: map[events.SessionID]bool{},
		moved: map[events.SessionID]bool{}, refiled: map[string]events.SessionID{}, unread: map[string]error{},
	}
}

func (x *index) refresh() {
	const yearMonthDay = 3
	x.listed = true
	x.list(filepath.Join(x.dir, locksDir), 0)
	x.list(filepath.Join(x.dir, sessionsDir), yearMonthDay)
	x.list(filepath.Join(x.dir, archiveDir), 0)
	for dir, l := range x.listings {
		if l.fault != nil { // Its parent may no longer list it.
			x.list(dir, 0)
		}
	}
	x.retryUnread()
}

func (x *index) retryUnread() {
	for _, path := range slices.Collect(maps.Keys(x.unread)) {
		id, p, _ := parseRolloutPath(path)
		var look tail.Look
		_, known := p.meta(&look)
		if x.unread[path] = look.Err(); known {
			x.drop(path)
			x.add(id, p)
		}
	}
}

// refreshRecent reads only the folders in which new files appear: the locks, and the rollouts of the days around today.
func (x *index) refreshRecent() {
	for _, dir := range x.recentDirs() {
		x.list(dir, 0)
	}
	x.retryUnread()
}

func (x *index) recentDirs() []string {
	dirs := []string{filepath.Join(x.dir, locksDir)}
	for _, day := range []int{-1, 0, 1} { // Codex may run in another time zone.
		dirs = append(dirs, x.dayDir(time.Now().AddDate(0, 0, day)))
	}
	return dirs
}

func (x *index) dayDir(day time.Time) string {
	return filepath.Join(x.dir, sessionsDir, filepath.FromSlash(day.Format("2006/01/02")))
}

func (x *index) list(dir string, depth int) {
	l := cmp.Or(x.listings[dir], &listing{})
	if was := *l; l.Stale(dir) {
		l.read(dir)
		x.listings[dir] = l
		for _, name := range missingFrom(l.files, was.files) {
			x.note(filepath.Join(dir, name), false)
		}
		for _, name := range missingFrom(was.files, l.files) {
			x.note(filepath.Join(dir, name), true)
		}
		for _, name := range missingFrom(l.folders, was.folders) {
			x.list(filepath.Join(dir, name), 0)
		}
	}
	if depth > 0 {
		for _, name := range l.folders {
			x.list(filepath.Join(dir, name), depth-1)
		}
	}
}

// read lists the folder again. A folder that cannot be read is assumed to be unchanged.
func (l *listing) read(dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.fault = err
		l.Distrust()
		return
	}
	*l = listing{Freshness: l.Freshness}
	for _, entry := range entries {
		// Rollouts and locks have an extension, so a name without one is taken for a folder or a link to a folder.
		if entry.IsDir() && !isRollout(entry.Name()) || filepath.Ext(entry.Name()) == "" {
			l.folders = append(l.folders, entry.Name())
		} else {
			l.files = append(l.files, entry.Name())
		}
	}
}

// missingFrom returns those of names that are not in sorted.
func missingFrom(sorted, names []string) (missing []string) {
	for _, name := range names {
		if _, found := slices.BinarySearch(sorted, name); !found {
			missing = append(missing, name)
		}
	}
	return missing
}

func (x *index) note(path string, exists bool) {
	if id, p, ok := parseRolloutPath(path); ok {
		x.drop(path)
		if exists {
			x.add(id, p)
		}
	} else if id, ok := parseLock(path); ok {
		x.locks[id], x.moved[id] = true, true
		if !exists {
			delete(x.locks, id)
		}
	}
}

// threadOf returns the thread that a rollout is filed under, or "".
func (x *index) threadOf(path string) events.SessionID {
	id, _, _ := parseRolloutPath(path)
	return cmp.Or(x.refiled[path], id)
}

func (x *index) drop(path string) {
	if id := x.threadOf(path); len(x.rollouts[id]) > 0 {
		x.rollouts[id], x.moved[id] = slices.DeleteFunc(x.rollouts[id], func(other rolloutFile) bool { return other.path == path }), true
		if len(x.rollouts[id]) == 0 {
			delete(x.rollouts, id)
		}
	}
	delete(x.refiled, path)
	delete(x.unread, path)
}

// add lists a file under the thread that the file's name gives. A name that Codex did not choose proves nothing,
// so for such a file the first record decides.
func (x *index) add(id events.SessionID, p rolloutFile) {
	if p.renamed {
		var look tail.Look
		meta, known := p.meta(&look)
		if !known {
			x.unread[p.path] = look.Err()
		}
		if meta == nil || meta.HistoryBase == nil || meta.HistoryBase.Thread != "" && meta.HistoryBase.Thread != meta.ID {
			p.key = "" // The file does not continue this thread after a revert.
		}
		if meta != nil && events.SubjectSafe(meta.ID) {
			id = meta.ID
		}
	}
	if id != "" {
		x.file(id, p)
	}
}

func (x *index) file(id events.SessionID, p rolloutFile) {
	if id != x.threadOf(p.path) {
		x.refiled[p.path] = id
	}
	if len(x.rollouts[id]) == 0 {
		x.unvisited = append(x.unvisited, newThreadOf(id))
	}
	x.rollouts[id], x.moved[id] = append(x.rollouts[id], p), true
}

func parseLock(path string) (events.SessionID, bool) {
	name, ok := strings.CutSuffix(filepath.Base(path), lockSuffix)
	return events.SessionID(name), ok && events.SubjectSafe(name) && filepath.Base(filepath.Dir(path)) == locksDir
}

// filesOf returns a thread's rollout files and their copies, oldest first. While a file is being compressed or
// decompressed it exists in both forms, and only the plain form is returned.
func (x *index) filesOf(id events.SessionID) []rolloutFile {
	files := slices.Clone(x.rollouts[id])
	slices.SortFunc(files, func(a, b rolloutFile) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.path, b.path)) })
	return slices.CompactFunc(files, func(a, b rolloutFile) bool { return a.path == b.path+".zst" || b.path == a.path+".zst" })
}

func (x *index) knows(id events.SessionID) bool { return x.locks[id] || len(x.rollouts[id]) > 0 }

// faults returns the errors of the folders and renamed files that cannot be read, if they matter, in the order of their paths.
func (x *index) faults(matters func(path string) bool) (faults []error) {
	all := maps.Clone(x.unread)
	for dir, l := range x.listings {
		if l.fault != nil {
			all[dir] = l.fault
		}
	}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if all[path] != nil && (matters(path) || tail.IsShortage(all[path])) {
			faults = append(faults, all[path])
		}
	}
	return faults
}

func anyPath(string) bool { return true }
