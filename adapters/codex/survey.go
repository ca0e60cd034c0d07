package codex

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// survey returns the sessions whose stamp, or whose subagent's, has changed.
func (h *home) survey(depth adapters.Depth, look *tail.Look) (found []adapters.Sighting) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if depth == adapters.All {
		h.index.refresh()
	} else {
		h.index.refreshRecent()
	}
	h.watch()
	h.refreshShared()
	look.Fail(h.index.faults(anyPath)...)
	look.Note(h.names.fault)
	for _, id := range slices.Collect(maps.Keys(h.index.locks)) {
		h.subagentOf(look, id) // A live thread whose first record cannot be read may be a session that is missing.
	}

	candidates := h.index.moved
	h.index.moved = map[events.SessionID]bool{}
	maps.Copy(candidates, h.index.locks)
	if depth == adapters.All {
		for id := range h.index.rollouts {
			candidates[id] = true
		}
	}
	for _, id := range h.stamps.Unsettled() {
		candidates[id] = true
	}
	for id := range candidates {
		was, _ := h.stamps.Last(id)
		now := stampFiles(h.lockOf(look, id), h.index.filesOf(id))
		if now.shared = h.stampShared(id); !h.stamps.Changed(id, now) {
			continue
		}
		live := h.index.locks[id] || was.lock.State == lockHeld || h.surveyed && depth == adapters.Live
		if live {
			id = h.ownerOf(id)
		}
		found = append(found, adapters.Sighting{ID: id, Live: live})
	}
	h.surveyed = true
	return found
}

// changed returns the sessions that a file event concerns.
func (h *home) changed(path string) []events.SessionID {
	h.mu.Lock()
	defer h.mu.Unlock()
	dir := filepath.Dir(path)
	rel, err := filepath.Rel(h.dir, path)
	_, isQueue := queueVersion(filepath.Base(path))
	switch locked, isLock := parseLock(path); {
	case isQueue:
		// Reading the database causes events too.
		if q := h.queues[dir]; q != nil && (q.path == "" || q.written()) {
			h.refreshShared()
		}
	case err != nil || !filepath.IsLocal(rel):
	case isLock:
		return []events.SessionID{h.ownerOf(locked)}
	case isRollout(filepath.Base(path)):
		if _, p, _ := parseRolloutPath(path); p.renamed {
			h.index.list(dir, 0)
		}
		if id := h.index.threadOf(path); id != "" {
			return []events.SessionID{h.ownerOf(id)}
		}
	case rel == namesFile:
		h.refreshShared()
	case filepath.Ext(path) == "":
		// A new folder may have had files before it was watched.
		h.index.refreshRecent()
		h.watch()
		return slices.Collect(maps.Keys(h.index.locks))
	}
	return nil
}

// watch watches the folders where locks and new rollouts appear, the folders of the queues,
// and the folders where threads with a lock write. The caller must hold h.mu.
func (h *home) watch() {
	wanted := map[string]bool{h.dir: true, filepath.Join(h.dir, locksDir): true}
	for dir := h.index.dayDir(time.Now()); !wanted[dir]; dir = filepath.Dir(dir) {
		wanted[dir] = true
	}
	for dir := range h.queues {
		wanted[dir] = true
	}
	for id := range h.index.locks {
		for _, p := range h.index.rollouts[id] {
			wanted[filepath.Dir(p.path)] = true
		}
	}
	// Parents first, so that a folder which appears meanwhile causes an event.
	h.host.WatchFor(h.dir, slices.Sorted(maps.Keys(wanted))...)
}
