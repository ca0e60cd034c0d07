package claude

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/events"
)

// maxDeliveries bounds what is kept for one session. The client holds at most 100 messages and queues 50.
const maxDeliveries = 256

// daemonRun identifies this run of the daemon.
func (a *Adapter) daemonRun() track.DaemonRun { return track.DaemonRun(a.opened.UnixNano()) }

// sentDelivery is a delivery that this run of the daemon has made.
type sentDelivery struct {
	message events.Message
	at      events.Time
	// held: the client has reported that it holds the message.
	held bool
}

// noteStatus keeps the report in a control frame for the next observation. session is the frame's sender, or "".
func (b *replySockets) noteStatus(f frame, session events.SessionID, address string) {
	n := track.Report{Address: address}
	switch {
	case f.Status == "held":
		n.Held = true
	case f.Status == "delivered":
		n.Released = true
	case f.Status == "denied":
		n.Reason, n.Cause = events.ReasonRefused, "a person declined it"
	case f.Status == "expired" && f.Detail == "refused":
		n.Reason = events.ReasonRefused
	case f.Status == "dropped":
		n.Reason, n.Cause = events.ReasonDropped, "the session's guard dropped it: "+events.Preview(f.DropReason)
	case f.Status == "expired":
		n.Reason = events.ReasonExpired
	default:
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range append(f.Dropped, f.Original) {
		n.Message = events.Message{ID: id, Source: events.FromBus}
		to := session
		for addressee, deliveries := range b.deliveries {
			for i, delivery := range deliveries {
				if delivery.message.ID == id {
					n.Message, to, deliveries[i].held = delivery.message, addressee, delivery.held || n.Held
				}
			}
		}
		if n.Released {
			// Reports are applied after records, so this hold would begin after the record of its release.
			b.reports[to] = slices.DeleteFunc(b.reports[to], func(earlier track.Report) bool { return earlier.Held && earlier.Message.ID == id })
		}
		if to != "" && len(b.reports[to]) < maxDeliveries {
			b.reports[to] = append(b.reports[to], n)
			b.adapter.Touch(to)
		}
	}
}

// noteDelivery prepares for what a session may say about a delivery to its inbox, and returns the address to say it to.
func (b *replySockets) noteDelivery(delivery events.Delivery, inbox string) (address string) {
	address = b.address(inbox, delivery.From.Key())
	b.keep(delivery.To, address)
	b.mu.Lock()
	defer b.mu.Unlock()
	deliveries := b.deliveries[delivery.To]
	sent := sentDelivery{message: events.Message{ID: delivery.ID, Source: events.FromBus, Attempt: delivery.Attempt}, at: events.At(time.Now())}
	b.deliveries[delivery.To] = append(deliveries[max(len(deliveries)+1-maxDeliveries, 0):], sent)
	return address
}

// sent returns this run's delivery of a message to a session, or the zero value.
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

// restoreReports undoes takeReports.
func (b *replySockets) restoreReports(id events.SessionID, taken []track.Report) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(taken) > 0 {
		b.reports[id] = append(taken, b.reports[id]...)
	}
}

// takeReports returns a session's reports since the last call.
func (b *replySockets) takeReports(id events.SessionID) []track.Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.reports, id)
	return b.reports[id]
}

// transfer passes a session's deliveries and addresses to the session that has taken over its queue.
func (b *replySockets) transfer(from, to events.SessionID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.deliveries[to] = append(b.deliveries[from], b.deliveries[to]...)
	delete(b.deliveries, from)
	b.add(to, b.paths[from])
}
