package service

import (
	"context"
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
	l := s.link()
	if l == nil {
		return
	}
	var own []bus.Receipt
	for _, r := range changes.Receipts {
		if query(s, (*projections.State).SentFromHere, r) {
			if r.Revision == 1 {
				l.OutboxChanged(r.Machine)
			}
			if r.MovedTo != "" {
				l.AskForReceipts(r.Machine) // The new message's receipt may have come first, and been passed over.
			}
			continue
		}
		own = append(own, query(s, (*projections.State).PublicReceipt, r))
		if received, known := (host{s}).Accepted(r.From.Machine, r.MessageID); known && received.SessionID == r.SessionID {
			l.SendReceipt(r.From.Machine, r)
		}
	}
	l.Publish(changes.Sessions, own)
	l.PublishTasks(changes.Tasks, changes.RemovedTasks)
	s.shareTasks(l, changes)
}

func (h host) Tasks() []bus.Task { return engine.Query(h.s.Engine, (*projections.State).TaskViews) }

func (h host) Views(since time.Time) (sessions []bus.Session, receipts []bus.Receipt) {
	h.s.Engine.Read(func(st *projections.State) {
		for v := range st.Views() {
			sessions = append(sessions, *v)
			for _, r := range st.RecentReceipts(v.SessionID, events.At(since)) {
				receipts = append(receipts, st.PublicReceipt(r))
			}
		}
	})
	return sessions, receipts
}

// Show leaves out the receipts of this machine's own messages, which the log has with their text.
func (h host) Show(sessions []bus.Session, receipts []bus.Receipt) {
	h.s.Engine.Read(func(st *projections.State) { receipts = slices.DeleteFunc(receipts, st.SentFromHere) })
	h.s.Engine.Relay(sessions, receipts)
}

func (h host) Waiting() map[bus.Machine]int {
	waiting := map[bus.Machine]int{}
	h.s.Engine.Read(func(st *projections.State) {
		for stored, confirmed := range st.PendingRemoteMessages {
			if waiting[stored.To.Machine] += 0; !confirmed {
				waiting[stored.To.Machine]++
			}
		}
	})
	return waiting
}

func (h host) Outbox(to bus.Machine) (outbox []link.Outgoing) {
	now := engine.Now()
	h.s.Engine.Read(func(st *projections.State) {
		for stored, confirmed := range st.PendingRemoteMessages {
			if m := stored.Message; stored.To.Machine == to {
				outbox = append(outbox, link.Outgoing{Key: stored.Key, Confirmed: confirmed, HasNotLeft: st.HasNotLeft(m.ID), Message: link.Message{
					ID: m.ID, Session: stored.To.Session, From: link.SenderOf(st.PublicSender(m.From)), Body: m.Body, TTL: m.ExpiresAt.Sub(now),
					NoRetry: m.NoRetry, Steer: m.Steer, ExplicitAck: m.ExplicitAck, ResendOf: m.ResendOf,
					MovedFrom: m.MovedFrom, Untried: m.Untried, Wake: m.Wake, Agent: m.Agent,
				}})
			}
		}
	})
	return outbox
}

func (h host) Settle(owner bus.Machine, receipts []bus.Receipt, proofs projections.Proofs) error {
	return h.s.commit(projections.OwnerReports{Owner: owner, Receipts: receipts, Proofs: proofs})
}

func (h host) Abandon(owner bus.Machine, ids []bus.MessageID, cause projections.AbandonCause) error {
	return h.s.commit(projections.Abandon{Owner: owner, IDs: ids, Cause: cause})
}

func (h host) Accepted(from bus.Machine, id bus.MessageID) (r bus.Receipt, known bool) {
	h.s.Engine.Read(func(st *projections.State) { r, known = st.ReceivedFrom(from, id) })
	return r, known
}

func (h host) Accept(ctx context.Context, from bus.Machine, m link.Message) (bus.Receipt, error) {
	return h.receive(ctx, from, m, false)
}

func (h host) receive(ctx context.Context, from bus.Machine, m link.Message, revoked bool) (receipt bus.Receipt, err error) {
	if !h.s.exists(ctx, m.Session) && ctx.Err() != nil {
		return receipt, ctx.Err()
	}
	receive := projections.Receive{To: m.Session, TTL: m.TTL, Disk: h.s.disk(), Revoked: revoked, Message: events.BusMessage{
		ID: m.ID, From: m.From.On(from), Body: m.Body, NoRetry: m.NoRetry, Steer: m.Steer, ExplicitAck: m.ExplicitAck, ResendOf: m.ResendOf,
		MovedFrom: m.MovedFrom, Untried: m.Untried, Wake: m.Wake, Agent: m.Agent,
	}}
	commit := func() error {
		return h.s.Engine.CommitAndRead(receive, func(st *projections.State) { receipt = st.Received(receive, engine.Now()) })
	}
	if m.Agent != "" && query(h.s, (*projections.State).CheckGranted, from) == nil {
		h.s.Settings.Reload()
		err = (&request{Service: h.s}).withClients(commit) // With no caller, it goes by the daemon's PATH.
	} else {
		err = commit()
	}
	return receipt, err
}
