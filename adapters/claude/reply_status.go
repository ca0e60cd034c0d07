package claude

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/events"
)

// maxDeliveries is more than a client holds or queues.
const maxDeliveries = 256

// sentDelivery is mail that this run of the daemon has handed over.
type sentDelivery struct {
	message events.Message
	at      events.Time
	// held: the client has said that it holds it.
	held bool
}

// statusReport is a client's word that some mail has not gone straight into its queue.
type statusReport struct {
	message events.Message
	// held and letIn tell of a hold's start and of its release. Otherwise there is a reason.
	held, released bool
	reason         events.Reason
	cause          string
	// The word came to this listener, at this address.
	run     track.DaemonRun
	address string
}

func (n statusReport) apply(t *track.Tracker, now events.Time) {
	// A daemon that has restarted knows the attempt only of what is held.
	if n.message.Attempt == 0 {
		n.message.Attempt = t.HeldAttempt(n.message.ID)
	}
	if n.cause == "" && t.Gate != events.GateRefuse {
		n.cause = track.UnseenSetting(events.GateRefuse)
	}
	switch n.message.At = now; {
	case n.message.Attempt == 0:
	case n.released:
		t.HeardReleased(n.message)
	case n.held:
		t.HeardHeld(n.message, n.address, n.run)
	default:
		t.HeardRejected(n.message, n.reason, n.cause)
	}
}

// noteStatus takes a control frame that came to an address. session sent it, if that is known.
func (b *replySockets) noteStatus(f frame, session events.SessionID, address string) {
	n := statusReport{run: b.daemonRun(), address: address}
	switch {
	case f.Status == "held":
		n.held = true
	case f.Status == "delivered":
		n.released = true
	case f.Status == "denied":
		n.reason, n.cause = events.ReasonRefused, "a person declined it"
	case f.Status == "expired" && f.Detail == "refused":
		n.reason = events.ReasonRefused
	case f.Status == "dropped":
		n.reason, n.cause = events.ReasonDropped, "the session's guard dropped it: "+events.Preview(f.DropReason)
	case f.Status == "expired":
		n.reason = events.ReasonExpired
	default:
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range append(f.Dropped, f.Original) {
		n.message = events.Message{ID: id, Source: events.FromBus}
		to := session
		for addressee, deliveries := range b.deliveries {
			for i, delivery := range deliveries {
				if delivery.message.ID == id {
					n.message, to, deliveries[i].held = delivery.message, addressee, delivery.held || n.held
				}
			}
		}
		if n.released {
			// A hold that is over before it was observed would outlast the record of its release.
			b.reports[to] = slices.DeleteFunc(b.reports[to], func(earlier statusReport) bool { return earlier.held && earlier.message.ID == id })
		}
		if to != "" && len(b.reports[to]) < maxDeliveries {
			b.reports[to] = append(b.reports[to], n)
			b.adapter.host.Touch(to)
		}
	}
}

func (b *replySockets) noteDelivery(delivery events.Delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	deliveries := b.deliveries[delivery.To]
	sent := sentDelivery{message: events.Message{ID: delivery.ID, Source: events.FromBus, Attempt: delivery.Attempt}, at: events.At(time.Now())}
	b.deliveries[delivery.To] = append(deliveries[max(len(deliveries)+1-maxDeliveries, 0):], sent)
}

// sent returns the letter that an input of a session is, or the zero letter.
func (b *replySockets) sent(id events.SessionID, msg events.Message) sentDelivery {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, delivery := range b.deliveries[id] {
		if delivery.message.ID == msg.ID && delivery.message.Attempt == msg.Attempt {
			return delivery
		}
	}
	return sentDelivery{}
}

// takeReports returns what a session has said since the last call.
func (b *replySockets) takeReports(id events.SessionID) []statusReport {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.reports, id)
	return b.reports[id]
}

func (b *replySockets) forget(id events.SessionID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.deliveries, id)
}

// transfer has what is said about a session's letters go to the one that /clear has replaced it with.
func (b *replySockets) transfer(from, to events.SessionID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.deliveries[to] = append(b.deliveries[from], b.deliveries[to]...)
	delete(b.deliveries, from)
}
