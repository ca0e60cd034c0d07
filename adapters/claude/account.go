package claude

import (
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// configDir is the folder of the account that has the file.
func (f transcriptFile) configDir() string { return filepath.Dir(rootOf(f.path)) }

// account returns the config folder that the session is in.
func (o *observation) account() events.Stay {
	c := &o.cursor
	w := driver.Whereabouts{Unwatched: o.grew && c.Track.Latest > c.DepartedAt, Ending: func(dir string) (at events.Time) {
		for _, f := range o.files {
			if f.configDir() == dir {
				at = max(at, o.transcripts.ending(o.Look, f).at)
			}
		}
		return at
	}}
	for _, f := range o.files {
		w.Dirs = append(w.Dirs, f.configDir())
	}
	// A process that was killed leaves its entry behind, which counts only when it is first found.
	left := slices.DeleteFunc(o.processes()[len(o.hosts):], func(h host) bool { return h.StartedAt <= c.DepartedAt && c.DepartedAt != o.Now })
	if all := slices.Concat(o.hosts, left); len(all) > 0 && all[0].Path != "" {
		w.Host, w.HostHasLeft = events.Stay{Dir: all[0].configDir(), Since: all[0].StartedAt}, len(o.hosts) == 0
	}
	return w.Stay(c.Account)
}
