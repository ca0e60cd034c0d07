package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// host is the service as a link.Host, which documents its methods.
type host struct{ s *Service }

// share passes the changes of the log on to the other machines.
func (s *Service) share(changes projections.Changes) {
	var own, owed []bus.Receipt
	var posted []bus.Machine
	s.Engine.Read(func(st *projections.State) {
		for _, r := range changes.Receipts {
			if r.Machine != st.Machine() {
				s.wakeErrands()
				if r.Revision == 1 {
					posted = append(posted, r.Machine)
				}
				continue
			}
			own = append(own, r)
			if letter, known := st.Mail(r.MessageID); known && letter.Mail.From.Remote && letter.Receipt.SessionID == r.SessionID {
				owed = append(owed, r)
			}
		}
	})
	l := s.link()
	if l == nil {
		return
	}
	for _, machine := range posted {
		l.OutboxChanged(machine)
	}
	for _, r := range owed {
		l.SendReceipt(r.From.Machine, r)
	}
	l.Publish(changes.Sessions, own)
}

func (h host) Views(since time.Time) (sessions []bus.Session, receipts []bus.Receipt) {
	h.s.Engine.Read(func(st *projections.State) {
		for v := range st.Views() {
			sessions, receipts = append(sessions, *v), append(receipts, st.RecentReceipts(v.SessionID, events.At(since))...)
		}
	})
	return sessions, receipts
}

// Show leaves out the receipts of mail from here, which the log has with their text.
func (h host) Show(sessions []bus.Session, receipts []bus.Receipt) {
	h.s.Engine.Read(func(st *projections.State) {
		receipts = slices.DeleteFunc(receipts, func(r bus.Receipt) bool { return isPost(st, r) })
	})
	h.s.Engine.Relay(sessions, receipts)
}

func (h host) Waiting() map[bus.Machine]int {
	waiting := map[bus.Machine]int{}
	h.s.Engine.Read(func(st *projections.State) {
		for p := range st.PendingPosts() {
			if waiting[p.To.Machine] += 0; p.Reported == 0 {
				waiting[p.To.Machine]++
			}
		}
	})
	return waiting
}

func (h host) Waits() projections.Waits { return h.s.waits.own() }

func (h host) Outbox(to bus.Machine) (outbox []link.Outgoing) {
	now := engine.Now()
	h.s.Engine.Read(func(st *projections.State) {
		for p := range st.PendingPosts() {
			if m := p.Message; p.To.Machine == to {
				outbox = append(outbox, link.Outgoing{Key: p.Key, Confirmed: p.Reported != 0, Message: link.Message{
					ID: m.ID, Session: p.To.Session, From: link.SenderOf(m.From), Body: m.Body, TTL: m.ExpiresAt.Sub(now),
					NoRetry: m.NoRetry, Steer: m.Steer, ExplicitAck: m.ExplicitAck, ResendOf: m.ResendOf,
				}})
			}
		}
	})
	return outbox
}

func (h host) Settle(owner bus.Machine, receipts []bus.Receipt) error {
	return h.s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		var news []events.Event
		for _, r := range receipts {
			if report := projections.ReportOf(r); r.Machine == owner && isPost(st, r) && st.IsNews(report) {
				news = append(news, report)
			}
		}
		return busFrames(news...), nil
	})
}

func (h host) Abandon(owner bus.Machine, ids []bus.MessageID, cause projections.AbandonCause) error {
	return h.s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		var ends []events.Event
		for _, id := range ids {
			if _, r, known := st.Post(id); known && r.Machine == owner && !r.State.Final() {
				ends = append(ends, events.Nacked{ID: id, Reason: events.ReasonDropped, Detail: cause.Detail(owner)})
			}
		}
		return busFrames(ends...), nil
	})
}

func (h host) Accepted(from bus.Machine, id bus.MessageID) (r bus.Receipt, known bool) {
	h.s.Engine.Read(func(st *projections.State) {
		letter, found := st.Mail(id)
		r, known = letter.Receipt, found && cameFrom(letter, from)
	})
	return r, known
}

func cameFrom(letter projections.Letter, machine bus.Machine) bool {
	return letter.Mail != nil && letter.Mail.From.Remote && letter.Mail.From.Machine == machine
}

func (h host) Accept(ctx context.Context, from bus.Machine, letter link.Message) (bus.Receipt, error) {
	s := h.s
	mail := events.BusMessage{
		ID: letter.ID, From: letter.From.On(from), Body: letter.Body,
		NoRetry: letter.NoRetry, Steer: letter.Steer, ExplicitAck: letter.ExplicitAck,
	}
	if !s.exists(ctx, letter.Session) {
		return s.turnedAway(letter, mail, fmt.Sprintf("machine %s has no such session", s.machine())), ctx.Err()
	}
	var objection string
	if err := bus.CheckBody(mail.Body); !s.accepts(from) {
		objection = s.refusal(from)
	} else if err != nil {
		objection = err.Error()
	}
	clash := false
	err := s.Engine.Commit(func(st *projections.State, now events.Time) ([]events.Frame, error) {
		if earlier, known := st.Mail(mail.ID); known {
			// The receipt of other mail must never pass for this one's.
			_, differs := repeats(st, letter.Session, mail)
			clash = !cameFrom(earlier, from) || differs != nil && earlier.Receipt.State != bus.Nacked
			return nil, nil
		}
		if original, _ := st.Mail(letter.ResendOf); cameFrom(original, from) && objection == "" {
			mail.ResendOf = letter.ResendOf
		}
		mail.ExpiresAt = now.Add(letter.TTL)
		end := events.Nacked{ID: mail.ID, Reason: events.ReasonRefused, Detail: objection}
		switch {
		case objection != "":
			// The refusal is logged so that it stands, but nothing that could be resent.
			mail.Body = ""
		case letter.TTL <= 0:
			end.Reason, end.Detail = events.ReasonExpired, fmt.Sprintf("its time to live ran out before it reached machine %s", st.Machine())
		default:
			return frames(letter.Session, storedOrTurnedAway(st, letter.Session, mail)...), s.checkRoom(len(mail.Body))
		}
		return frames(letter.Session, events.MessageStored{Message: mail}, end), s.checkRoom(len(mail.Body))
	})
	if clash {
		return s.turnedAway(letter, mail, fmt.Sprintf("machine %s has other mail with this id; send it with another --id", s.machine())), err
	}
	return s.mailReceipt(mail.ID), err
}

// turnedAway is the receipt of a letter that has no place in the log.
func (s *Service) turnedAway(letter link.Message, mail events.BusMessage, detail string) bus.Receipt {
	now := projections.TimeOf(engine.Now())
	return bus.Receipt{
		MessageID: mail.ID, SessionID: letter.Session, Machine: s.machine(), Source: bus.FromBus, From: projections.SenderOf(mail.From),
		State: bus.Nacked, Reason: bus.ReasonRefused, Detail: bus.Text(detail), SentAt: now, SettledAt: now, Revision: 1,
		History: []bus.Change{{At: now, State: bus.Nacked, Reason: bus.ReasonRefused}},
	}
}

// busFrames gives each event a frame, since their size together has no bound.
func busFrames(list ...events.Event) (all []events.Frame) {
	for _, e := range list {
		all = append(all, engine.Frame(events.BusSession, e))
	}
	return all
}
