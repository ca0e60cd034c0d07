package codex

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// home is one of the client's config folders. It holds only caches, which a restart may lose.
// Its methods are safe for concurrent use, except those whose caller must hold mu.
type home struct {
	dir string
	// sqliteHome is the value of CODEX_SQLITE_HOME in ccbus's own environment.
	sqliteHome, userHome string
	host                 *driver.Driver
	stamps               driver.Stamps[threadStamp]

	mu      sync.Mutex
	index   index
	names   names
	setting queueSetting
	// hangs has an entry for each server that does not answer, by its socket.
	hangs map[string]*hang
	// queues holds each queue that a thread of this home has had, by its folder.
	queues map[string]*storedQueue
	// subagents has an entry for each thread whose first record has been read. The entry is nil unless the thread is a subagent.
	subagents map[events.SessionID]*subagent
	// owned lists the subagents of each owner.
	owned map[events.SessionID][]events.SessionID
	// surveyed: the first survey is over, so any change from now on is recent.
	surveyed bool
}

// threadStamp changes whenever anything changes that Observe reads of a thread.
type threadStamp struct {
	lock writerLock
	// files digests the thread's rollouts. shared digests its name, its queued rows and the queue's setting.
	files, shared events.Digest
}

func newHome(dir string, env adapters.Environment, host *driver.Driver) *home {
	h := &home{
		dir: dir, host: host, index: newIndex(dir), names: names{of: map[events.SessionID]string{}},
		subagents: map[events.SessionID]*subagent{}, owned: map[events.SessionID][]events.SessionID{}, queues: map[string]*storedQueue{},
		hangs: map[string]*hang{}, userHome: cmp.Or(env.Get("HOME"), env.Get("USERPROFILE")),
	}
	if named := env.Get(sqliteVariable); filepath.IsAbs(named) { // A relative path is relative to each process's own folder.
		h.sqliteHome = filepath.Clean(named)
	}
	return h
}

// locked calls a function whose caller must hold h.mu.
func (h *home) locked(call func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	call()
}

// knows reports whether the home has, or had, a file of the thread. At depth Live it looks only where locks appear.
func (h *home) knows(id events.SessionID, depth adapters.Depth) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if depth == adapters.All || !h.index.listed {
		h.index.refresh()
	} else {
		h.index.list(filepath.Join(h.dir, locksDir), 0)
	}
	_, seen := h.stamps.Last(id)
	return seen || h.index.knows(id)
}

// refreshShared reads the files that all threads share. Only one call sees each change,
// so that call passes it to sharedChanged. The caller must hold h.mu.
func (h *home) refreshShared() {
	h.names.refresh(filepath.Join(h.dir, namesFile), h.sharedChanged)
	h.setting.refresh(h.dir, h.userHome)
	h.queueIn(h.usualQueueDir())
	for dir, q := range h.queues {
		q.refresh(dir, h.sharedChanged)
	}
}

// sharedChanged has a thread observed whose name or queued rows have changed. The caller must hold h.mu.
func (h *home) sharedChanged(id events.SessionID) {
	if h.index.knows(id) {
		h.index.moved[id] = true
		if h.surveyed {
			h.host.Touch(id)
		}
	}
}

// queueIn returns the stored queue of a folder, and watches a new folder. The caller must hold h.mu.
func (h *home) queueIn(dir string) *storedQueue {
	if h.queues[dir] == nil {
		h.queues[dir] = new(storedQueue)
		h.host.Watch(dir)
	}
	return h.queues[dir]
}

// queuedIn returns a thread's rows in the queue of a folder. found says that the folder has a database.
func (h *home) queuedIn(dir string, id events.SessionID) (rows []queueRow, found bool, fault string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	q := h.queueIn(dir)
	q.refresh(dir, h.sharedChanged)
	return q.rows[id], q.path != "", q.fault
}

// filesOf returns a thread's files as they are now. last is the file that was read before. A folder that cannot
// be listed fails the look if it has one of those files or is where new ones appear, or if no file is found.
func (h *home) filesOf(look *tail.Look, id events.SessionID, last string) []rolloutFile {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.index.refreshRecent()
	for _, p := range h.index.filesOf(id) {
		h.index.list(filepath.Dir(p.path), 0)
	}
	// A file that moves between two folders can be missed in both, once.
	for try := 0; try < 2 && len(h.index.rollouts[id]) == 0; try++ {
		h.index.refresh()
	}
	matters := func(dir string) bool {
		paths := append(h.index.recentDirs(), last)
		for _, p := range h.index.rollouts[id] {
			paths = append(paths, p.path)
		}
		inside := func(path string) bool { return path == dir || strings.HasPrefix(path, dir+string(filepath.Separator)) }
		return len(h.index.rollouts[id]) == 0 || slices.ContainsFunc(paths, inside)
	}
	if len(h.index.faults(matters)) > 0 {
		h.index.refresh()
		look.Fail(h.index.faults(matters)...)
	}
	return h.index.filesOf(id)
}

// sharedOf reads the shared files again, and returns a thread's name and its threadStamp.shared.
func (h *home) sharedOf(look *tail.Look, id events.SessionID) (name string, stamp events.Digest) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refreshShared()
	look.Note(h.names.fault)
	return h.names.of[id], h.stampShared(id)
}

// stampShared returns a thread's threadStamp.shared. The caller must hold h.mu.
func (h *home) stampShared(id events.SessionID) events.Digest {
	stamp := events.DigestOf(h.names.of[id] + "\x00" + h.usualQueueDir() + h.setting.fault)
	for _, q := range h.queues {
		of := events.DigestOf(q.path + q.fault)
		for _, row := range q.rows[id] {
			of = of*31 + events.DigestOf(row.Row) + row.Key
		}
		stamp += of
	}
	return stamp
}

// stampFiles is the part of a stamp that a thread's own files give.
func stampFiles(w writerLock, files []rolloutFile) threadStamp {
	s := threadStamp{lock: w}
	for _, p := range files {
		file := tail.StampOf(p.path)
		s.files = (s.files*31+events.DigestOf(p.path)+events.Digest(file.Size))*31 + events.Digest(file.Modified)
	}
	return s
}

// onlySessionOf returns the session that a process hosts now, or "" if it hosts several. isHost says
// that the process held a thread's lock when that thread was last surveyed or observed.
func (h *home) onlySessionOf(pid int) (only events.SessionID, isHost bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id := range h.index.locks {
		last, _ := h.stamps.Last(id)
		isHost = isHost || last.lock.PID == pid
	}
	if !isHost || pid == 0 {
		return "", false
	}
	h.index.refreshRecent()
	for id := range h.index.locks {
		if look := new(tail.Look); h.lockOf(look, id).PID != pid && look.Err() == nil {
			continue
		}
		if only != "" && only != h.ownerOf(id) {
			return "", true
		}
		only = h.ownerOf(id)
	}
	return only, true
}

func (h *home) problems() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	faults := []string{h.setting.fault}
	for _, q := range h.queues {
		faults = append(faults, q.fault)
	}
	return slices.DeleteFunc(faults, func(fault string) bool { return fault == "" })
}

const namesFile = "session_index.jsonl"

// names holds the threads' names. Codex appends a line to namesFile whenever it names a thread, and the last line counts.
type names struct {
	stamp    tail.Stamp
	position tail.Position
	of       map[events.SessionID]string
	// fault says why the file could not be read at the last try.
	fault error
}

// refresh reads the lines that were appended, and calls renamed for each thread whose name they change.
func (n *names) refresh(path string, renamed func(events.SessionID)) {
	now := tail.StampOf(path)
	if now == n.stamp && now.Exists() && n.fault == nil {
		return
	}
	f, err := tail.Open(path, n.position)
	if n.fault = err; err != nil {
		return // The known names are kept.
	}
	defer f.Close()
	for line := range f.All {
		var entry struct {
			ID   events.SessionID `json:"id"`
			Name string           `json:"thread_name"`
		}
		if json.Unmarshal(line.Bytes, &entry, lenient) == nil && n.of[entry.ID] != entry.Name {
			n.of[entry.ID] = events.Preview(entry.Name)
			renamed(entry.ID)
		}
	}
	n.stamp, n.position, n.fault = now, f.Position(), f.Err()
}
