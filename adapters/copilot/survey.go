package copilot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// sessionCache saves work on a session between calls. A restart may lose all of it.
type sessionCache struct {
	// home is the home that the session is followed in.
	home *home
	// listedIn are the homes that list the session, and copies are its stamps there when home was chosen.
	listedIn []*home
	copies   []stamp
	// folder is the latest stamp of the session's folder, which is all that a Live survey takes of an old session.
	folder tail.Stamp
	// live: the session has a process, or may have.
	live bool
}

// stamp changes whenever anything changes that Observe reads of a session. Locks and the
// extension's reports are created and removed in the folder, which changes the folder's stamp.
type stamp struct {
	home                          *home
	folder, transcript, workspace tail.Stamp
	entry                         openEntry
	listUnreadable                bool
}

func (h *home) stampSession(id events.SessionID, open map[events.SessionID]openEntry, listErr error) stamp {
	folder := h.folder(id)
	return stamp{
		home:       h,
		folder:     tail.StampOf(folder),
		transcript: tail.StampOf(h.transcript(id)),
		workspace:  tail.StampOf(filepath.Join(folder, workspaceFile)),
		entry:      open[id], listUnreadable: listErr != nil,
	}
}

// Survey implements [adapters.Adapter]. A headless run can resume any old session
// and leave no sign outside its folder, so even a Live survey stats each folder.
func (a *Adapter) Survey(depth adapters.Depth, look *tail.Look) []adapters.Sighting {
	a.surveying.Lock()
	defer a.surveying.Unlock()
	boot, _ := proc.BootTime() // If it is unknown, every folder counts as changed since the boot.
	var found []adapters.Sighting
	for _, h := range a.homes {
		a.watchHome(h)
		a.list(look, h)
	}
	for _, h := range a.homes {
		open, listErr := h.openSessions(look)
		for _, id := range h.ids {
			m := a.known.Get(id)
			if len(m.listedIn) > 1 && a.find(look, id, true) != h {
				continue
			}
			folder := look.Stamp(h.folder(id))
			last, seen := a.stamps.Last(id)
			live := m.live || open[id].exists() || seen && last.home != h
			if !live && folder != m.folder && folder.Time().After(boot) {
				// A short run may have come and gone since the last survey.
				live = h.surveyed || h.inUse(id)
			}
			if !live && depth == adapters.Live {
				a.known.Update(id, func(m *sessionCache) { m.home, m.folder = h, folder })
				continue
			}
			now := h.stampSession(id, open, listErr)
			if !a.stamps.Changed(id, now) && !a.LostProcess(id) {
				continue
			}
			found = append(found, adapters.Sighting{ID: id, Live: live})
			// Later surveys go by this value of live until the session has been observed.
			a.known.Update(id, func(m *sessionCache) { m.home, m.folder, m.live = h, now.folder, live })
		}
		h.surveyed = true
	}
	return found
}

// list adds the sessions that are new in a home to its ids.
func (a *Adapter) list(look *tail.Look, h *home) {
	if !h.listing.Stale(h.sessions()) {
		return
	}
	folders, err := os.ReadDir(h.sessions())
	if look.Note(err); tail.Failed(err) {
		h.listing.Distrust()
	}
	for _, folder := range folders {
		id := events.SessionID(folder.Name())
		if !folder.Type().IsRegular() && validID(id) && !slices.Contains(a.known.Get(id).listedIn, h) {
			a.known.Update(id, func(m *sessionCache) { m.listedIn = append(slices.Clip(m.listedIn), h) })
			h.ids = append(h.ids, id)
		}
	}
}

func validID(id events.SessionID) bool { return events.SubjectSafe(id) && id != events.BusSession }

// inUse reports whether the session's folder holds a lock file or an extension's report, or may do.
func (h *home) inUse(id events.SessionID) bool {
	files, err := os.ReadDir(h.folder(id))
	return tail.Failed(err) || len(pidsIn(files, "inuse.", ".lock", ".hold"))+len(pidsIn(files, "ccbus.", ".json")) > 0
}

// Changed implements [adapters.Adapter].
func (a *Adapter) Changed(path string) []events.SessionID {
	for _, h := range a.homes {
		if path == filepath.Join(h.dir, openListFile) || path == h.sessions() {
			a.watchHome(h)
			return a.entriesChanged(h)
		}
		if rest, ok := strings.CutPrefix(path, h.sessions()+string(filepath.Separator)); ok {
			name, _, _ := strings.Cut(rest, string(filepath.Separator))
			if id := events.SessionID(name); validID(id) {
				return []events.SessionID{id}
			}
		}
	}
	return nil
}

// entriesChanged returns the sessions whose entry in the list of open sessions is new, changed or gone.
func (a *Adapter) entriesChanged(h *home) (ids []events.SessionID) {
	open, _ := h.openSessions(new(tail.Look)) // A list that cannot be read changes every entry.
	for id := range open {
		if a.known.Get(id).home != h && validID(id) {
			ids = append(ids, id)
		}
	}
	for _, id := range a.known.Where(func(m sessionCache) bool { return m.home == h }) {
		if last, _ := a.stamps.Last(id); last.entry != open[id] || last.listUnreadable {
			ids = append(ids, id)
		}
	}
	return ids
}
