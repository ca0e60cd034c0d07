package projections

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// unrecordedCause explains a nack for an input that may have run with no record.
const unrecordedCause = "the session has worked with no record of it, so nothing shows what became of the message; it is not sent again"

// recordGaps says when a session may have worked without its files showing it.
type recordGaps struct {
	// Until is the end of the last time whose records were never written, or are lost.
	Until events.Time `msgpack:"until,omitempty"`
	// RestedAt is when its process last said that it came to rest.
	RestedAt events.Time `msgpack:"rested,omitempty"`
}

// follow takes in a change of presence.
func (b *recordGaps) follow(was, is events.Presence, now events.Time) {
	b.Until = max(b.Until, min(is.LostUntil, now))
	// A process that begins to write has shown that it can. One that has ended has not.
	if was.Unrecorded && (is.Liveness != events.Alive || is.Started != was.Started) {
		b.Until = now
	}
	if is.IdleSince != 0 && is.Started == was.Started {
		b.RestedAt = min(is.IdleSince, now)
	}
}

// mayHaveRunUnseen reports whether an input that the client got at some time may have
// run although no record says so. To send it again would then prompt its work twice.
func (s *session) mayHaveRunUnseen(since events.Time) bool {
	workedInSilence := s.Gaps.RestedAt > since && s.ActiveAt < since
	return s.Presence.Unrecorded && since >= s.Presence.Started || s.Gaps.Until >= since || workedInSilence
}

// recordsLostSince reports whether records from after some time are known to be lost. The
// presence that says so comes last in its frame.
func (f *fold) recordsLostSince(s *session, since events.Time) bool {
	return s.Gaps.Until >= since || slices.ContainsFunc(f.ahead, func(e events.Event) bool {
		changed, ok := e.(events.PresenceChanged)
		return ok && changed.Presence.LostUntil >= since
	})
}
