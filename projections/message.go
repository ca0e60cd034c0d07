package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// message is all that the log says about one input.
type message struct {
	ID      events.MessageID `msgpack:"id"`
	Former  events.MessageID `msgpack:"former,omitempty"`
	Source  events.Source    `msgpack:"source,omitempty"`
	From    events.Party     `msgpack:"from,omitempty"`
	Preview string           `msgpack:"preview,omitempty"`
	Digest  events.Digest    `msgpack:"digest,omitempty"`
	// Offset is where the text is in the files of Recorded, or of its own session if that is empty.
	Offset   int64            `msgpack:"offset,omitempty"`
	Recorded events.SessionID `msgpack:"recorded,omitempty"`
	// Bus is set for mail that this bus stored. Its body is dropped on an ack.
	Bus *events.BusMessage `msgpack:"mail,omitempty"`
	// Addressed is the session that it was sent to, if it has followed a /clear since.
	Addressed events.SessionID `msgpack:"addressed,omitempty"`

	State  bus.ReceiptState `msgpack:"state,omitempty"`
	Reason events.Reason    `msgpack:"reason,omitempty"`
	// Cause says why it is held, or why it last failed.
	Cause       string      `msgpack:"cause,omitempty"`
	Explanation explanation `msgpack:"explanation,omitempty"`

	// Attempts have been handed over. The client has shown attempt Seen, and is done with attempt Spent.
	Attempts int `msgpack:"attempts,omitempty"`
	Seen     int `msgpack:"seen,omitempty"`
	Spent    int `msgpack:"spent,omitempty"`
	Failures int `msgpack:"failures,omitempty"`
	// FailedWrites counts the hand-overs in a row that could not be made.
	FailedWrites int         `msgpack:"bounces,omitempty"`
	NotBefore    events.Time `msgpack:"notBefore,omitempty"`
	// Since is when the client got it. It is zero while the bus alone has it.
	Since events.Time `msgpack:"since,omitempty"`
	Woke  bool        `msgpack:"woke,omitempty"`
	// WokenAt is when a process was last started for the message. WakeRanOut is set once that process is let go.
	WokenAt    events.Time `msgpack:"wokenAt,omitempty"`
	WakeRanOut bool        `msgpack:"wakeRanOut,omitempty"`
	// Retraction is set while the message is to be taken out of the client's queue, and is how it then ends.
	Retraction        *events.Nacked `msgpack:"retraction,omitempty"`
	FailedRetractions int            `msgpack:"failedRetractions,omitempty"`
	RetractAfter      events.Time    `msgpack:"retractAfter,omitempty"`
	// Carried: the open turn decides it.
	Carried bool `msgpack:"carried,omitempty"`
	// Turn says which one, where several are open.
	Turn events.TurnKey `msgpack:"turn,omitempty"`
	// Reviewed: a rescan has found its last attempt in that turn.
	Reviewed bool `msgpack:"reviewed,omitempty"`
	// AwaitsOwnAck: its turn completed, and it waits through background work for the agent's word.
	AwaitsOwnAck bool `msgpack:"lingers,omitempty"`
	Confirmed    bool `msgpack:"confirmed,omitempty"`
	// AwaitsContinue: a limit or an exit cut its turn, and the client will continue that by itself.
	AwaitsContinue bool `msgpack:"awaitsContinue,omitempty"`
	// CutAt is the end of the last turn that carried it and met a limit, or an exit that is followed by a restart.
	CutAt events.Time `msgpack:"cutAt,omitempty"`
	// Matched: the sender's record of it has been found too.
	Matched bool `msgpack:"matched,omitempty"`

	Reply      string   `msgpack:"reply,omitempty"`
	OwnReply   string   `msgpack:"ownReply,omitempty"`
	Replies    []string `msgpack:"replies,omitempty"`
	Background bool     `msgpack:"background,omitempty"`
	// NoticeDue: its sender has yet to be told how it ended.
	NoticeDue bool             `msgpack:"owed,omitempty"`
	Dismissed bool             `msgpack:"dismissed,omitempty"`
	ResentAs  events.MessageID `msgpack:"resentAs,omitempty"`

	Generation uint64      `msgpack:"gen,omitempty"`
	SentAt     events.Time `msgpack:"sent,omitempty"`
	History    []step      `msgpack:"history,omitempty"`
	// LoggedAt is when its settling was logged, from which retention counts.
	LoggedAt events.Time `msgpack:"logged,omitempty"`
	Revision uint64      `msgpack:"rev,omitempty"`

	session events.SessionID
	touched bool
	// corrected lasts for one frame: a rescan has given it another end.
	corrected bool
}

type step struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // It tells msgpack to leave out the keys.
	At       events.Time
	State    bus.ReceiptState
	Reason   events.Reason
}

// hidden reports whether the input counts as a generation but has no receipt.
func (m *message) hidden() bool { return m.Source == events.FromClient }

// inClient reports whether the client may have the input.
func (m *message) inClient() bool { return m.Since != 0 }

// shown reports whether the client's own records say that it has the input.
func (m *message) shown() bool {
	return m.State == bus.Held || m.State == bus.Queued || m.State == bus.Processing
}

// inBus reports whether the bus alone decides what becomes of the mail.
func (m *message) inBus() bool {
	return m.Bus != nil && !m.State.Final() && !m.inClient() && !m.AwaitsContinue
}

func (m *message) isNotice() bool { return m.Bus != nil && m.Bus.Notice }

// unanswered reports whether the input was dropped. One that is not bus mail, and that may well have been answered, raises no alarm.
func (m *message) unanswered() bool {
	if m.Reason == events.ReasonUnconfirmed && m.Source != events.FromBus {
		return false
	}
	return m.State == bus.Nacked && !chosen(m.Reason) && !m.Dismissed && m.ResentAs == "" && !m.isNotice()
}

// changedAt is the time of the last step, which for a final receipt is when it settled.
func (m *message) changedAt() events.Time {
	if len(m.History) == 0 {
		return m.SentAt
	}
	return m.History[len(m.History)-1].At
}

// add makes m the last of the session's pending inputs.
func (s *session) add(m *message) {
	m.session = s.id
	s.Pending = append(s.Pending, m)
	s.index(m)
}

func (s *session) index(m *message) {
	if s.byID == nil {
		s.byID = map[events.MessageID]*message{}
	}
	s.byID[m.ID] = m
}

// forget removes a pending input without a trace.
func (s *session) forget(m *message) {
	s.Pending = without(s.Pending, m)
	delete(s.byID, m.ID)
}

func without(list []*message, m *message) []*message {
	if i := slices.Index(list, m); i >= 0 {
		list = slices.Delete(list, i, i+1)
	}
	if len(list) == 0 {
		return nil
	}
	return list
}

// pending returns the input with this id unless it is final.
func (s *session) pending(id events.MessageID) *message {
	if m := s.byID[id]; m != nil && !m.State.Final() {
		return m
	}
	return nil
}

// move adds a step to a receipt. Clients' times are not monotonic, but a history is.
func (f *fold) move(m *message, state bus.ReceiptState, reason events.Reason, at events.Time) {
	if m.State == state && m.Reason == reason {
		return
	}
	m.History = append(m.History, step{At: max(cmp.Or(at, f.now), m.changedAt()), State: state, Reason: reason})
	m.State, m.Reason = state, reason
	f.touch(m)
}

func (f *fold) ack(s *session, m *message, at events.Time) {
	if m.hidden() {
		s.forget(m)
		return
	}
	if s.LastProcessed == "" || !s.Rescan.covers(at) {
		s.LastProcessed = m.ID
	}
	m.Reply, m.OwnReply, m.Cause = cmp.Or(m.OwnReply, m.Reply), "", ""
	if m.Bus != nil {
		m.Bus.Body = ""
	}
	f.settle(s, m, bus.Acked, "", at)
}

func (f *fold) nack(s *session, m *message, reason events.Reason, cause string, at events.Time) {
	if m.hidden() {
		s.forget(m)
		return
	}
	if reason != events.ReasonRefused {
		s.Effective = max(s.Effective, m.Generation)
	}
	if b := s.Seal.Barrier; b != nil && b.Nacked == "" && m.Bus != nil && m.Generation != 0 && !m.isNotice() {
		b.Nacked = m.ID
	}
	if reason != events.ReasonUnconfirmed {
		m.Reply = ""
	}
	m.Cause, m.OwnReply = cause, ""
	f.settle(s, m, bus.Nacked, reason, at)
}

func (f *fold) settle(s *session, m *message, state bus.ReceiptState, reason events.Reason, at events.Time) {
	end, keep := s.reconcile(m, ending{state, reason, at})
	if !keep {
		m.Source = events.FromClient
		s.forget(m)
		return
	}
	f.move(m, end.state, end.reason, end.at)
	m.Since, m.NotBefore, m.LoggedAt, m.Retraction = 0, 0, f.now, nil
	m.Carried, m.AwaitsOwnAck, m.AwaitsContinue, m.Woke = false, false, false, false
	m.Explanation = explanation{Detail: m.Cause}
	m.NoticeDue = f.needsNotice(m)
	s.Pending = without(s.Pending, m)
	if m.State == bus.Acked && m.Source == events.FromUser {
		s.archiving = append(s.archiving, m)
		return
	}
	s.Settled = append(s.Settled, m)
	s.count(m)
}

// count enters a settled message in the lists of what calls for something.
func (s *session) count(m *message) {
	if m.NoticeDue {
		s.noticesDue = append(s.noticesDue, m)
	}
	if m.unanswered() {
		s.unanswered++
	}
}

// recount rebuilds all that is derived from Pending and Settled.
func (s *session) recount() {
	s.byID, s.noticesDue, s.unanswered = nil, nil, 0
	for _, m := range slices.Concat(s.Settled, s.Pending) {
		m.session = s.id
		s.index(m)
		s.count(m)
	}
}

// failure is the end of one attempt.
type failure struct {
	at     events.Time
	reason events.Reason
	cause  string
	// incurable: sending it again will not help.
	incurable bool
	// continues: the client will take it up again by itself.
	continues bool
}

// fail ends the attempt that the client has, and decides whether there is another.
func (f *fold) fail(s *session, m *message, why failure) {
	// Where an earlier attempt turned up late, the client may still hold a later one.
	laterOut := m.shown() && m.Seen < m.Attempts && why.reason != events.ReasonSessionExited
	m.Spent = m.Seen
	m.Carried, m.AwaitsOwnAck, m.Confirmed, m.OwnReply, m.Reply = false, false, false, "", ""
	if !laterOut {
		m.Since, m.Woke = 0, false
	}
	limited := why.reason == events.ReasonUsageLimited
	if !limited {
		m.Failures++
	}

	switch {
	case m.hidden(), m.Bus != nil && m.Bus.NoRetry:
	case why.continues:
		m.AwaitsContinue = true
		f.retry(m, why)
		return
	case m.Bus == nil, !retried(why.reason), why.incurable && !limited:
	case m.Failures >= MaxFailures:
		why.cause = fmt.Sprintf("%s; gave up after %d attempts", why.cause, m.Attempts)
	case m.heldToTheEnd(why):
		why.reason, why.cause = events.ReasonExpired, "the woken session held it, and nobody let it in: "+m.Explanation.Detail
	default:
		if !limited && (why.reason != events.ReasonSessionExited || m.Bus.Wake) {
			m.NotBefore = f.now.Add(backoff(m.ID, m.Failures))
		}
		f.retry(m, why)
		return
	}
	f.nack(s, m, why.reason, why.cause, why.at)
}

func (f *fold) retry(m *message, why failure) {
	m.Cause = why.cause
	f.move(m, bus.Retrying, why.reason, why.at)
}
