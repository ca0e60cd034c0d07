package projections

import (
	"cmp"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Deliver is the effect that writes a bus message to a live session. Its success proves
// nothing: only the session's files move the receipt on. A failure comes back as [NotDelivered].
type Deliver struct{ events.Delivery }

// Terms implements [Effect].
func (e Deliver) Terms() events.EffectStarted {
	return terms(SessionEntity(e.To).Key(), events.LookFirst, clientLimit, "deliver %s attempt %d", e.ID, e.Attempt)
}

// planDelivery plans the next attempt at one of a session's bus messages.
func (a *agenda) planDelivery(s *session) {
	m, at, wake := a.nextDelivery(s)
	if m == nil || !a.mayDeliver(s, m, wake) || !a.takeIfDue(at) {
		return
	}
	delivery := events.Delivery{BusMessage: *m.Bus, To: s.id, Attempt: m.Attempts + 1, MayRepeat: m.MayRepeat}
	var effect Effect = Deliver{delivery}
	if wake {
		delivery.Path, delivery.Agent = s.waker().wakeTerms()
		effect = Wake{delivery}
	}
	a.start(s.id, effect, events.DeliveryStarted{ID: m.ID, Attempt: delivery.Attempt, Woke: wake, Passenger: s.wouldRide(m, wake)})
}

// nextDelivery returns the bus message that goes next if nothing changes, from when it
// may go, and whether the session must be woken for it.
func (st *State) nextDelivery(s *session) (m *message, at events.Time, wake bool) {
	p := &s.Presence
	wake = s.wakes() && s.waker() != nil
	if !wake && (p.Liveness != events.Alive || p.Inbox.Obstacle != "") || s.limited() && s.ContinueBy != 0 || s.awaitsRestart() {
		return nil, 0, false
	}

	var first, steer *message
	var clientHasOne bool
	for _, m := range s.Pending {
		switch {
		case m.Bus == nil || m.AwaitsOwnAck || s.awaitsUnseal(m):
		case m.inBus():
			first = cmp.Or(first, m)
			if m.Bus.Steer {
				steer = cmp.Or(steer, m)
			}
		case m.State == bus.Queued || m.State == bus.Processing:
			clientHasOne = true
		case s.holdInDoubt(m):
			at = s.doubtEndsAt()
		default:
			// Nothing may overtake a message that is held, unaccounted for or about to be continued.
			return nil, 0, false
		}
	}
	switch {
	case first == nil, s.failedAsPassenger(first):
		return nil, 0, false
	case steer != nil && !wake && (s.free() || s.turnOpen() || p.Activity == events.Busy):
		m = steer
	case wake || p.Inbox.Eager || s.free() && !clientHasOne:
		m = first
	default:
		return nil, 0, false
	}

	if at = max(at, m.NotBefore, s.PausedUntil); wake {
		at = max(at, s.waker().NotBefore)
	}
	if s.limited() {
		at = max(at, s.Limit.Until, st.ProbedAt.Add(stagger))
	}
	if !wake && p.Inbox.Burst > 0 {
		at = max(at, s.PacedTo-events.Time(p.Inbox.Burst-1)*p.Inbox.Refill)
	}
	return m, at, wake
}

// NotDelivered is the result of a [Deliver] after which the client cannot have the message.
type NotDelivered struct {
	Delivery events.Delivery
	Cause    error
}

func (c NotDelivered) decide(d *decision) error {
	d.endAttempt(c.Delivery, events.DeliveryFailed{ID: c.Delivery.ID, Detail: c.Cause.Error()})
	return nil
}

// endAttempt logs how a delivery ended, unless the session's files have shown the message since.
func (d *decision) endAttempt(delivery events.Delivery, end events.Event) {
	if m := d.busMessages[delivery.ID]; m != nil && m.Attempts == delivery.Attempt && !m.inBus() && !m.shown() && !m.State.Final() {
		d.log(m.session, end)
	}
}

func (f *fold) deliveryStarted(s *session, m *message, e events.DeliveryStarted) {
	if m.Generation == 0 {
		s.Generation++
		m.Generation = s.Generation
	}
	m.Attempts, m.Since, m.Woke, m.NotBefore, m.WakeFailed = e.Attempt, f.now, e.Woke, 0, false
	if m.WakeRanOut, m.Passenger = false, e.Passenger; e.Woke {
		m.WokenAt = f.now
	}
	f.touch(m)
	s.PacedTo = max(s.PacedTo, f.now) + s.Presence.Inbox.Refill
	if s.limited() {
		f.ProbedAt = f.now
	}
}

func (f *fold) deliveryFailed(m *message, e events.DeliveryFailed) {
	if !m.inClient() || m.shown() {
		return
	}
	m.Attempts--
	m.FailedWrites++
	m.Since, m.Woke, m.Cause = 0, false, e.Detail
	m.NotBefore = f.now.Add(doubled(firstWriteRetry, lastWriteRetry, m.FailedWrites))
	f.touch(m)
}
