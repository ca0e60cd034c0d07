package copilot

import (
	"errors"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// sessionCache is what saves work on a session between calls. Nothing depends on it
// that a restart may not lose.
type sessionCache struct {
	home *home
	// listedIn are the homes that have it among their ids, and copies their stamps when home was chosen.
	listedIn []*home
	copies   []stamp
	// watched is the folder that is watched for it, or "".
	watched string
	// sighted: it was surveyed or observed as of stamp.
	sighted bool
	stamp   stamp
	// unsettled: it may change without its stamp.
	unsettled bool
	// cursor digests the one that Observe gave for stamp, or is zero.
	cursor events.Digest
	// live: it has a process, or may have. processes are those whose end changes it.
	live      bool
	processes []proc.ID
}

func (a *Adapter) cached(id events.SessionID) sessionCache {
	a.mu.Lock()
	defer a.mu.Unlock()
	if m := a.known[id]; m != nil {
		return *m
	}
	return sessionCache{}
}

func (a *Adapter) update(id events.SessionID, change func(*sessionCache)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.known[id] == nil {
		a.known[id] = new(sessionCache)
	}
	change(a.known[id])
}

// find returns the home of a session, or nil. One that was logged before and whose
// folder is gone gets any home, so that its end can be reported.
func (a *Adapter) find(id events.SessionID, logged bool) *home {
	if !validID(id) || len(a.homes) == 0 {
		return nil
	}
	last := a.cached(id).home
	if last != nil && len(a.homes) == 1 {
		return last
	}
	homes := slices.DeleteFunc(slices.Clone(a.homes), func(h *home) bool { return !tail.StampOf(h.folder(id)).Exists() })
	switch {
	case len(homes) > 1:
		return a.choose(id, homes)
	case len(homes) == 1:
		return homes[0]
	case last == nil && logged:
		return a.homes[0]
	}
	return last
}

// unchanged reports whether Observe has nothing to add to a cursor.
func (a *Adapter) unchanged(id events.SessionID, now stamp, stored events.Cursor) bool {
	m := a.cached(id)
	return stored != nil && m.cursor == events.DigestOfBytes(stored) && m.stamp == now && !m.unsettled && running(m.processes)
}

// remember notes what a visit found, and watches what it needs watched.
func (a *Adapter) remember(v *visit, seen adapters.Observation, err error) {
	var processes, before []proc.ID
	for _, w := range v.evidence.hosts() {
		processes = append(processes, w.id)
	}
	for _, b := range v.evidence.extensions {
		processes = append(processes, b.report.process)
	}
	if v.Host != nil && v.evidence.followed.State == proc.Alive {
		processes = append(processes, v.Host.Process)
	}
	processes = slices.DeleteFunc(processes, func(p proc.ID) bool { return p.Start == "" })
	live := v.presence.Liveness == events.Alive || v.HiddenWriter || v.again != 0 ||
		v.presence.Liveness == events.Undetermined && v.stamp.entry.exists()

	var watched, watch string
	if live {
		watch = v.home.folder(v.id)
	}
	a.update(v.id, func(m *sessionCache) {
		before, watched, m.watched = m.processes, m.watched, watch
		m.home, m.stamp, m.sighted, m.live, m.processes = v.home, v.stamp, true, live, processes
		m.cursor = events.DigestOfBytes(seen.Cursor)
		m.unsettled = err != nil || seen.More || seen.Again != 0 || v.racy && len(v.evidence.extensions) > 0
	})
	for _, p := range processes {
		if !slices.Contains(before, p) {
			a.exits.Add(p)
		}
	}
	if watched != watch && watched != "" {
		a.host.Unwatch(watched)
	}
	if watched != watch && watch != "" {
		a.host.Watch(watch)
		a.host.Touch(v.id) // for what was written before the watch began
	}
	a.noteProblem(v.home.folder(v.id), errors.Join(err, v.unreadable, v.evidence.degraded()))
}

// exited asks for a look at the sessions of a process that has ended.
func (a *Adapter) exited(process proc.ID) {
	var ids []events.SessionID
	a.mu.Lock()
	for id, m := range a.known {
		if slices.Contains(m.processes, process) {
			ids = append(ids, id)
		}
	}
	a.mu.Unlock()
	for _, id := range ids {
		a.host.Touch(id)
	}
}
