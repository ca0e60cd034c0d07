package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// amend logs what decide says about a message as it stands, and returns its receipt after that.
func (s *Service) amend(r bus.Receipt, decide func(projections.Letter) (events.Event, error)) (bus.Receipt, error) {
	err := s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		r = latest(st, r)
		letter, _ := st.Letter(r.SessionID, r.MessageID)
		letter.Receipt = r
		e, err := decide(letter)
		if e == nil {
			return nil, err
		}
		return frames(r.SessionID, e), err
	})
	return s.latest(r), err
}

// Dismiss answers dismiss.
func (s *Service) Dismiss(ctx context.Context, call Call, request bus.MessageRequest) (bus.Receipt, error) {
	r, err := s.find(ctx, call, request.ID)
	if err != nil {
		return r, err
	}
	if p, _, _ := s.posted(r.MessageID); p.Abandoned {
		err := s.Engine.Log(events.BusSession, events.Dismissed{ID: r.MessageID})
		return s.latest(r), err
	} else if s.elsewhere(r.Machine) {
		return s.amendAtOwner(ctx, call, wire.Dismiss, r)
	}
	return s.amend(r, func(letter projections.Letter) (events.Event, error) {
		switch r := letter.Receipt; {
		case r.State != bus.Nacked:
			return nil, conflict("message %s is %s, and only one that is nacked can be dismissed", r.MessageID, r.State)
		case r.IsUnanswered:
			return events.Dismissed{ID: r.MessageID}, nil
		}
		return nil, nil
	})
}

// Cancel answers cancel.
func (s *Service) Cancel(ctx context.Context, call Call, request bus.MessageRequest) (bus.Receipt, error) {
	r, err := s.find(ctx, call, request.ID)
	if err != nil {
		return r, err
	}
	by := s.sender(ctx, call)
	switch {
	case !s.elsewhere(r.Machine):
		r, err = s.cancel(ctx, r, by)
	case !r.State.Final():
		r, err = s.amendAtOwner(ctx, call, wire.Cancel, r)
	case r.Reason != bus.ReasonCancelled:
		err = conflict("message %s is %s already", r.MessageID, r.State)
	}
	if err == nil && !by.Remote {
		s.told(by.Session, r)
	}
	return r, err
}

func (s *Service) cancel(ctx context.Context, r bus.Receipt, by events.Party) (bus.Receipt, error) {
	var letter projections.Letter
	var client events.Client
	var cursor events.Cursor
	s.Engine.Read(func(st *projections.State) {
		letter, _ = st.Letter(r.SessionID, r.MessageID)
		client, cursor = st.Cursor(r.SessionID)
	})
	adapter := s.Observer.Adapter(client)
	retracted := letter.Retractable && adapter != nil && adapter.(adapters.Retractor).Retract(ctx, r.SessionID, r.MessageID, cursor) == nil
	return s.amend(r, func(letter projections.Letter) (events.Event, error) {
		switch r := letter.Receipt; {
		case r.State == bus.Nacked && r.Reason == bus.ReasonCancelled:
			return nil, nil
		case r.State.Final():
			return nil, conflict("message %s is %s already", r.MessageID, r.State)
		case !letter.InBus && !retracted:
			return nil, conflict("message %s is %s, and the session has it, so it cannot be taken back", r.MessageID, r.State)
		}
		return events.Nacked{ID: r.MessageID, Reason: events.ReasonCancelled, Detail: "it was cancelled by " + by.Label()}, nil
	})
}

// Resend answers resend.
func (s *Service) Resend(ctx context.Context, call Call, request bus.MessageRequest) (bus.Receipt, error) {
	r, err := s.find(ctx, call, request.ID)
	if err != nil {
		return r, err
	}
	if s.overheard(r) {
		return s.amendAtOwner(ctx, call, wire.Resend, r)
	}
	return s.resend(ctx, r, s.sender(ctx, call), call.Caller.Env["PATH"])
}

// Adopt resends a client's own message that was dropped.
func (s *Service) Adopt(ctx context.Context, r bus.Receipt) {
	if r.Source != bus.FromPeer || !r.IsUnanswered {
		return
	}
	if _, err := s.resend(ctx, r, events.Party{Name: "ccbus"}, ""); err != nil {
		s.Logger.Warn("cannot adopt a message", "message", r.MessageID, "cause", err)
	}
}

// resend sends an input again in its sender's name, or if that is not known in by's.
// path is by's PATH.
func (s *Service) resend(ctx context.Context, r bus.Receipt, by events.Party, path string) (bus.Receipt, error) {
	switch {
	case r.State != bus.Nacked:
		return r, conflict("message %s is %s, and only one that is nacked can be resent", r.MessageID, r.State)
	case r.ResentAs != "":
		return s.find(ctx, Call{}, r.ResentAs)
	}
	if original, _, _ := s.posted(r.MessageID); s.elsewhere(r.Machine) {
		return s.resendPost(original, r)
	}
	var letter projections.Letter
	s.Engine.Read(func(st *projections.State) { letter, _ = st.Letter(r.SessionID, r.MessageID) })
	body, err := s.recall(letter)
	if err != nil {
		return r, fmt.Errorf("the text of message %s cannot be read again: %w", r.MessageID, err)
	}
	from := letter.Input.From
	if from.Name == "" && from.Session == "" {
		from = by
	}
	mail, err := s.newMail(from, body, 0, false)
	if err != nil {
		return r, err
	}
	mail.ID, mail.ResendOf = resendOf(r), r.MessageID
	if original := letter.Mail; original != nil {
		mail.ExplicitAck, mail.Notify = original.ExplicitAck, original.Notify
		// Another machine may send mail here, but not start a program.
		if original.Wake && !by.Remote {
			if err := askToWake(&mail, cmp.Or(path, original.Path)); err != nil {
				return r, err
			}
		}
	}
	to, err := s.freshCurrent(ctx, r.SessionID)
	if err != nil {
		return r, err
	}
	return s.store(to, mail)
}

// resendOf gives the same id on the sender's machine and the owner's, so that a message is resent once.
func resendOf(r bus.Receipt) bus.MessageID {
	return events.DeriveID("resend", string(r.SessionID), string(r.MessageID))
}

// recall returns the whole text of an input.
func (s *Service) recall(letter projections.Letter) (string, error) {
	if letter.Mail != nil && letter.Mail.Body == "" {
		return "", errors.New("the text of mail that is not accepted is not kept")
	}
	if letter.Mail != nil {
		return letter.Mail.Body, nil
	}
	var client events.Client
	var cursor events.Cursor
	s.Engine.Read(func(st *projections.State) { client, cursor = st.Cursor(letter.Recorded) })
	adapter := s.Observer.Adapter(client)
	if adapter == nil {
		return "", errors.New("no transcript is known to hold it")
	}
	return adapter.Recall(letter.Recorded, letter.Input, cursor)
}

// Ack answers ack.
func (s *Service) Ack(ctx context.Context, call Call, request bus.AckRequest) (bus.Receipt, error) {
	return s.ownWord(ctx, call, request.ID, func(r bus.Receipt) (events.Event, bool) {
		return events.Confirmed{ID: r.MessageID, Reply: events.CutReply(request.Reply)}, false
	})
}

// Nack answers nack.
func (s *Service) Nack(ctx context.Context, call Call, request bus.NackRequest) (bus.Receipt, error) {
	reason, detail := events.ReasonDeclined, strings.TrimSpace(request.Reason)
	if question := strings.TrimSpace(request.Question); (question == "") == (detail == "") {
		return bus.Receipt{}, badRequest("a nack has either a reason or a question")
	} else if question != "" {
		reason, detail = events.ReasonNeedsInput, question
	}
	return s.ownWord(ctx, call, request.ID, func(r bus.Receipt) (events.Event, bool) {
		return events.Nacked{ID: r.MessageID, Reason: reason, Detail: events.CutReply(detail)}, r.Reason == reason
	})
}

// recordLag is how long after the model has seen a message its record may reach the disk.
const recordLag = bus.Duration(5 * time.Second)

// ownWord logs what the receiving agent says of a message, unless word finds that it has said so already.
func (s *Service) ownWord(ctx context.Context, call Call, id bus.MessageID, word func(bus.Receipt) (e events.Event, said bool)) (bus.Receipt, error) {
	r, err := s.find(ctx, call, id)
	if err != nil {
		return r, err
	}
	if s.elsewhere(r.Machine) || s.identify(ctx, call.Caller) != s.current(r.SessionID).SessionID {
		return r, conflict("only the session that got message %s can ack or nack it, and this command does not run in %s", r.MessageID, r.SessionID)
	}
	patience, cancel := within(ctx, recordLag)
	defer cancel()
	_ = s.Engine.Await(patience, func() bool {
		return engine.Query(s.Engine, func(st *projections.State) bool {
			letter, _ := st.Letter(r.SessionID, r.MessageID)
			return letter.InBus || letter.Receipt.State == bus.Processing || latest(st, r).State.Final()
		})
	})
	return s.amend(r, func(letter projections.Letter) (events.Event, error) {
		e, said := word(letter.Receipt)
		switch r := letter.Receipt; {
		case said:
			return nil, nil
		case r.State != bus.Processing:
			return nil, conflict("message %s is %s, and only one that is processing can be acked or nacked", r.MessageID, r.State)
		}
		return e, nil
	})
}
