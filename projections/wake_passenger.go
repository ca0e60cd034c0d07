package projections

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Messages keep their order, so a woken process may be given messages that asked for no wake: its passengers. Their
// senders were content to wait for the session, so a wake that fails costs them nothing.

// wouldRide reports whether a delivery of m that starts now makes m a passenger. wake says that it starts the process.
func (s *session) wouldRide(m *message, wake bool) bool {
	woken := s.Presence.Inbox.Eager && slices.ContainsFunc(s.Pending, func(other *message) bool { return other.Woke })
	return !m.Bus.Wake && (wake || woken)
}

// sparedBy reports whether a failure is that of the wake on which m is a passenger, and not m's own.
// A message that must not run twice is not spared once a turn has had it.
func (m *message) sparedBy(why failure) bool {
	return m.Passenger && m.inClient() && slices.Contains(retryable, why.reason) && why.reason != events.ReasonUsageLimited &&
		!why.continues && (!m.Bus.NoRetry || m.State != bus.Processing)
}

// setDown puts a passenger back in line. If the process was started with it, whatever asked for the wake fails.
func (f *fold) setDown(s *session, m *message, why failure) {
	if m.Woke && m.WakeRequest != nil {
		f.requestedWakeFailed(s, m, &why)
	} else if waker := s.waker(); m.Woke && waker != nil && waker.Bus.Wake {
		charged := why
		if charged.cause += fmt.Sprintf(" (with the earlier message %s)", m.ID); m.heldToTheEnd(why) {
			charged.reason = events.ReasonExpired
			charged.cause = fmt.Sprintf("the woken session held the earlier message %s, and nobody let it in: %s", m.ID, m.Explanation.Detail)
		}
		f.fail(s, waker, charged)
	}
	if m.shown() {
		m.FailedAttempt = m.ShownAttempt
		f.retry(m, why)
	} else {
		m.Attempts--
		f.touch(m)
	}
	m.Carried, m.AwaitsOwnAck, m.AgentAcked, m.OwnReply, m.Reply = false, false, false, "", ""
	m.Since, m.Woke, m.Passenger, m.SetDownAt = 0, false, false, f.now
}

// failedAsPassenger reports whether the session's process is the woken one that has failed m, and would fail it again.
func (s *session) failedAsPassenger(m *message) bool {
	p := &s.Presence
	return m.SetDownAt != 0 && p.Liveness == events.Alive && p.Inbox.Eager && p.Started <= m.SetDownAt
}
