package copilot

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// find returns the home of a session, or nil. A logged session whose folder is gone
// gets any home, so that its end can be reported.
func (a *Adapter) find(look *tail.Look, id events.SessionID, logged bool) *home {
	if !validID(id) || len(a.homes) == 0 {
		return nil
	}
	last := a.known.Get(id).home
	if last != nil && len(a.homes) == 1 {
		return last
	}
	var search tail.Look
	homes := slices.DeleteFunc(slices.Clone(a.homes), func(h *home) bool { return !search.Stamp(h.folder(id)).Exists() })
	// A home that cannot be looked into matters only if it had the session, or if no other has it.
	if len(homes) == 0 || last != nil && !slices.Contains(homes, last) {
		look.Fail(search.Err())
	}
	switch {
	case len(homes) > 1:
		return a.choose(look, id, homes)
	case len(homes) == 1:
		return homes[0]
	case last == nil && logged:
		return a.homes[0]
	}
	return last
}

// homeAt returns the home that has a folder, or nil.
func (a *Adapter) homeAt(dir string) *home {
	if i := slices.IndexFunc(a.homes, func(h *home) bool { return h.dir == dir }); i >= 0 {
		return a.homes[i]
	}
	return nil
}

// choose returns the home in which to follow a session whose folder is in several, as after
// a copy to another account: the home with its process, else the one with its latest record.
func (a *Adapter) choose(look *tail.Look, id events.SessionID, homes []*home) *home {
	stamps := make([]stamp, len(homes))
	for i, h := range homes {
		open, err := h.openSessions(look)
		stamps[i] = h.stampSession(id, open, err)
	}
	m := a.known.Get(id)
	if !m.live && slices.Equal(stamps, m.copies) && slices.Contains(homes, m.home) {
		return m.home
	}
	occupancy, latest := map[*home]int{}, map[*home]events.Time{}
	for _, h := range homes {
		latest[h], occupancy[h] = lastRecordAt(look, h.transcript(id)), h.occupancy(look, id, h == m.home)
	}
	best := slices.MaxFunc(homes, func(x, y *home) int {
		return cmp.Or(cmp.Compare(occupancy[x], occupancy[y]), cmp.Compare(latest[x], latest[y]), driver.Rank(x == m.home)-driver.Rank(y == m.home))
	})
	if look.Err() == nil {
		a.known.Update(id, func(m *sessionCache) { m.home, m.copies = best, stamps })
	}
	return best
}

// occupancy ranks how surely a process works in this home's copy of a session. The best sign is a lock that is
// held, since a copy of a live session's folder has the extension's report too. current says that the session has
// been followed in this home so far. Among locked copies that one wins, so that the choice does not alternate.
func (h *home) occupancy(look *tail.Look, id events.SessionID, current bool) int {
	var unknown cursor
	e := h.gather(look, id, &unknown.hostState)
	locked := slices.ContainsFunc(e.locks, func(w processState) bool { return w.State == proc.Alive })
	own := slices.ContainsFunc(e.locks, func(w processState) bool { return w.State == proc.Alive && h.started(look, w) })
	hosted := len(e.hosts()) > 0
	doubtful := !hosted && e.doubt == "" && unknown.doubt(&e, false) != ""
	return driver.Rank(own, locked && current, locked, hosted, doubtful)
}

// lastRecordAt returns the time of a transcript's last record, or zero. The file's
// modification time would only say when it was copied.
func lastRecordAt(look *tail.Look, path string) (at events.Time) {
	look.Note(tail.Ending(path, func(line []byte) bool {
		for p := range fragments(line, noResults) {
			at = cmp.Or(p.at, at)
		}
		return at != 0
	}))
	return at
}

// holdsCopy reports whether a folder is a copy of another session's under a name that
// the client would not give it, such as a sync tool's conflict copy.
func (h *home) holdsCopy(look *tail.Look, name events.SessionID) bool {
	if uuid.Validate(string(name)) == nil {
		return false
	}
	// Until the first record has been copied, the start of the folder's name gives the original session.
	id := name[:min(len(name), len(uuid.Nil.String()))]
	for line := range look.Lines(h.transcript(name)) {
		first, _ := parseRecord(line.Bytes, false)
		id = cmp.Or(first.data.Session, id)
		break
	}
	return validID(id) && id != name && look.Stamp(h.folder(id)).Exists()
}
