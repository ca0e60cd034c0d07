package codex

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// home is one of the client's config folders. What it remembers only saves work.
// Its methods are safe for concurrent use, apart from those that say they need mu.
type home struct {
	dir  string
	host adapters.Host

	mu      sync.Mutex
	index   index
	names   names
	queue   storedQueue
	threads map[events.SessionID]*memory
	watched map[string]bool
	// surveyed: what turns up from now on is news.
	surveyed bool
}

// memory is what was last seen of a thread.
type memory struct {
	// sighted: it was surveyed or observed as of stamp. unsettled: it may change without that.
	sighted, unsettled bool
	stamp              threadStamp
	// problem says what kept it from being read in full.
	problem string
	// placed: its first record has been read. subagent is set if that is a subagent's.
	placed   bool
	subagent *subagent
}

// threadStamp changes when anything on disk does that Observe reads of a thread.
type threadStamp struct {
	writer     writer
	last       part
	rollout    tail.Stamp
	rows       events.Digest
	name       string
	queueFault string
}

func newHome(dir string, host adapters.Host) *home {
	return &home{
		dir: dir, host: host, index: newIndex(dir), names: names{of: map[events.SessionID]string{}},
		threads: map[events.SessionID]*memory{},
	}
}

// memoryOf needs mu.
func (h *home) memoryOf(id events.SessionID) *memory {
	if h.threads[id] == nil {
		h.threads[id] = new(memory)
	}
	return h.threads[id]
}

// knows reports whether the home has, or had, a file of the thread. At depth Live it reads no folder.
func (h *home) knows(id events.SessionID, depth adapters.Depth) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if depth == adapters.All {
		h.index.refresh()
	}
	return h.index.knows(id) || h.threads[id] != nil && h.threads[id].sighted
}

// refreshShared reads the files that all threads share. Whoever finds a change
// there passes it on, since nobody else will. It needs mu.
func (h *home) refreshShared() {
	changed := func(id events.SessionID) {
		if h.index.knows(id) {
			h.index.moved[id] = true
			if h.surveyed {
				h.host.Touch(id)
			}
		}
	}
	h.names.refresh(filepath.Join(h.dir, namesFile), changed)
	h.queue.refresh(h.dir, changed)
}

// partsOf returns a thread's files as they are now.
func (h *home) partsOf(id events.SessionID) []part {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.index.refreshRecent()
	for _, p := range h.index.parts(id) {
		h.index.list(filepath.Dir(p.path), 0)
	}
	// A file that moves between two folders can be missed in both, once.
	for try := 0; try < 2 && len(h.index.rollouts[id]) == 0; try++ {
		h.index.refresh()
	}
	return h.index.parts(id)
}

// sharedOf returns what the shared files say of a thread now.
func (h *home) sharedOf(id events.SessionID) (name string, rows []queued, queueFault string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refreshShared()
	return h.names.of[id], h.queue.rows[id], h.queue.fault
}

// stampFiles is the part of a stamp that a thread's own files give.
func (h *home) stampFiles(id events.SessionID, parts []part) (s threadStamp) {
	if s.writer = h.writerOf(id); len(parts) > 0 {
		s.last = parts[len(parts)-1]
		s.rollout = tail.StampOf(s.last.path)
	}
	return s
}

func (s threadStamp) withShared(name string, rows []queued, queueFault string) threadStamp {
	s.name, s.queueFault = name, queueFault
	for _, row := range rows {
		s.rows = s.rows*31 + events.DigestOf(row.Row) + row.Key
	}
	return s
}

// remember notes what an observation found.
func (h *home) remember(id events.SessionID, stamp threadStamp, unsettled bool, problem string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := h.memoryOf(id)
	m.sighted, m.stamp, m.unsettled, m.problem = true, stamp, unsettled, problem
}

// lastHostedBy returns the sessions whose lock a process held when they were last seen.
func (h *home) lastHostedBy(pid int) (ids []events.SessionID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id := range h.index.locks {
		if m := h.threads[id]; m != nil && m.stamp.writer.PID == pid && pid != 0 {
			ids = append(ids, h.ownerOf(id))
		}
	}
	return ids
}

// onlySessionOf returns the session that a process hosts now, or "" if it hosts several.
func (h *home) onlySessionOf(pid int) (only events.SessionID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.index.refreshRecent()
	for id := range h.index.locks {
		if h.writerOf(id).PID != pid {
			continue
		}
		if only != "" && only != h.ownerOf(id) {
			return ""
		}
		only = h.ownerOf(id)
	}
	return only
}

// listingFault says why a rollout may have been missed, or is empty.
func (h *home) listingFault() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.index.faults(), "; ")
}

func (h *home) problems() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	problems := h.index.faults()
	if h.queue.fault != "" {
		problems = append(problems, h.queue.fault)
	}
	for _, id := range slices.Sorted(maps.Keys(h.threads)) {
		if problem := h.threads[id].problem; problem != "" {
			problems = append(problems, "thread "+string(id)+": "+problem)
		}
	}
	return problems
}
