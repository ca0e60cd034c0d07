package claude

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// registry holds the latest entry of each process, from <config>/sessions. It is safe for concurrent use.
type registry struct {
	dirs []string
	host *driver.Driver

	mu      sync.Mutex
	folders []tail.Freshness // of each of dirs
	files   map[string]*registryFile
	// failed holds the folders and files that cannot be read. nameless holds the files that have never named a session.
	failed   map[string]error
	nameless map[string]bool
	// bySession also holds entries whose file has gone, until they have been observed.
	bySession map[events.SessionID][]entry
	// unobserved holds the sessions whose entries have changed.
	unobserved map[events.SessionID]bool
}

type registryFile struct {
	entry
	// trusted is the stamp at which the file need not be read again.
	trusted tail.Stamp
}

func (r *registry) open(dirs []string, host *driver.Driver) {
	r.dirs, r.host, r.folders = dirs, host, make([]tail.Freshness, len(dirs))
	r.files, r.failed, r.nameless = map[string]*registryFile{}, map[string]error{}, map[string]bool{}
	r.bySession, r.unobserved = map[events.SessionID][]entry{}, map[events.SessionID]bool{}
}

// scan reads every file that has changed. Without force, it skips a folder in which no file has been added or removed.
func (r *registry) scan(force bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, dir := range r.dirs {
		if !r.folders[i].Stale(dir) && !force {
			continue
		}
		r.host.Watch(filepath.Dir(dir))
		r.host.Watch(dir)
		list, err := os.ReadDir(dir)
		if delete(r.failed, dir); tail.Failed(err) {
			r.failed[dir] = err
			r.folders[i].Distrust()
		}
		present := make(map[string]bool, len(list))
		for _, item := range list {
			path := filepath.Join(dir, item.Name())
			present[path] = true
			r.read(path)
		}
		for path := range r.files {
			if !present[path] && filepath.Dir(path) == dir {
				r.read(path)
			}
		}
	}
}

// reread reads one file if it has changed.
func (r *registry) reread(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read(path)
}

var sessionInEntry = regexp.MustCompile(`"sessionId"\s*:\s*"([\w-]+)"`)

// rewriteWait is how long a half-written file is read again and again, if it has never been read whole. The client
// rewrites its entry in place, and the session would otherwise seem to have no process.
const rewriteWait = 500 * time.Millisecond

func (r *registry) read(path string) {
	name, isJSON := strings.CutSuffix(filepath.Base(path), ".json")
	pid, err := strconv.Atoi(name)
	if err != nil || !isJSON {
		return
	}
	file, now := cmp.Or(r.files[path], &registryFile{}), tail.StampOf(path)
	if now == file.trusted && now.Exists() {
		return
	}
	e := entry{Path: path, stamp: now, listed: true}
	data, err := readJSON(path, &e)
	for began := time.Now(); err != nil && !tail.Failed(err) && file.Session == "" && time.Since(now.Time()).Abs() < rewriteWait && time.Since(began) < rewriteWait; {
		time.Sleep(time.Millisecond)
		now = tail.StampOf(path)
		e = entry{Path: path, stamp: now, listed: true}
		data, err = readJSON(path, &e)
	}
	if tail.Failed(err) {
		if r.failed[path] == nil && file.Session != "" {
			r.unobserved[file.Session] = true
		}
		r.files[path], r.failed[path], file.trusted = file, err, tail.Stamp{}
		return
	}
	delete(r.failed, path)
	problem := "the registry entry " + path + " cannot be read"
	if delete(r.nameless, path); errors.Is(err, fs.ErrNotExist) {
		delete(r.files, path)
		r.host.NoteProblem(problem, nil)
		file.listed = false
		r.index(file.entry)
		return
	}
	if err == nil && !events.SubjectSafe(e.Session) {
		err = errors.New("it names no session")
	}
	r.host.NoteProblem(problem, err)
	if r.files[path], file.trusted = file, (tail.Stamp{}); now.Settled() {
		file.trusted = now
	}
	switch match := sessionInEntry.FindSubmatch(data); {
	case err == nil && e.hostsNothing():
		return
	case err == nil:
		e.PID = cmp.Or(e.PID, pid)
	case file.Session == "" && match != nil && events.SubjectSafe(string(match[1])):
		// Half an entry still shows that the session may have a process.
		e = entry{PID: pid, Session: events.SessionID(match[1]), Path: path, stamp: now, listed: true}
	case file.Session == "":
		r.nameless[path] = true
		return
	case file.Status.AtRest():
		// The file is being rewritten, so the session may be about to turn busy. Its quiet period starts again.
		e = file.entry
		e.StatusAt, e.stamp = events.At(now.Time()), now
	default:
		// The file is being rewritten. Its previous entry stands.
		return
	}
	if old := file.entry; old.Session != e.Session || old.process() != e.process() {
		r.unindex(old)
	}
	if file.entry != e {
		file.entry = e
		r.index(e)
	}
}

func (r *registry) index(e entry) {
	if e.Session != "" {
		r.unindex(e)
		r.bySession[e.Session] = append(r.bySession[e.Session], e)
	}
}

func (r *registry) unindex(e entry) {
	if e.Session == "" {
		return
	}
	r.unobserved[e.Session] = true
	if r.bySession[e.Session] = slices.DeleteFunc(r.bySession[e.Session], func(o entry) bool { return o.Path == e.Path }); len(r.bySession[e.Session]) == 0 {
		delete(r.bySession, e.Session)
	}
}

// changed returns the sessions whose entries have changed since the last call.
func (r *registry) changed() []events.SessionID {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer clear(r.unobserved)
	return slices.Collect(maps.Keys(r.unobserved))
}

// entries returns a session's current entries, and those of the known processes, which may host another session now.
// An entry whose file has gone is returned only once, and is in taken too.
func (r *registry) entries(id events.SessionID, known []entry) (list, taken []entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range slices.Concat(known, r.bySession[id]) {
		r.read(e.Path)
	}
	list = slices.Clone(r.bySession[id])
	for _, e := range list {
		if !e.listed {
			r.unindex(e)
			taken = append(taken, e)
		}
	}
	delete(r.unobserved, id)
	for _, e := range known {
		// An entry that was half written has no start time, and the whole one replaces it.
		if slices.ContainsFunc(list, func(o entry) bool { return o.process() == e.process() || o.Path == e.Path && e.StartedAt == 0 }) {
			continue
		}
		if file := r.files[e.Path]; file != nil && file.process() == e.process() {
			e = file.entry
		} else {
			e.Session = id
		}
		list = append(list, e)
	}
	return list, taken
}

// restore puts back the entries whose files have gone, after a visit that took them has failed.
func (r *registry) restore(entries []entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range entries {
		if !slices.ContainsFunc(r.bySession[e.Session], func(o entry) bool { return o.Path == e.Path }) {
			r.bySession[e.Session] = append(r.bySession[e.Session], e)
		}
	}
}

// lists reports whether a session has an entry.
func (r *registry) lists(id events.SessionID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.bySession[id]) > 0
}

// running returns the matching entries whose processes are not known to have ended.
func (r *registry) running(match func(*entry) bool) (list []entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, file := range r.files {
		if file.Session != "" && match(&file.entry) && proc.Check(file.process()).State != proc.Ended {
			list = append(list, file.entry)
		}
	}
	slices.SortFunc(list, func(a, b entry) int { return cmp.Compare(a.PID, b.PID) })
	return list
}

// hostedBy returns the session of a live process, or "".
func (r *registry) hostedBy(pid int) events.SessionID {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, dir := range r.dirs {
		path := filepath.Join(dir, strconv.Itoa(pid)+".json")
		r.read(path)
		if file := r.files[path]; file != nil && proc.Check(file.process()).State == proc.Alive {
			return file.Session
		}
	}
	return ""
}

var nameReference = regexp.MustCompile(` \[[0-9a-f]+\]$`)

// find returns the entry that has a name or an address, unless processes of two sessions that may be alive have it.
func (r *registry) find(address string) (found entry, ok bool) {
	name := nameReference.ReplaceAllString(address, "")
	socket := envelope.Socket(name)
	r.mu.Lock()
	defer r.mu.Unlock()
	var dead []entry
	for _, file := range r.files {
		switch {
		case name == "" || name != file.Name && (socket == "" || socket != file.Socket) && name != file.HostSession:
		case file.ParkedJob != "" && name == file.Name:
		case proc.Check(file.process()).State == proc.Ended:
			dead = append(dead, file.entry)
		case ok && found.Session != file.Session:
			return entry{}, false
		default:
			found, ok = file.entry, true
		}
	}
	// A socket's path still identifies its process after a kill.
	if !ok && len(dead) == 1 && strings.HasPrefix(address, envelope.Scheme) {
		return dead[0], true
	}
	return found, ok
}
