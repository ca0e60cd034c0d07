package projections

import (
	"fmt"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func init() {
	rule("cancel", cancel, receiptOf[bus.MessageRequest])
	rule("dismiss", dismiss, receiptOf[bus.MessageRequest])
}

// cancel ends a message that only the bus has. If the client has the message and can return it, cancel asks for it back.
func cancel(d *decision, c Call, _ bus.MessageRequest) error {
	r, m := d.Latest(c.Receipt), d.messageOf(c.Receipt)
	end := events.Nacked{ID: r.MessageID, Reason: events.ReasonCancelled, Detail: "it was cancelled by " + c.By.Label()}
	switch {
	case r.Location == bus.AtSender:
		d.log(events.BusSession, end)
	case r.Location != "":
		return ErrHasLeft
	case m != nil && m.inBus():
		d.log(m.session, end)
	case m != nil && d.Sessions[m.session].retractable(m):
		d.log(m.session, events.RetractionRequested{Then: end})
	default:
		return NotCancelled(r)
	}
	return nil
}

// Retracting reports whether a message is being taken out of its client's queue.
func (st *State) Retracting(r bus.Receipt) bool {
	m := st.messageOf(r)
	return m != nil && m.Retraction != nil && !m.State.Final()
}

// NotCancelled says why a message is not cancelled, or returns nil if it is.
func NotCancelled(r bus.Receipt) error {
	switch {
	case r.State == bus.Nacked && r.Reason == bus.ReasonCancelled:
		return nil
	case r.MovedTo != "":
		return conflict("message %s has moved to another session; `ccbus cancel %s` withdraws it there", r.MessageID, r.ResentAs)
	case r.State.Final():
		return conflict("message %s is %s already", r.MessageID, r.State)
	}
	refusal := fmt.Sprintf("message %s is %s, and the session has it, so it cannot be taken back", r.MessageID, r.State)
	if r.Detail != "" {
		refusal += ": " + string(r.Detail)
	}
	return conflict("%s; Esc in the session stops a running turn", refusal)
}

func (s *session) retractable(m *message) bool {
	return m.Bus != nil && s.Presence.Inbox.Retractable && (m.State == bus.Queued || m.State == bus.Held)
}

// Retract is the effect that takes a bus message out of its client's queue. Its result is [Retracted].
type Retract struct {
	Session events.SessionID
	// Then names the message, and ends it if the effect succeeds. With the reason for a move, it puts it back in the bus.
	Then events.Nacked
}

// Terms implements [Effect].
func (e Retract) Terms() events.EffectStarted {
	return terms(SessionEntity(e.Session).Key(), events.Repeat, clientLimit, "retract %s", e.Then.ID)
}

// planRetraction carries out a retraction that was requested. The message may have moved on since.
func (a *agenda) planRetraction(s *session, m *message) {
	switch {
	case m.Retraction == nil || !a.takeIfDue(a.now):
	case m.inBus():
		a.log(s.id, afterRetraction(*m.Retraction))
	case s.retractable(m):
		a.start(s.id, Retract{s.id, *m.Retraction})
	default:
		a.log(s.id, events.RetractionFailed{ID: m.ID, Detail: "it has left the queue"})
	}
}

func (id SessionEntity) unreadable(d *decision, cause error) {
	for _, m := range d.Sessions[id.Session()].Pending {
		if m.Retraction != nil {
			d.log(m.session, events.RetractionFailed{ID: m.ID, Detail: cause.Error()})
		}
	}
}

// Retracted is the result of a [Retract]. Without a Failure, no turn can take the message any more.
type Retracted struct {
	Retract
	Failure error
}

func (c Retracted) decide(d *decision) error {
	switch m := d.busMessages[c.Then.ID]; {
	case m == nil || m.State.Final():
	case c.Failure != nil:
		d.log(m.session, events.RetractionFailed{ID: m.ID, Detail: c.Failure.Error()})
	default:
		d.log(m.session, afterRetraction(c.Then))
	}
	return nil
}

// A message past its time to live is asked for again after a pause that doubles.
func (f *fold) retractionFailed(m *message, e events.RetractionFailed) {
	m.FailedRetractions++
	m.NotRetracted = e.Detail
	m.Retraction, m.RetractAfter = nil, f.now.Add(doubled(firstRetry, 10*time.Minute, m.FailedRetractions))
}

// dismiss strikes a nacked message off the unanswered list.
func dismiss(d *decision, c Call, _ bus.MessageRequest) error {
	switch r := d.Latest(c.Receipt); {
	case r.State != bus.Nacked:
		return conflict("message %s is %s, and only one that is nacked can be dismissed", r.MessageID, r.State)
	case r.IsUnanswered || r.Reason == events.ReasonNeedsInput:
		d.log(d.logOf(r), events.Dismissed{ID: r.MessageID})
	}
	return nil
}
