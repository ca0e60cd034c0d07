package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// session is all that the log says about one session.
type session struct {
	Client events.Client `msgpack:"client,omitempty"`
	Seq    uint64        `msgpack:"seq,omitempty"`
	// LoggedAt is the latest time on any of the session's frames.
	LoggedAt events.Time   `msgpack:"at,omitempty"`
	Cursor   events.Cursor `msgpack:"cursor,omitempty"`
	Revision uint64        `msgpack:"rev,omitempty"`
	// ReadUnder is the store format that was current when the session's files were last read from their start.
	ReadUnder int `msgpack:"readUnder,omitempty"`

	Profile  events.Profile  `msgpack:"profile,omitempty"`
	Presence events.Presence `msgpack:"presence,omitempty"`
	Account  sessionAccount  `msgpack:"account,omitempty"`
	Unread   *unread         `msgpack:"unread,omitempty"`
	// Host is the last process that was seen to host the session.
	Host         host             `msgpack:"host,omitempty"`
	SupersededBy events.SessionID `msgpack:"by,omitempty"`
	Damage       []events.Damage  `msgpack:"damage,omitempty"`
	Gaps         recordGaps       `msgpack:"blind,omitempty"`
	// Continued means that the session SupersededBy goes on with this session's whole conversation. In
	// that newer session, Continues is the id of the older session, and FormerName is its name.
	Continued  bool             `msgpack:"continued,omitempty"`
	Continues  events.SessionID `msgpack:"continues,omitempty"`
	FormerName string           `msgpack:"formerName,omitempty"`
	// AwaitsProcess means that messages have moved here from another session, but their process has not been seen here.
	AwaitsProcess bool `msgpack:"awaited,omitempty"`

	// TurnSince is when the open turn began, or zero.
	TurnSince   events.Time      `msgpack:"turn,omitempty"`
	Last        events.TurnEnded `msgpack:"last,omitempty"`
	ActiveAt    events.Time      `msgpack:"active,omitempty"`
	CompletedAt events.Time      `msgpack:"completed,omitempty"`
	Limit       limit            `msgpack:"limit,omitempty"`
	// ContinueBy is set while the client is expected to continue by itself.
	ContinueBy events.Time `msgpack:"armed,omitempty"`

	Generation uint64 `msgpack:"gen,omitempty"`
	// EffectiveGeneration is the highest generation that a turn took, or that was nacked for any reason but a refusal.
	EffectiveGeneration uint64           `msgpack:"effective,omitempty"`
	DrainedGeneration   uint64           `msgpack:"drained,omitempty"`
	LastProcessed       events.MessageID `msgpack:"processed,omitempty"`
	// ChangedAt is when the client last did anything. IsDrained means that the session has since been found drained.
	ChangedAt events.Time `msgpack:"stirred,omitempty"`
	IsDrained bool        `msgpack:"quiet,omitempty"`
	// PacedTo is when the client's rate limit will have recovered from all deliveries so far.
	PacedTo events.Time `msgpack:"paced,omitempty"`
	Pings   pings       `msgpack:"pings,omitempty"`
	Stall   stallWatch  `msgpack:"stall,omitempty"`
	Seal    seal        `msgpack:"seal,omitempty"`

	Usage usage `msgpack:"usage,omitempty"`
	// PausedUntil is set while messages are taken back for a move.
	PausedUntil events.Time `msgpack:"paused,omitempty"`

	// Pending is in order of arrival. Archive holds the acked prompts, and Settled all other final messages.
	Pending []*message `msgpack:"pending,omitempty"`
	Settled []*message `msgpack:"settled,omitempty"`
	Archive []batch    `msgpack:"archive,omitempty"`

	// Missing counts the frames that the log has lost. Unrepaired is set until the files are read again after a loss, or for lapsed names.
	Missing    uint64  `msgpack:"missing,omitempty"`
	Unrepaired bool    `msgpack:"unrepaired,omitempty"`
	Rescan     *rescan `msgpack:"rescan,omitempty"`
	// NewsFrom is a time before which what ccbus has read of the session is history, and gives no alert.
	NewsFrom events.Time `msgpack:"newsFrom,omitempty"`
	// WorkedUntil is when the task settled for which it was a worker, once that task is removed.
	WorkedUntil events.Time `msgpack:"workedUntil,omitempty"`

	id   events.SessionID
	view bus.Session
	// task is the task for which ccbus started the session, or nil.
	task *task
	// byID indexes Pending and Settled.
	byID map[events.MessageID]*message
	// noticesDue lists the settled messages whose senders must be told, and unanswered counts the unanswered ones.
	noticesDue []*message
	unanswered int
	// sequels lists the nacked messages whose turn the client may go on with.
	sequels []*message
	// strandedAs is the name under which State.stranded has the session.
	strandedAs string
	// touched and archiving last for one frame.
	touched   bool
	archiving []*message
}

type host struct {
	PID     int         `msgpack:"pid,omitempty"`
	Started events.Time `msgpack:"st,omitempty"`
	SeenAt  events.Time `msgpack:"at,omitempty"`
}

// noteFrame records a frame's number, time and client, and any gap in the numbers.
func (s *session) noteFrame(frame events.Frame) {
	if lost := frame.Seq - s.Seq - 1; lost > 0 {
		s.Missing += lost
		s.Revision += lost
		s.Unrepaired = true
		for _, m := range s.Pending {
			m.AwaitsRescan = m.inClient()
		}
	}
	s.Seq, s.LoggedAt = frame.Seq, max(s.LoggedAt, frame.At)
	s.Client = cmp.Or(frame.Client, s.Client)
}

// noteCursor records a frame's cursor, which is the read position after the frame's events.
func (s *session) noteCursor(frame events.Frame) {
	if frame.Cursor == nil {
		return
	}
	if s.Cursor == nil {
		s.ReadUnder = cmp.Or(frame.Format, events.Version)
	}
	s.Cursor = frame.Cursor
}

func (s *session) damaged(damage events.Damage) {
	s.Damage = slices.DeleteFunc(s.Damage, func(d events.Damage) bool { return d.Path == damage.Path })
	if !damage.None() {
		s.Damage = append(s.Damage, damage)
	}
}

// hasNoProcess reports whether the session is known to have no process.
func (s *session) hasNoProcess() bool {
	return s.Presence.Liveness == events.Ended || s.Presence.Liveness == events.Parked
}

func (s *session) turnOpen() bool { return s.TurnSince != 0 }

// clientQueue counts the messages in the client's own queue.
func (s *session) clientQueue() int {
	if s.hasNoProcess() && !s.Presence.Inbox.Durable {
		return 0
	}
	return s.Presence.Queued
}

func (s *session) background() bool {
	return s.Presence.Background && s.Presence.Liveness != events.Ended
}

// free reports whether the process would take a message at once.
func (s *session) free() bool {
	p := &s.Presence
	return p.Liveness == events.Alive && (p.Activity == events.Idle || p.Activity == events.Delegating) &&
		!s.turnOpen() && p.Queued == 0
}

func (s *session) executionState() bus.ExecutionState {
	switch p := &s.Presence; {
	case p.Liveness == events.Ended:
		return bus.Gone
	case p.Liveness == events.Parked:
		return bus.Dormant
	case p.Liveness != events.Alive || p.Activity == events.Unreported:
		return bus.Unknown
	case p.Activity == events.Blocked:
		return bus.Waiting
	case s.turnOpen() || p.Activity != events.Idle:
		return bus.Running
	}
	return bus.Idle
}

func (f *fold) presenceChanged(s *session, e events.PresenceChanged) {
	was, is := s.Presence, e.Presence
	s.Presence = is
	s.Gaps.notePresence(was, is, f.now)
	at := min(cmp.Or(e.At, f.now), f.now)
	f.restartQuietPeriod(s, at)
	if is.MovedTo != "" && is.MovedTo != s.id {
		f.followProcess(s, is.MovedTo)
	}
	switch {
	case s.hasNoProcess():
		f.processEnded(s, at, func(events.Time) bool { return true })
	case is.Started > was.Started:
		f.processEnded(s, is.Started, func(since events.Time) bool { return since < is.Started })
	case is.Started != 0 && is.Started < was.Started && was.Started > f.now:
		// The clock has been set back, so the later process seems the older.
		f.processEnded(s, is.Started, func(since events.Time) bool { return since < is.Started || since > f.now })
	}
	if is.Liveness == events.Alive {
		if is.PID != s.Host.PID || is.Started != s.Host.Started {
			s.PacedTo = 0
		}
		// A session that was cleared can be resumed.
		if was.Liveness != events.Alive || is.Started != was.Started {
			s.SupersededBy, s.Continued = "", false
		}
		s.Host = host{is.PID, is.Started, f.now}
	}
	s.AwaitsProcess = s.AwaitsProcess && is.Liveness != events.Alive && is.Liveness != events.Ended
	f.undoEmptyContinuation(s)
}

// processEnded ends the turn and the messages that an ended process had in memory. hadIt reports
// whether something that reached the session at a given time belonged to that process.
func (f *fold) processEnded(s *session, at events.Time, hadIt func(since events.Time) bool) {
	if s.turnOpen() && hadIt(s.TurnSince) {
		f.turnEnded(s, events.TurnEnded{At: max(s.ActiveAt, s.TurnSince), Outcome: events.Interrupted, Exited: true})
	}
	if s.ContinueBy != 0 && hadIt(s.Limit.At) && (!s.awaitsRestart() || s.Presence.Liveness == events.Ended) {
		f.giveUpContinue(s, at)
	}
	for _, m := range slices.Clone(s.Pending) {
		switch {
		case m.FailedWrites > 0 && !m.inClient() && !s.hasNoProcess():
			m.NotBefore = 0
		case !m.inClient() || !hadIt(m.Since):
		case s.AwaitsProcess && m.AddressedTo != "" && s.Presence.Liveness != events.Ended:
			// The message moved here with its process, which is the new process or has not been seen yet.
			m.Since = max(m.Since, s.Presence.Started)
		case m.Woke && !m.shown():
			// The process that was woken for the message has not been seen yet.
		case m.AwaitsOwnAck && m.AgentAcked:
			f.ack(s, m, at)
		case s.doubts(m), (!m.shown() || !s.Presence.Inbox.Durable) && s.mayHaveRunUnseen(m.Since):
			// A rescan reports the process's end again, after whatever the files show of the message.
			if m.DoubtedAttempt = m.Attempts; !m.AwaitsRescan || !s.Unrepaired || s.Presence.Unresumable {
				f.nack(s, m, events.ReasonUnconfirmed, unrecordedCause, at)
			}
		case m.State == bus.Processing:
			f.fail(s, m, failure{at: at, reason: events.ReasonSessionExited, cause: "the session ended before the work was done"})
		case !s.Presence.Inbox.Durable:
			f.fail(s, m, failure{at: at, reason: events.ReasonSessionExited, cause: "the session ended before a turn took the message"})
		}
	}
}

// active notes that the conversation has a record with the given time.
func (f *fold) active(s *session, at events.Time) {
	s.ActiveAt = max(s.ActiveAt, at)
	f.restartQuietPeriod(s, at)
}

// restartQuietPeriod begins the quiet period again. The period counts from the record's own time only
// in a first scan, since a live record reaches the disk later than the time that it bears.
func (f *fold) restartQuietPeriod(s *session, at events.Time) {
	if !f.history || at == 0 {
		at = f.now
	}
	s.ChangedAt, s.IsDrained = max(s.ChangedAt, min(at, f.now)), false
}

// atRest reports whether nothing is known that will wake the session.
func (s *session) atRest() bool {
	return (s.executionState() == bus.Idle || s.hasNoProcess()) && s.clientQueue() == 0 && !s.Presence.QueueUnread &&
		!s.background() && s.ContinueBy == 0 && !s.Unrepaired && s.outstanding() == nil
}

// outstanding returns the first pending message that keeps the session from being at rest, or nil.
func (s *session) outstanding() *message {
	return firstOf(s.Pending, func(m *message) bool { return !m.hidden() && !m.AwaitsOwnAck && !s.awaitsUnseal(m) })
}

// awaitsUnseal reports whether m is a notice that waits for the seal to be lifted.
func (s *session) awaitsUnseal(m *message) bool {
	return m.isNotice() && !m.inClient() && s.Seal.closed()
}

func (f *fold) quiet(s *session) {
	if !s.atRest() {
		return
	}
	s.IsDrained = true
	for _, m := range slices.Clone(s.Pending) {
		if m.hidden() {
			s.forget(m)
		} else if m.AwaitsOwnAck {
			f.stopAwaitingOwnAck(s, m)
		}
	}
}

// updateDrained brings IsDrained and the drained generation up to date at the end of a frame.
func (f *fold) updateDrained(s *session) {
	if s.free() && !s.background() && !s.Last.Background {
		for _, m := range slices.Clone(s.Pending) {
			if m.AwaitsOwnAck {
				f.stopAwaitingOwnAck(s, m)
			}
		}
	}
	switch {
	case !s.atRest() || f.expectsPeerMessage(s):
		s.IsDrained = false
	case s.hasNoProcess() || f.history && f.now.Sub(s.ChangedAt) >= QuietPeriod:
		f.quiet(s)
	}
	if s.IsDrained {
		s.DrainedGeneration = s.Generation
	}
}

// clockSetBack pulls a session's timers back after the clock has been set back, so that short waits stay short.
func (f *fold) clockSetBack(s *session) {
	s.LoggedAt, s.ChangedAt, s.PacedTo = f.now, min(s.ChangedAt, f.now), min(s.PacedTo, f.now)
	s.Gaps.Until, s.Gaps.IdleAt = min(s.Gaps.Until, f.now), min(s.Gaps.IdleAt, f.now)
	f.ProbedAt = min(f.ProbedAt, f.now)
	for _, m := range s.Pending {
		m.Since, m.NotBefore = min(m.Since, f.now), min(m.NotBefore, f.now.Add(firstRetry))
		m.WokenAt, m.RetractAfter = min(m.WokenAt, f.now), min(m.RetractAfter, f.now.Add(firstRetry))
	}
	for _, m := range s.noticesDue {
		m.LoggedAt = min(m.LoggedAt, f.now)
	}
	for i := range f.Expected[s.id] {
		f.Expected[s.id][i].LoggedAt = min(f.Expected[s.id][i].LoggedAt, f.now)
	}
}
