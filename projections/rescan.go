package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// readingFormat is the first format of the store whose events come from today's rules for reading
// transcripts. Raise it with events.Version when what an earlier release has read needs correcting.
const readingFormat = 2

// witnessedWithin is how soon after its end an input must have been logged for ccbus to have watched that end.
const witnessedWithin = 15 * time.Minute

// rescan remembers, while a session's files are read again, what the bus had added to their inputs.
type rescan struct {
	LoggedAt events.Time `msgpack:"logged"`
	// Until is how far the files had been read.
	Until events.Time `msgpack:"until"`
	// Pruned: the receipts of inputs from before this time may have been pruned, and do not come back.
	Pruned events.Time `msgpack:"pruned,omitempty"`
	// Former is the cursor that it replaced.
	Former events.Cursor                      `msgpack:"former,omitempty"`
	Known  map[events.MessageID]formerReceipt `msgpack:"known"`
}

// formerReceipt is what is kept of a receipt until its input has been read again.
type formerReceipt struct {
	Generation uint64           `msgpack:"gen,omitempty"`
	Revision   uint64           `msgpack:"rev,omitempty"`
	Dismissed  bool             `msgpack:"dismissed,omitempty"`
	ResentAs   events.MessageID `msgpack:"resentAs,omitempty"`
	// Sender is known only while its process is registered.
	Sender events.SessionID `msgpack:"sender,omitempty"`

	State     bus.ReceiptState `msgpack:"state,omitempty"`
	Reason    events.Reason    `msgpack:"reason,omitempty"`
	Cause     string           `msgpack:"cause,omitempty"`
	SettledAt events.Time      `msgpack:"settled,omitempty"`
	// Witnessed: ccbus watched the process while the input settled, and so knew more than the files show.
	Witnessed bool `msgpack:"witnessed,omitempty"`
}

// Outdated reports whether a session's files were read by the rules of an earlier release.
func (st *State) Outdated(id events.SessionID) bool {
	s := st.Sessions[id]
	return s != nil && s.Cursor != nil && s.ReadUnder < readingFormat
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
		m.Dismissed, m.ResentAs, m.From.Session = was.Dismissed, was.ResentAs, cmp.Or(m.From.Session, was.Sender)
	}
	return known || m.hidden() && r.covers(m.SentAt) || m.SentAt < r.Pruned
}

// ending is how an input settles.
type ending struct {
	state  bus.ReceiptState
	reason events.Reason
	at     events.Time
}

// reconcile holds the end of an input that has been read again against what was known
// about it, and returns the end that stands. keep is false for an input that is to have no receipt.
func (s *session) reconcile(m *message, end ending) (_ ending, keep bool) {
	r := s.Rescan
	if r == nil || m.Bus != nil {
		return end, true
	}
	was, known := r.Known[m.ID]
	if !known {
		was, known = r.Known[m.Former]
	}
	delete(r.Known, m.ID)
	delete(r.Known, m.Former)
	if !known {
		// What crossed a /clear in the queue is the new session's, which this file does not show.
		crossed := s.SupersededBy != "" && m.State != bus.Processing && r.covers(m.SentAt)
		return end, !crossed && m.SentAt >= r.Pruned
	}
	// The files alone cannot tell a person's Esc from an exit, nor show that a process died in its Stop hook.
	exited := end.reason == events.ReasonSessionExited
	if was.Witnessed && was.State == bus.Nacked && (exited || was.Reason == events.ReasonSessionExited && end.at == was.SettledAt) {
		end, m.Cause, m.Reply = ending{bus.Nacked, was.Reason, was.SettledAt}, was.Cause, ""
	}
	m.corrected = end.state != was.State || end.reason != was.Reason
	return end, true
}

func (f *fold) rescan(s *session, e events.Rescanned) {
	s.Unrepaired = false
	if s.Presence.Unresumable && len(f.ahead) == 0 {
		return
	}
	r := &rescan{LoggedAt: f.now, Until: s.ActiveAt, Pruned: e.Pruned, Former: s.Cursor, Known: map[events.MessageID]formerReceipt{}}
	if s.Rescan != nil {
		if r.Known = s.Rescan.Known; r.Former == nil {
			r.Former = s.Rescan.Former
		}
	}
	// A native message that its receiver never recorded is in none of this session's files.
	erased := f.erased(s)
	derived := func(m *message) bool {
		return m.Bus == nil && (m.Recorded == "" || m.Seen > 0) && !m.lostFromQueue() && !erased(m)
	}
	for _, m := range s.messages() {
		if derived(m) && !m.hidden() {
			r.remember(s, m)
		} else if erased(m) && s.byID[m.ID] == nil {
			// It was in the archive, which is made anew.
			s.Settled = append(s.Settled, m)
		}
		// Mail that is pending meets its turn again in the files.
		m.Carried, m.AwaitsOwnAck, m.AwaitsContinue, m.Turn = false, false, false, 0
	}
	s.Pending, s.Settled = slices.DeleteFunc(s.Pending, derived), slices.DeleteFunc(s.Settled, derived)
	s.Rescan, s.Archive, s.Cursor, s.Damage = r, nil, nil, nil
	s.TurnSince, s.Last, s.CompletedAt, s.Limit, s.ContinueBy = 0, events.TurnEnded{}, 0, limit{}, 0
	// So that the next report of the process ends what earlier ones left open.
	s.Presence.Started = 0
	s.recount()
}

// erased returns a test for the final receipts whose records may be in the files no longer.
// Those files have been rewritten, and what the frame has read from them does not name the input.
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
	return func(m *message) bool { return m.State.Final() && !named[m.ID] && !named[m.Former] }
}

// reviewAttempt notes the turn that carried the last attempt at mail which is to go again.
// That attempt was judged by an earlier reading.
func (s *session) reviewAttempt(e events.MessageTaken) {
	m := s.pending(e.Message.ID)
	if m != nil && m.inBus() && !m.Bus.ExplicitAck && e.Message.Attempt == m.Attempts && m.Spent == m.Attempts && s.Rescan.covers(e.Message.At) {
		m.Reviewed, m.Turn = true, e.Turn
	}
}

// ackReviewed acks such mail if its turn went on to complete after it was given up.
func (f *fold) ackReviewed(s *session, e events.TurnEnded, reply string) {
	for _, m := range slices.Clone(s.Pending) {
		if !m.Reviewed || e.Only != 0 && m.Turn != e.Only {
			continue
		}
		if m.Reviewed = false; e.Outcome == events.Completed && m.inBus() && e.At > m.changedAt() {
			m.Reply = reply
			f.ack(s, m, e.At)
		}
	}
}

// lostFromQueue reports whether a prompt ended in a queue that its client keeps apart from its records.
// One with no preview is only the first release's misreading of a queue record that has no text.
func (m *message) lostFromQueue() bool {
	taken := slices.ContainsFunc(m.History, func(s step) bool { return s.State == bus.Processing })
	return m.Source == events.FromUser && m.State == bus.Nacked && m.Offset == 0 && m.Preview != "" && !taken
}

func (r *rescan) remember(s *session, m *message) {
	was := formerReceipt{
		Generation: m.Generation, Revision: m.Revision, Dismissed: m.Dismissed, ResentAs: m.ResentAs, Sender: m.From.Session,
		State: m.State, Reason: m.Reason, Cause: m.Cause, SettledAt: m.changedAt(),
		Witnessed: s.Host.PID != 0 && m.State.Final() && m.LoggedAt.Sub(m.changedAt()) < witnessedWithin,
	}
	if r.Known[m.ID] = was; m.Former != "" {
		r.Known[m.Former] = was
	}
	r.Pruned = min(r.Pruned, m.SentAt)
}

// FormerCursor returns the cursor that a rescan of a session has set aside, or nil.
func (st *State) FormerCursor(id events.SessionID) events.Cursor {
	if s := st.Sessions[id]; s != nil && s.Rescan != nil {
		return s.Rescan.Former
	}
	return nil
}
