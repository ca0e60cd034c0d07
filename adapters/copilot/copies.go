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

// choose returns the home in which to follow a session whose folder is in several, as after
// a copy to another account: the home with its process, else the one with its latest record.
func (a *Adapter) choose(id events.SessionID, homes []*home) *home {
	stamps := make([]stamp, len(homes))
	for i, h := range homes {
		open, err := h.openSessions()
		stamps[i] = h.stampSession(id, open, err)
	}
	m := a.known.Get(id)
	if !m.live && slices.Equal(stamps, m.copies) && slices.Contains(homes, m.home) {
		return m.home
	}
	var best candidate
	for _, h := range homes {
		if c := h.candidate(id, h == m.home); best.home == nil || c.beats(best) {
			best = c
		}
	}
	a.known.Update(id, func(m *sessionCache) { m.home, m.copies = best.home, stamps })
	return best.home
}

// candidate is one home's copy of a session's folder.
type candidate struct {
	home *home
	// occupancy ranks how surely a process works in the copy. The best sign is a lock that is held,
	// since a copy of a live session's folder has the extension's report too.
	occupancy int
	locked    bool
	latest    events.Time
	// current: the session has been followed in this home so far.
	current bool
}

func (h *home) candidate(id events.SessionID, current bool) candidate {
	var unknown cursor
	latest, e := lastRecordAt(h.transcript(id)), h.gather(id, &unknown.hostState)
	locked := slices.ContainsFunc(e.locks, func(w processState) bool { return w.State == proc.Alive })
	hosted := len(e.hosts()) > 0
	doubtful := !hosted && e.doubt == "" && unknown.doubt(&e, false) != ""
	return candidate{h, driver.Rank(locked, hosted, doubtful), locked, latest, current}
}

func (c candidate) beats(other candidate) bool {
	// If both copies are in use, the current one is kept, so that the choice does not alternate.
	if c.locked && other.locked && (c.current || other.current) {
		return c.current
	}
	order := cmp.Or(cmp.Compare(c.occupancy, other.occupancy), cmp.Compare(c.latest, other.latest))
	return order > 0 || order == 0 && c.current
}

// lastRecordAt returns the time of a transcript's last record, or zero. The file's
// modification time would only say when it was copied.
func lastRecordAt(path string) (at events.Time) {
	_ = tail.Ending(path, func(line []byte) bool { // After an error, the lines read so far are enough.
		for p := range fragments(line, noResults) {
			at = cmp.Or(p.at, at)
		}
		return at != 0
	})
	return at
}

// holdsCopy reports whether a folder is a copy of another session's under a name that
// the client would not give it, such as a sync tool's conflict copy.
func (h *home) holdsCopy(name events.SessionID) bool {
	if uuid.Validate(string(name)) == nil {
		return false
	}
	// Until the first record has been copied, the start of the folder's name gives the original session.
	id := name[:min(len(name), len(uuid.Nil.String()))]
	for line := range tail.Lines(h.transcript(name)) {
		first, _ := parseRecord(line.Bytes, false)
		id = cmp.Or(first.data.Session, id)
		break
	}
	return validID(id) && id != name && tail.StampOf(h.folder(id)).Exists()
}
