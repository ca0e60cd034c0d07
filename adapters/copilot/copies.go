package copilot

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// choose returns the home in which to follow a session whose folder several have, as
// after a copy to another account: the one with its process, else with its latest record.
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

// occupancy says how surely a process works in a copy. A copy of a live session's
// folder has its extension's report too, but nobody holds its lock.
type occupancy int

const (
	vacant occupancy = iota
	doubtful
	hosted
	locked
)

type candidate struct {
	home      *home
	occupancy occupancy
	latest    events.Time
	// current: it is the one that has been followed so far.
	current bool
}

func (h *home) candidate(id events.SessionID, current bool) candidate {
	c := candidate{home: h, current: current, latest: lastRecordAt(h.transcript(id))}
	var unknown cursor
	switch e := h.gather(id, &unknown.hostState); {
	case slices.ContainsFunc(e.locks, func(w processState) bool { return w.State == proc.Alive }):
		c.occupancy = locked
	case len(e.hosts()) > 0:
		c.occupancy = hosted
	case e.doubt == "" && unknown.doubt(&e, false) != "":
		c.occupancy = doubtful
	}
	return c
}

func (c candidate) beats(other candidate) bool {
	// Two that are both at work must not take turns.
	if c.occupancy == locked && other.occupancy == locked && (c.current || other.current) {
		return c.current
	}
	order := cmp.Or(cmp.Compare(c.occupancy, other.occupancy), cmp.Compare(c.latest, other.latest))
	return order > 0 || order == 0 && c.current
}

// lastRecordAt returns the time of a transcript's last record, or zero. The file's own
// time would be that of the copying.
func lastRecordAt(path string) (at events.Time) {
	_ = tail.Ending(path, func(line []byte) bool { // What was read will do.
		for p := range fragments(line, noResults) {
			at = cmp.Or(p.at, at)
		}
		return at != 0
	})
	return at
}

// holdsCopy reports whether a folder is a copy of another session's under a name that
// the client would not give it, as a synced folder's conflict leaves.
func (h *home) holdsCopy(name events.SessionID) bool {
	if uuid.Validate(string(name)) == nil {
		return false
	}
	// Until its first record has been copied, the start of the name says whose it is.
	id := name[:min(len(name), len(uuid.Nil.String()))]
	for line := range tail.Lines(h.transcript(name)) {
		first, _ := parseRecord(line.Bytes, false)
		id = cmp.Or(first.data.Session, id)
		break
	}
	return validID(id) && id != name && tail.StampOf(h.folder(id)).Exists()
}
