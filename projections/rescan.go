package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// readingFormat is the first store format whose events come from the present rules for reading
// transcripts. Raise it with events.Version when what an earlier release has read needs correcting.
const readingFormat = 2

// A message whose end was logged within witnessedWithin counts as one that ccbus watched live.
const witnessedWithin = 15 * time.Minute

// rescan remembers what ccbus knew of a session's messages beyond its files, while the files are read again.
type rescan struct {
	LoggedAt events.Time `msgpack:"logged"`
	// Until is the time of the last record that had been read before the rescan.
	Until events.Time `msgpack:"until"`
	// Pruned is a time before which receipts may have been pruned. The rescan does not bring those receipts back.
	Pruned events.Time `msgpack:"pruned,omitempty"`
	// Former is the session's cursor from before the rescan.
	Former events.Cursor                      `msgpack:"former,omitempty"`
	Known  map[events.MessageID]formerReceipt `msgpack:"known"`
}

// formerReceipt is what is kept of a receipt until its message has been read again.
type formerReceipt struct {
	Generation uint64           `msgpack:"gen,omitempty"`
	Revision   uint64           `msgpack:"rev,omitempty"`
	Dismissed  bool             `msgpack:"dismissed,omitempty"`
	ResentAs   events.MessageID `msgpack:"resentAs,omitempty"`
	// Sender is kept because an adapter can identify a sender only while the sender's process is in the registry.
	Sender events.SessionID `msgpack:"sender,omitempty"`

	State     bus.ReceiptState `msgpack:"state,omitempty"`
	Reason    events.Reason    `msgpack:"reason,omitempty"`
	Cause     string           `msgpack:"cause,omitempty"`
	SettledAt events.Time      `msgpack:"settled,omitempty"`
	// LoggedAt is that of a final receipt, so that a rescan does not put off its retention.
	LoggedAt events.Time `msgpack:"logged,omitempty"`
	// Witnessed means that ccbus watched the process while the message settled, and so knew more than the files show.
	Witnessed bool `msgpack:"witnessed,omitempty"`
}

// Outdated reports whether a session's files were read by the rules of an earlier release.
func (st *State) Outdated(id events.SessionID) bool {
	s := st.Sessions[id]
	return s != nil && s.Cursor != nil && s.ReadUnder < readingFormat
}

// covers reports whether a record of this time is being read for the second time.
func (r *rescan) covers(at events.Time) bool { return r != nil && at <= r.Until }

// restore gives m back what it had before the rescan, and reports whether m has been counted as a generation already.
func (r *rescan) restore(m *message) bool {
	if r == nil {
		return false
	}
	was, known := r.Known[m.ID]
	if known {
		m.Generation, m.Revision = was.Generation, max(m.Revision, was.Revision)
		m.Dismissed, m.ResentAs, m.From.Session = was.Dismissed, was.ResentAs, cmp.Or(m.From.Session, was.Sender)
	}
	return known || m.hidden() && r.covers(m.SentAt) || m.SentAt < r.Pruned
}

// ending is how a message settles.
type ending struct {
	state  bus.ReceiptState
	reason events.Reason
	at     events.Time
}

// reconcile compares the ending of a message that has been read again with the ending known before the
// rescan, and returns the ending that stands. keep is false if the message is to have no receipt.
func (s *session) reconcile(m *message, end ending) (_ ending, keep bool) {
	r := s.Rescan
	if r == nil || m.Bus != nil {
		return end, true
	}
	was, known := r.Known[m.ID]
	if !known {
		was, known = r.Known[m.FormerID]
	}
	delete(r.Known, m.ID)
	delete(r.Known, m.FormerID)
	if !known {
		// A queued message that moved across a /clear belongs to the new session, which these files do not show.
		crossed := s.SupersededBy != "" && m.State != bus.Processing && r.covers(m.SentAt)
		return end, !crossed && m.SentAt >= r.Pruned
	}
	// The files alone cannot tell a person's Esc from an exit, nor show that a process died in its Stop hook.
	exited := end.reason == events.ReasonSessionExited
	if was.Witnessed && was.State == bus.Nacked && (exited || was.Reason == events.ReasonSessionExited && end.at == was.SettledAt) {
		end, m.Cause, m.Reply = ending{bus.Nacked, was.Reason, was.SettledAt}, was.Cause, ""
	}
	if m.corrected = end.state != was.State || end.reason != was.Reason; !m.corrected {
		m.LoggedAt = cmp.Or(was.LoggedAt, m.LoggedAt)
	}
	return end, true
}

func (f *fold) rescan(s *session, e events.Rescanned) {
	s.Unrepaired = false
	for _, m := range s.Pending {
		m.AwaitsRescan = false
	}
	if s.Presence.Unresumable && len(f.ahead) == 0 {
		return
	}
	r := &rescan{LoggedAt: f.now, Until: s.ActiveAt, Pruned: e.Pruned, Former: s.Cursor, Known: map[events.MessageID]formerReceipt{}}
	if s.Rescan != nil {
		if r.Known = s.Rescan.Known; r.Former == nil {
			r.Former = s.Rescan.Former
		}
	}
	// A peer message that its receiver never recorded is in none of this session's files, and so must be kept.
	erased := f.erased(s)
	derived := func(m *message) bool {
		return m.Bus == nil && (m.RecordedIn == "" || m.ShownAttempt > 0) && !m.lostFromQueue() && !erased(m)
	}
	for _, m := range s.messages() {
		if derived(m) && !m.hidden() {
			r.remember(s, m)
		} else if erased(m) && s.byID[m.ID] == nil {
			// The message was in the archive, which the rescan empties.
			s.Settled = append(s.Settled, m)
		}
		// A pending bus message is matched to its turn again when the files are read.
		m.Carried, m.AwaitsOwnAck, m.AwaitsContinue, m.Turn = false, false, false, 0
	}
	s.Pending, s.Settled = slices.DeleteFunc(s.Pending, derived), slices.DeleteFunc(s.Settled, derived)
	s.expectTokensAgain()
	s.Rescan, s.Archive, s.Cursor, s.Damage = r, nil, nil, nil
	s.TurnSince, s.Last, s.CompletedAt, s.Limit, s.ContinueBy = 0, events.TurnEnded{}, 0, limit{}, 0
	// The next presence then counts as a new process, which ends whatever the records of earlier processes leave open.
	s.Presence.Started = 0
	s.recount()
}

// erased returns a test for the final messages whose records may have been erased: the session's files
// have been rewritten, and no event that the frame has read from them names the message.
func (f *fold) erased(s *session) func(*message) bool {
	if len(f.ahead) == 0 || !slices.ContainsFunc(s.Damage, func(d events.Damage) bool { return d.Rewrites > 0 }) {
		return func(*message) bool { return false }
	}
	named := map[events.MessageID]bool{}
	for _, e := range f.ahead {
		switch e := e.(type) {
		case events.MessageHeld:
			named[e.Message.ID] = true
		case events.MessageQueued:
			named[e.Message.ID] = true
		case events.MessageTaken:
			named[e.Message.ID] = true
		case events.MessageLost:
			named[e.Message.ID] = true
		}
	}
	return func(m *message) bool { return m.State.Final() && !named[m.ID] && !named[m.FormerID] }
}

// noteReread notes the turn in which a rescan finds the last attempt of a bus message that waits for a
// retry. An earlier reading judged that attempt failed, and may have been wrong.
func (s *session) noteReread(e events.MessageTaken) {
	m := s.pending(e.Message.ID)
	if m != nil && m.inBus() && !m.Bus.ExplicitAck && e.Message.Attempt == m.Attempts && m.FailedAttempt == m.Attempts && s.Rescan.covers(e.Message.At) {
		m.Reread, m.Turn = true, e.Turn
	}
}

// ackReread acks the messages that noteReread marked, if their turn completed after their attempt was judged failed.
func (f *fold) ackReread(s *session, e events.TurnEnded, reply string) {
	for _, m := range slices.Clone(s.Pending) {
		if !m.Reread || e.Only != 0 && m.Turn != e.Only {
			continue
		}
		if m.Reread = false; e.Outcome == events.Completed && e.Denied == "" && m.inBus() && e.At > m.changedAt() {
			m.Reply = reply
			f.ack(s, m, e.At)
		}
	}
}

// lostFromQueue reports whether m is a prompt that was nacked in a queue which the client keeps outside its
// transcript. A prompt with no preview does not count: the first release made those by misreading queue records.
func (m *message) lostFromQueue() bool {
	taken := slices.ContainsFunc(m.History, func(s step) bool { return s.State == bus.Processing })
	return m.Source == events.FromUser && m.State == bus.Nacked && m.Offset == 0 && m.Preview != "" && !taken
}

func (r *rescan) remember(s *session, m *message) {
	was := formerReceipt{
		Generation: m.Generation, Revision: m.Revision, Dismissed: m.Dismissed, ResentAs: m.ResentAs, Sender: m.From.Session,
		State: m.State, Reason: m.Reason, Cause: m.Cause, SettledAt: m.changedAt(), LoggedAt: m.LoggedAt,
		Witnessed: s.Host.PID != 0 && m.State.Final() && m.LoggedAt.Sub(m.changedAt()) < witnessedWithin,
	}
	if r.Known[m.ID] = was; m.FormerID != "" {
		r.Known[m.FormerID] = was
	}
	r.Pruned = min(r.Pruned, m.SentAt)
}

// FormerCursor returns the cursor that a session had before its rescan, or nil.
func (st *State) FormerCursor(id events.SessionID) events.Cursor {
	if s := st.Sessions[id]; s != nil && s.Rescan != nil {
		return s.Rescan.Former
	}
	return nil
}
