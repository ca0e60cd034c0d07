package claude

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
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

// resumesIn returns the config folder in which to resume a transcript. Several may share the file through a link.
func (a *Adapter) resumesIn(file transcriptFile, was events.Stay) string {
	if slices.Contains(a.opts.Dirs, was.Dir) && tail.SameFile(file.path, filepath.Join(was.Dir, strings.TrimPrefix(file.path, file.configDir()))) {
		return was.Dir
	}
	return file.configDir()
}

// liveIn implements [adapters.Declaration.LiveIn].
func liveIn(dir string) (ids []events.SessionID) {
	paths, _ := fs.Glob(os.DirFS(dir), "sessions/*.json") // The pattern is valid.
	for _, path := range paths {
		var e entry
		if _, err := readJSON(filepath.Join(dir, path), &e); err == nil && e.Session != "" && !e.hostsNothing() && proc.Check(e.process()).State == proc.Alive {
			ids = append(ids, e.Session)
		}
	}
	return ids
}
