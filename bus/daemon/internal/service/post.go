package service

import (
	"context"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// isPost reports whether a receipt is that of mail from here to another machine.
func isPost(st *projections.State, r bus.Receipt) bool {
	p, _, known := st.Post(r.MessageID)
	return known && p.To.Machine == r.Machine
}

func (s *Service) posted(id bus.MessageID) (p projections.Post, r bus.Receipt, known bool) {
	s.Engine.Read(func(st *projections.State) { p, r, known = st.Post(id) })
	return p, r, known
}

func addressOf(v bus.Session) events.Address {
	return events.Address{Machine: v.Machine, Session: v.SessionID}
}

// addressed returns the event that sends mail to a session of another machine.
func (s *Service) addressed(to events.Address, mail events.BusMessage) (events.RemoteMessageStored, error) {
	e := events.RemoteMessageStored{Message: mail, To: to}
	if mail.Wake {
		return e, badRequest("--wake stays within one machine, and the session is on %s", to.Machine)
	}
	l, err := s.linked(to.Machine)
	if err == nil {
		e.Key, err = l.RecipientKey(to.Machine)
	}
	return e, err
}

// remoteObstruction says why a session of another machine is known to take no new
// mail. Its owner turns away what gets past this.
func remoteObstruction(st *projections.State, to bus.Session) *bus.Error {
	at := addressOf(to)
	sealed := to.IsSealed && to.ExecutionState != bus.Unknown
	for _, b := range st.AskedBarriers() {
		sealed = sealed || b.On == at && !b.GivenUp
	}
	if sealed {
		return bus.Errorf(bus.CodeSealed, "%s is sealed, and takes no mail until `ccbus unseal %s`", label(to), at)
	}
	pending := 0
	for p := range st.PendingPosts() {
		if p.To == at {
			pending++
		}
	}
	if pending >= projections.MaxPending {
		return bus.Errorf(bus.CodeInboxFull, "%s has %d messages pending, which is the limit", label(to), projections.MaxPending)
	}
	return nil
}

// post is store for a session of another machine.
func (s *Service) post(to bus.Session, mail events.BusMessage) (bus.Receipt, error) {
	err := s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		if stored, err := repeatsPost(st, addressOf(to), mail); stored {
			return nil, err
		}
		e, err := s.addressed(addressOf(to), mail)
		if err != nil {
			return nil, err
		}
		if err := remoteObstruction(st, to); err != nil {
			return nil, err
		}
		return busFrames(e), s.checkRoom(len(mail.Body))
	})
	if err != nil {
		return bus.Receipt{}, err
	}
	return s.mailReceipt(mail.ID), nil
}

// repeatsPost is repeats for a session of another machine.
func repeatsPost(st *projections.State, to events.Address, mail events.BusMessage) (bool, error) {
	if earlier, known := st.Mail(mail.ID); known {
		return true, usedFor(string(earlier.Addressed))
	}
	earlier, r, known := st.Post(mail.ID)
	switch {
	case !known:
		return false, nil
	case earlier.To != to && (r.Machine != to.Machine || r.SessionID != to.Session):
		return true, usedFor(earlier.To.String())
	case earlier.Digest != events.DigestOf(mail.Body):
		return true, otherText(mail.ID)
	}
	return true, nil
}

// postedOrTurnedAway is storedOrTurnedAway for a session of another machine.
func (s *Service) postedOrTurnedAway(st *projections.State, to bus.Session, mail events.BusMessage) []events.Event {
	e, err := s.addressed(addressOf(to), mail)
	if obstruction := remoteObstruction(st, to); obstruction != nil {
		err = obstruction
	}
	return append([]events.Event{e}, turnAway(mail.ID, err)...)
}

// unconfirmed returns this machine's mail for a session that its owner has not taken yet.
func unconfirmed(st *projections.State, to events.Address) (ids []bus.MessageID) {
	for p := range st.PendingPosts() {
		if p.To == to && p.Reported == 0 {
			ids = append(ids, p.Message.ID)
		}
	}
	return ids
}

func (s *Service) unconfirmed(to events.Address) []bus.MessageID {
	return engine.Query(s.Engine, func(st *projections.State) []bus.MessageID { return unconfirmed(st, to) })
}

// flush waits until an owner has taken this mail, and fails if it is out of reach.
func (s *Service) flush(ctx context.Context, owner bus.Machine, ids []bus.MessageID) error {
	l, err := s.linked(owner)
	if err != nil {
		return err
	}
	return l.WhileInReach(ctx, owner, func(ctx context.Context) error {
		return s.Engine.Await(ctx, func() bool {
			for ; len(ids) > 0; ids = ids[1:] {
				if p, r, known := s.posted(ids[0]); known && p.Reported == 0 && !r.State.Final() {
					return false
				}
			}
			return true
		})
	})
}

// reportWithin is how long a request waits for the receipt that its owner sends beside the answer.
const reportWithin = bus.Duration(5 * time.Second)

// amendAtOwner has the owner of a message cancel, dismiss or resend it.
func (s *Service) amendAtOwner(ctx context.Context, call Call, verb wire.Verb, r bus.Receipt) (bus.Receipt, error) {
	if err := s.flush(ctx, r.Machine, []bus.MessageID{r.MessageID}); err != nil {
		return r, err
	}
	answer, err := ask[bus.Receipt](ctx, s, call, r.Machine, verb, bus.MessageRequest{ID: r.MessageID})
	if err != nil {
		return r, err
	}
	patience, cancel := within(ctx, reportWithin)
	defer cancel()
	_ = s.Engine.Await(patience, func() bool { // Without it, the answer does, which lacks the text.
		p, own, known := s.posted(answer.MessageID)
		if known && p.Reported >= answer.Revision {
			answer = own
			return true
		}
		return !known
	})
	return answer, nil
}

// resendPost sends mail from here to its owner again.
func (s *Service) resendPost(original projections.Post, r bus.Receipt) (bus.Receipt, error) {
	mail, err := s.newMail(original.Message.From, original.Message.Body, 0, original.Message.Notify)
	if err != nil {
		return r, err
	}
	mail.ID, mail.ResendOf, mail.ExplicitAck = resendOf(r), r.MessageID, original.Message.ExplicitAck
	to, err := s.mirrored(events.Address{Machine: r.Machine, Session: r.SessionID})
	if err != nil {
		return r, err
	}
	return s.post(to, mail)
}
