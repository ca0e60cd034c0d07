package projections

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// unrecordedCause explains the nack of a message that may have run with no record.
const unrecordedCause = "the session has worked with no record of it, so nothing shows what became of the message; it is not sent again"

// recordGaps says when a session may have worked without its files showing it.
type recordGaps struct {
	// Until is the end of the last period whose records were never written, or are lost.
	Until events.Time `msgpack:"until,omitempty"`
	// IdleAt is when the session's process last said that it became idle.
	IdleAt events.Time `msgpack:"rested,omitempty"`
	// EagerSince is when that process started, if it is one that gets its messages in the middle of a turn.
	EagerSince events.Time `msgpack:"eager,omitempty"`
}

// notePresence updates the gaps for a change of presence.
func (g *recordGaps) notePresence(was, is events.Presence, now events.Time) {
	g.Until = max(g.Until, min(is.LostUntil, now))
	// An unrecorded process that ends leaves a gap. One that begins to write does not, since it has shown that it can.
	if was.Unrecorded && (is.Liveness != events.Alive || is.Started != was.Started) {
		g.Until = now
	}
	if is.IdleSince != 0 && is.Started == was.Started {
		if g.IdleAt, g.EagerSince = min(is.IdleSince, now), 0; is.Inbox.Eager {
			g.EagerSince = is.Started
		}
	}
}

// mayHaveRunUnseen reports whether a message that the client got at a given time may have run although
// no record says so. Sending such a message again could have its work done twice.
func (s *session) mayHaveRunUnseen(since events.Time) bool {
	// Such a process may get a message between its turn's last record and the idle status that follows from that turn.
	endsOwnTurn := s.Gaps.EagerSince != 0 && s.ActiveAt >= s.Gaps.EagerSince && s.Gaps.IdleAt.Sub(s.ActiveAt) <= RecordLag
	workedUnrecorded := s.Gaps.IdleAt > since && s.ActiveAt < since && !endsOwnTurn
	return s.Presence.Unrecorded && since >= s.Presence.Started || s.Gaps.Until >= since || workedUnrecorded
}

// doubts reports whether m is pending only so that a rescan can decide it, since its process has ended after
// work of which the log has no record. Unless the files show what became of it, it is nacked as unconfirmed.
func (s *session) doubts(m *message) bool {
	return m.inClient() && m.Attempts > 0 && m.DoubtedAttempt == m.Attempts && (!m.shown() || !s.Presence.Inbox.Durable)
}

// recordsLostSince reports whether records from after a given time are known to be lost. It looks
// ahead in the frame, since the presence that reports the loss is the frame's last event.
func (f *fold) recordsLostSince(s *session, since events.Time) bool {
	return s.Gaps.Until >= since || slices.ContainsFunc(f.ahead, func(e events.Event) bool {
		changed, ok := e.(events.PresenceChanged)
		return ok && changed.Presence.LostUntil >= since
	})
}
