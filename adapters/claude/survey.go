package claude

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// liveSession is what is kept in memory about a session that may have a process.
type liveSession struct {
	// dir is the folder that its transcript is in, or will be.
	dir string
	// seen holds the offset of each uuid in its transcript, once that has been needed.
	seen uuids
	// responses holds the ids of the responses in its transcript, once those have been needed.
	responses []events.Digest
	subagents subagentWatch
	// future is the latest modification time of its files that is ahead of the clock, first seen at futureSeenAt.
	future       int64
	futureSeenAt events.Time
}

// Survey implements [adapters.Adapter].
func (a *Adapter) Survey(depth adapters.Depth, look *tail.Look) []adapters.Sighting {
	a.registry.scan(true)
	a.registry.noteFailures(look, nil)
	live := slices.Concat(a.registry.changed(), a.jobs.changed(look), a.quotas.changed())
	for id, s := range a.live.All() {
		if a.transcripts.hasChanged(id) || s.subagents.hasChanged() || a.LostProcess(id) {
			live = append(live, id)
		}
	}
	live = append(live, a.settingsChanged()...)
	// A live session needs its desktop entry too, and the first survey may be of either depth.
	others := a.desktop.scan(look)
	if depth == adapters.All {
		others = append(others, a.transcripts.survey(look)...)
	}
	var sightings []adapters.Sighting
	for i, id := range append(live, others...) {
		sightings = append(sightings, adapters.Sighting{ID: id, Live: i < len(live)})
	}
	return sightings
}

// Changed implements [adapters.Adapter].
func (a *Adapter) Changed(path string) []events.SessionID {
	dir, name := filepath.Dir(path), filepath.Base(path)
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
		return a.live.Where(func(s liveSession) bool { return s.dir == path || !tail.StampOf(s.dir).Exists() })
	case slices.Contains(a.transcripts.roots, path), name == layers.FileName && slices.Contains(a.opts.Dirs, dir):
		return slices.Collect(maps.Keys(a.live.All()))
	case strings.HasPrefix(name, desktopPrefix):
		return a.desktop.scan(new(tail.Look)) // The next survey reports a failure.
	}
	return nil
}
