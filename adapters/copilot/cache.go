package copilot

import (
	"slices"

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

// find returns the home of a session, or nil. One that was logged before and whose
// folder is gone gets any home, so that its end can be reported.
func (a *Adapter) find(id events.SessionID, logged bool) *home {
	if !validID(id) || len(a.homes) == 0 {
		return nil
	}
	last := a.known.Get(id).home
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
