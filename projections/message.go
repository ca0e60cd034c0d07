package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// message is the state of one message of any source. Its receipt is rendered from this state.
type message struct {
	ID       events.MessageID `msgpack:"id"`
	FormerID events.MessageID `msgpack:"former,omitempty"`
	Source   events.Source    `msgpack:"source,omitempty"`
	From     events.Party     `msgpack:"from,omitempty"`
	Preview  string           `msgpack:"preview,omitempty"`
	Digest   events.Digest    `msgpack:"digest,omitempty"`
	// Offset is where the text is in the files of RecordedIn, or of the message's own session if RecordedIn is empty.
	Offset     int64            `msgpack:"offset,omitempty"`
	RecordedIn events.SessionID `msgpack:"recorded,omitempty"`
	// Bus is set for a message that this machine's bus stored. Its body is dropped on an ack.
	Bus *events.BusMessage `msgpack:"mail,omitempty"`
	// AddressedTo is the session that the message was sent to, if the message has moved to another session since.
	AddressedTo events.SessionID `msgpack:"addressed,omitempty"`

	State  bus.ReceiptState `msgpack:"state,omitempty"`
	Reason events.Reason    `msgpack:"reason,omitempty"`
	// Cause says why the message is held, or why it last failed.
	Cause       string      `msgpack:"cause,omitempty"`
	Explanation explanation `msgpack:"explanation,omitempty"`

	// Attempts counts the deliveries, and ShownAttempt is the last that the client has shown. Attempts up
	// to FailedAttempt are over, so records about them are ignored.
	Attempts      int `msgpack:"attempts,omitempty"`
	ShownAttempt  int `msgpack:"seen,omitempty"`
	FailedAttempt int `msgpack:"spent,omitempty"`
	Failures      int `msgpack:"failures,omitempty"`
	// MayRepeat means that the message was waiting when the log lost frames, which may have had a delivery of it.
	MayRepeat bool `msgpack:"mayRepeat,omitempty"`
	// AwaitsRescan means that the client had the message when the log lost frames, which may have had its turn.
	// DoubtedAttempt is the last attempt whose process ended after work of which the log has no record.
	AwaitsRescan   bool `msgpack:"awaitsRescan,omitempty"`
	DoubtedAttempt int  `msgpack:"doubted,omitempty"`
	// FailedWrites counts the deliveries in a row that could not be written to the client.
	FailedWrites int         `msgpack:"bounces,omitempty"`
	NotBefore    events.Time `msgpack:"notBefore,omitempty"`
	// Since is when the client got the message. It is zero while only the bus has the message.
	Since events.Time `msgpack:"since,omitempty"`
	Woke  bool        `msgpack:"woke,omitempty"`
	// WokenAt is when a process was last started for the message. WakeRanOut is set once that process is let go.
	WokenAt    events.Time `msgpack:"wokenAt,omitempty"`
	WakeRanOut bool        `msgpack:"wakeRanOut,omitempty"`
	// Passenger means that the last delivery went to a process that was woken for another message. SetDownAt is when
	// such a delivery last failed.
	Passenger bool        `msgpack:"passenger,omitempty"`
	SetDownAt events.Time `msgpack:"setDownAt,omitempty"`
	// WakeRequest is set while `ccbus wake` holds for the message. WakeFailed means that Cause says why its last such wake failed.
	WakeRequest *wakeRequest `msgpack:"wakeRequest,omitempty"`
	WakeFailed  bool         `msgpack:"wakeFailed,omitempty"`
	// Retraction is set while the message is to be taken out of the client's queue. It is logged if that succeeds.
	Retraction        *events.Nacked `msgpack:"retraction,omitempty"`
	FailedRetractions int            `msgpack:"failedRetractions,omitempty"`
	RetractAfter      events.Time    `msgpack:"retractAfter,omitempty"`
	// Revoked means that its sender's machine was revoked while the message was pending.
	Revoked bool `msgpack:"revoked,omitempty"`
	// NotRetracted says why the last retraction failed.
	NotRetracted string `msgpack:"notRetracted,omitempty"`
	// AskedBackAttempt is the last attempt that a move has asked back. MovedBy is the request of the move that stored the message.
	AskedBackAttempt int               `msgpack:"askedBack,omitempty"`
	MovedBy          events.RequestKey `msgpack:"movedBy,omitempty"`
	// Away is set once the message goes on outside this machine.
	Away *departure `msgpack:"away,omitempty"`
	// Carried means that an open turn has taken the message, and that the turn's outcome will decide the receipt.
	Carried bool `msgpack:"carried,omitempty"`
	// Turn identifies the turn that has taken the message, since several may be open.
	Turn events.TurnKey `msgpack:"turn,omitempty"`
	// Reread means that a rescan has found the message's last attempt, which had been judged failed, in Turn.
	Reread bool `msgpack:"reviewed,omitempty"`
	// AwaitsOwnAck means that the turn completed, and the message waits through background work for the agent's ack.
	AwaitsOwnAck bool `msgpack:"lingers,omitempty"`
	// AgentAcked is set once the receiving agent has given its own ack.
	AgentAcked bool `msgpack:"confirmed,omitempty"`
	// AwaitsContinue means that a limit or an exit cut the message's turn, and that the client will resume the turn.
	AwaitsContinue bool `msgpack:"awaitsContinue,omitempty"`
	// CutAt is when the message's turn was last cut short by a usage limit, or by an exit that a restart follows.
	CutAt events.Time `msgpack:"cutAt,omitempty"`
	// Sequel is what the client has made of that turn since the message was nacked.
	Sequel sequel `msgpack:"sequel,omitempty"`
	// Matched means that the sender's record of this peer message has been found too.
	Matched bool `msgpack:"matched,omitempty"`

	Reply      string   `msgpack:"reply,omitempty"`
	OwnReply   string   `msgpack:"ownReply,omitempty"`
	Replies    []string `msgpack:"replies,omitempty"`
	Background bool     `msgpack:"background,omitempty"`
	Cost       *cost    `msgpack:"cost,omitempty"`
	// NoticeDue means that the sender has yet to be told how the message ended.
	NoticeDue bool             `msgpack:"owed,omitempty"`
	Dismissed bool             `msgpack:"dismissed,omitempty"`
	ResentAs  events.MessageID `msgpack:"resentAs,omitempty"`
	// Denied means that the message needs input because a tool was denied. Answered means that later input has been acked.
	Denied   bool `msgpack:"denied,omitempty"`
	Answered bool `msgpack:"answered,omitempty"`

	Generation uint64      `msgpack:"gen,omitempty"`
	SentAt     events.Time `msgpack:"sent,omitempty"`
	History    []step      `msgpack:"history,omitempty"`
	// LoggedAt is when the message's final state was logged. Retention counts from then.
	LoggedAt events.Time `msgpack:"logged,omitempty"`
	Revision uint64      `msgpack:"rev,omitempty"`

	session events.SessionID
	touched bool
	// corrected is set, for one frame, if a rescan has changed the message's final state or reason.
	corrected bool
}

type step struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // It tells msgpack to leave out the keys.
	At       events.Time
	State    bus.ReceiptState
	Reason   events.Reason
}

// hidden reports whether m is the client's own wake-up or command, which counts as a generation but has no receipt.
func (m *message) hidden() bool { return m.Source == events.FromClient }

// inClient reports whether the client may have the message.
func (m *message) inClient() bool { return m.Since != 0 }

// shown reports whether the client's own records say that it has the message.
func (m *message) shown() bool {
	return m.State == bus.Held || m.State == bus.Queued || m.State == bus.Processing
}

// inBus reports whether m is a pending bus message that the client neither has nor is going to resume.
func (m *message) inBus() bool {
	return m.Bus != nil && !m.State.Final() && !m.inClient() && !m.AwaitsContinue
}

func (m *message) isNotice() bool { return m.Bus != nil && m.Bus.Notice }

// isForTask reports whether a task has sent m, and so deals with its failure.
func (m *message) isForTask() bool { return m.Bus != nil && m.Bus.ForTask }

// unanswered reports whether m was dropped and still calls for a person's attention. A prompt or peer
// message that is only unconfirmed may well have been answered, and does not count.
func (m *message) unanswered() bool {
	if m.Reason == events.ReasonUnconfirmed && m.Source != events.FromBus {
		return false
	}
	return m.State == bus.Nacked && !slices.Contains(deliberate, m.Reason) && !m.Dismissed && m.ResentAs == "" && !m.isNotice() && !m.isForTask() && !m.Sequel.answers()
}

// changedAt is the time of the last step, which for a final receipt is when it settled.
func (m *message) changedAt() events.Time {
	if len(m.History) == 0 {
		return m.SentAt
	}
	return m.History[len(m.History)-1].At
}

// add makes m the last of the session's pending messages.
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

// forget removes a pending message without a trace.
func (s *session) forget(m *message) {
	s.Pending = without(s.Pending, m)
	delete(s.byID, m.ID)
}

// pending returns the message with this id, unless it is final.
func (s *session) pending(id events.MessageID) *message {
	if m := s.byID[id]; m != nil && !m.State.Final() {
		return m
	}
	return nil
}

// move adds a step to a receipt's history. A step is never dated before the last, though clients' times can go back.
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
		s.EffectiveGeneration = max(s.EffectiveGeneration, m.Generation)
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
	m.LoggedAt = f.now
	end, keep := s.reconcile(m, ending{state, reason, at})
	if !keep {
		m.Source = events.FromClient
		s.forget(m)
		return
	}
	wasFinal := m.State.Final()
	if f.move(m, end.state, end.reason, end.at); m.isMetered() && !wasFinal {
		f.ends.messages = append(f.ends.messages, messageEnd{m.route(), m.State, m.Reason, m.changedAt().Sub(m.SentAt)})
	}
	m.Since, m.NotBefore, m.Retraction, m.Sequel = 0, 0, nil, s.firstSequel(m)
	m.Carried, m.AwaitsOwnAck, m.AwaitsContinue, m.Woke = false, false, false, false
	m.WakeRequest, m.WakeFailed = nil, false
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

// count adds a settled message to the session's lists of due notices and open sequels, and to its unanswered count, as they apply.
func (s *session) count(m *message) {
	if m.Sequel.open() {
		s.sequels = append(s.sequels, m)
	}
	if m.NoticeDue {
		s.noticesDue = append(s.noticesDue, m)
	}
	if m.unanswered() {
		s.unanswered++
	}
}

// recount rebuilds all that is derived from Pending and Settled.
func (s *session) recount() {
	s.byID, s.noticesDue, s.sequels, s.unanswered = nil, nil, nil, 0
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
	// incurable means that sending the message again will not help.
	incurable bool
	// continues means that the client will resume the message's turn by itself.
	continues bool
}

// fail ends the attempt that the client has, and then either retries the message or nacks it.
func (f *fold) fail(s *session, m *message, why failure) {
	if m.sparedBy(why) {
		f.setDown(s, m, why)
		return
	}
	// If an earlier attempt showed up late, the client may still have a later attempt.
	hasLater := m.shown() && m.ShownAttempt < m.Attempts && why.reason != events.ReasonSessionExited
	m.FailedAttempt = m.ShownAttempt
	m.Carried, m.AwaitsOwnAck, m.AgentAcked, m.OwnReply, m.Reply = false, false, false, "", ""
	if !hasLater {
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
	case m.Bus == nil, !slices.Contains(retryable, why.reason), why.incurable && !limited:
	case m.Failures >= MaxFailures:
		why.cause = fmt.Sprintf("%s; gave up after %d attempts", why.cause, max(m.Attempts, m.Failures))
	case m.heldToTheEnd(why):
		why.reason, why.cause = events.ReasonExpired, "the woken session held it, and nobody let it in: "+m.Explanation.Detail
	default:
		if !limited && (why.reason != events.ReasonSessionExited || m.asksForWake()) {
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
