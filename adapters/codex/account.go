package codex

import (
	"path/filepath"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// account returns the config folder that the thread is in.
func (v *visit) account() events.Stay {
	w := driver.Whereabouts{Unwatched: v.active != 0 && len(v.Holders) == 0 && v.Reported.Presence != 0, Ending: func(dir string) (at events.Time) {
		for _, f := range v.folders {
			for i := 0; f.home.dir == dir && i < len(f.files); i++ {
				at = max(at, f.files[i].lastWritten(v.Look))
			}
		}
		return at
	}}
	for _, f := range v.folders {
		if len(f.files) > 0 {
			w.Dirs = append(w.Dirs, f.home.dir)
		}
		if (f.lock.State == lockHeld || f.lock.State == lockHidden) && f.since >= w.Host.Since {
			w.Host = events.Stay{Dir: f.home.dir, Since: f.since}
		}
	}
	return w.Stay(v.Profile.Account)
}

// liveIn implements [adapters.Declaration.LiveIn].
func liveIn(dir string) (ids []events.SessionID) {
	look, h := new(tail.Look), home{dir: dir}
	for _, file := range look.List(filepath.Join(dir, locksDir)) {
		if id, ok := parseLock(filepath.Join(dir, locksDir, file.Name())); ok && h.lockOf(look, id).State == lockHeld {
			ids = append(ids, id)
		}
	}
	return ids
}
