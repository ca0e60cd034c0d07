package projections

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// rescan remembers, while a session's files are read again, what the bus had added to their inputs.
type rescan struct {
	LoggedAt events.Time `msgpack:"logged"`
	// Until is how far the files had been read.
	Until events.Time `msgpack:"until"`
	// Former is the cursor that it replaced.
	Former events.Cursor                `msgpack:"former,omitempty"`
	Known  map[events.MessageID]remnant `msgpack:"known"`
}

type remnant struct {
	Generation uint64           `msgpack:"gen,omitempty"`
	Revision   uint64           `msgpack:"rev,omitempty"`
	Dismissed  bool             `msgpack:"dismissed,omitempty"`
	ResentAs   events.MessageID `msgpack:"resentAs,omitempty"`
}

// covers reports whether a record of this time is being read for the second time.
func (r *rescan) covers(at events.Time) bool { return r != nil && at <= r.Until }

// restore gives m what it had before, and reports whether it has been counted already.
func (r *rescan) restore(m *message) bool {
	if r == nil {
		return false
	}
	was, known := r.Known[m.ID]
	if known {
		m.Generation, m.Revision = was.Generation, max(m.Revision, was.Revision)
		m.Dismissed, m.ResentAs = was.Dismissed, was.ResentAs
	}
	return known || m.hidden() && r.covers(m.SentAt)
}

func (f *fold) rescan(s *session) {
	s.Unrepaired = false
	if s.Presence.Unresumable {
		return
	}
	r := &rescan{LoggedAt: f.now, Until: s.ActiveAt, Former: s.Cursor, Known: map[events.MessageID]remnant{}}
	if s.Rescan != nil {
		if r.Known = s.Rescan.Known; r.Former == nil {
			r.Former = s.Rescan.Former
		}
	}
	observed := func(m *message) bool { return m.Mail == nil }
	for _, m := range s.messages() {
		if observed(m) && !m.hidden() {
			was := remnant{m.Generation, m.Revision, m.Dismissed, m.ResentAs}
			r.Known[m.ID] = was
			if m.Former != "" {
				r.Known[m.Former] = was
			}
		}
		m.Carried, m.AwaitsContinue, m.Turn = false, false, 0
	}
	s.Pending, s.Settled = slices.DeleteFunc(s.Pending, observed), slices.DeleteFunc(s.Settled, observed)
	s.Rescan, s.Archive, s.Cursor, s.Damage = r, nil, nil, nil
	s.TurnSince, s.Last, s.CompletedAt, s.Limit, s.ArmedUntil = 0, events.TurnEnded{}, 0, limit{}, 0
	// So that the next report of the process ends what earlier ones left open.
	s.Presence.Started = 0
	s.recount()
}

// FormerCursor returns the cursor that a rescan of a session has set aside, or nil.
func (st *State) FormerCursor(id events.SessionID) events.Cursor {
	if s := st.Sessions[id]; s != nil && s.Rescan != nil {
		return s.Rescan.Former
	}
	return nil
}
