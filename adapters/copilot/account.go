package copilot

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// account returns the config folder that the session is in.
func (v *visit) account() events.Stay {
	w := driver.Whereabouts{Unwatched: v.unwatched, Ending: func(dir string) events.Time {
		return lastRecordAt(v.Look, v.adapter.homeAt(dir).transcript(v.ID))
	}}
	for _, h := range v.adapter.homes {
		if tail.StampOf(h.folder(v.ID)).Exists() {
			w.Dirs = append(w.Dirs, h.dir)
		}
	}
	if hosts := v.evidence.hosts(); len(hosts) > 0 {
		w.Host = events.Stay{Dir: v.home.dir, Since: max(hosts[0].started, v.Started)}
	}
	return w.Stay(v.Account)
}

// resumesIn returns the config folder in which to resume a home's session. Several may share its files through a link.
func (a *Adapter) resumesIn(h *home, id events.SessionID, was events.Stay) string {
	if last := a.homeAt(was.Dir); last != nil && tail.SameFile(last.folder(id), h.folder(id)) {
		return was.Dir
	}
	return h.dir
}

// started reports whether a process was started in this home. Homes that share their sessions
// through a link all show the process's lock, but only its own has its log.
func (h *home) started(look *tail.Look, w processState) bool {
	return slices.ContainsFunc(h.logs(look), func(l processLog) bool { return l.pid == w.lock && l.began >= w.started.Add(-startSlack) })
}

// liveIn implements [adapters.Declaration.LiveIn].
func liveIn(dir string) (ids []events.SessionID) {
	look, h := new(tail.Look), home{dir: dir}
	for _, folder := range look.List(h.sessions()) {
		id := events.SessionID(folder.Name())
		if e := h.gather(look, id, new(hostState)); len(e.hosts()) > 0 {
			ids = append(ids, id)
		}
	}
	return ids
}
