package claude

import (
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// memory is what is kept in memory about a session that may have a process.
type memory struct {
	processes []proc.ID
	// watched is the folder that its transcript is in, or will be.
	watched string
	// seen holds the offset of each uuid in its transcript, once that has been needed.
	seen uuids
	// future is the latest change of its files that is stamped ahead of the clock.
	future futureStamp
}

// futureStamp is a file's time of change, and when that was first seen.
type futureStamp struct {
	modified int64
	at       events.Time
}

func (a *Adapter) liveWhere(match func(*memory) bool) (ids []events.SessionID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for id, m := range a.live {
		if match(m) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (a *Adapter) remembered(id events.SessionID) memory {
	a.mu.Lock()
	defer a.mu.Unlock()
	if m := a.live[id]; m != nil {
		return *m
	}
	return memory{}
}

// remember watches a session's processes and folder, or with a nil m stops.
func (a *Adapter) remember(id events.SessionID, m *memory) {
	a.mu.Lock()
	defer a.mu.Unlock()
	old := a.live[id]
	if delete(a.live, id); m != nil {
		a.live[id] = m
		for _, process := range m.processes {
			a.exits.Add(process)
		}
	}
	if old == nil || m != nil && m.watched == old.watched {
		return
	}
	for _, other := range a.live {
		if other.watched == old.watched {
			return
		}
	}
	a.host.Unwatch(old.watched)
}

// Survey returns the sessions whose files or processes have changed.
func (a *Adapter) Survey(depth adapters.Depth) []adapters.Sighting {
	a.registry.scan(true)
	live := slices.Concat(a.registry.changed(), a.jobs.changed())
	for _, id := range a.liveWhere(func(*memory) bool { return true }) {
		ended := func(p proc.ID) bool { return proc.Check(p).State == proc.Ended }
		if a.transcripts.hasChanged(id) || slices.ContainsFunc(a.remembered(id).processes, ended) {
			live = append(live, id)
		}
	}
	var sightings []adapters.Sighting
	for _, id := range append(live, a.settingsChanged()...) {
		sightings = append(sightings, adapters.Sighting{ID: id, Live: true})
	}
	// A live session needs its card too, and the first survey may be of either depth.
	for _, id := range a.desktop.scan() {
		sightings = append(sightings, adapters.Sighting{ID: id})
	}
	if depth == adapters.All {
		for _, id := range a.transcripts.survey() {
			sightings = append(sightings, adapters.Sighting{ID: id})
		}
	}
	return sightings
}

// Changed maps a file event to sessions.
func (a *Adapter) Changed(path string) []events.SessionID {
	dir, name := filepath.Dir(path), filepath.Base(path)
	everyLive := func(*memory) bool { return true }
	switch {
	case slices.Contains(a.transcripts.roots, filepath.Dir(dir)):
		if id := a.transcripts.notice(path); id != "" {
			return []events.SessionID{id}
		}
	case slices.Contains(a.registry.dirs, dir):
		a.registry.reread(path)
		return a.registry.changed()
	case slices.Contains(a.registry.dirs, path):
		a.registry.scan(true)
		return a.registry.changed()
	case slices.Contains(a.transcripts.roots, dir):
		return a.liveWhere(func(m *memory) bool { return m.watched == path || !tail.StampOf(m.watched).Exists() })
	case slices.Contains(a.transcripts.roots, path), name == settingsName && slices.Contains(a.opts.Dirs, dir):
		return a.liveWhere(everyLive)
	case isDesktopFile(path):
		return a.desktop.scan()
	}
	return nil
}
