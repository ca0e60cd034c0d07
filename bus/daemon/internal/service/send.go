package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("send", (*request).send)
	handle("broadcast", (*request).broadcast)
}

func (r *request) send(ctx context.Context, m bus.Message) (bus.Receipt, error) {
	send := projections.Send{Message: m, From: r.sender(ctx), To: r.confirmedRecipient(ctx, r.session), Path: r.Caller.Env["PATH"], Disk: r.disk()}
	r.Engine.Read(func(st *projections.State) { send.ID = st.IDOfKey(cmp.Or(m.ID, rand.Text())) })
	if m.AwaitAck {
		if err := r.beginWait(ctx, query(r.Service, (*projections.State).AwaitedBySend, send)...); err != nil {
			return bus.Receipt{}, err
		}
	}
	receipts := make([]bus.Receipt, 1)
	err := r.withAgent(m.Agent, func() (err error) {
		receipts, err = r.store(send, send.ID)
		return err
	})
	if err == nil && m.AwaitAck {
		receipts, err = r.awaitReceipts(ctx, receipts, bus.ReceiptRequest{ReturnOnWaiting: m.ReturnOnWaiting, Timeout: m.Timeout})
	} else if err == nil {
		receipts[0] = r.located(ctx, receipts[0])
	}
	return receipts[0], err
}

func (s *Service) recipient(view bus.Session) projections.Recipient {
	return s.ownerOf(view.Machine).recipient(view)
}

// confirmedRecipient is recipient, after a seal on another machine has been checked with its owner, since
// an unseal may still be crossing. If the owner does not answer, it is left to turn the message away itself.
func (r *request) confirmedRecipient(ctx context.Context, view bus.Session) projections.Recipient {
	if projections.SeemsSealed(view) {
		patience, cancel := within(ctx, showWithin)
		defer cancel()
		current, err := r.ownerOf(view.Machine).confirm(ctx, patience, r, view.SessionID)
		view.IsSealed = err == nil && current.IsSealed
	}
	return r.recipient(view)
}

// store commits a command that stores messages, and returns a receipt for each of their ids, after any move.
func (s *Service) store(c projections.Command, ids ...events.MessageID) ([]bus.Receipt, error) {
	receipts := make([]bus.Receipt, len(ids))
	return receipts, s.Engine.CommitAndRead(c, func(st *projections.State) {
		for i, id := range ids {
			if stored, known := st.Receipt(id); known {
				receipts[i] = st.Followed(stored)
			}
		}
	})
}

func (r *request) broadcast(ctx context.Context, b bus.Broadcast) ([]bus.Receipt, error) {
	if err := r.sync(ctx, adapters.All); err != nil {
		return nil, err
	}
	filter := bus.Filter{All: true, Repo: b.Repo, Machine: b.Machine}
	sessions, err := r.sessions(ctx, filter, false)
	if err != nil {
		return nil, err
	}
	if err := r.warnIfOffHub(ctx, filter); err != nil && b.Machine != "" && len(sessions) == 0 {
		return nil, err
	}
	broadcast, key := projections.Broadcast{Request: b, From: r.sender(ctx), Disk: r.disk()}, cmp.Or(b.ID, rand.Text())
	r.Engine.Read(func(st *projections.State) {
		sessions = slices.DeleteFunc(sessions, func(v bus.Session) bool { return !st.TakesBroadcast(v, broadcast.From) })
	})
	for _, view := range sessions {
		id := engine.Query(r.Engine, func(st *projections.State) events.MessageID { return st.BroadcastID(key, view) })
		broadcast.To, broadcast.IDs = append(broadcast.To, r.confirmedRecipient(ctx, view)), append(broadcast.IDs, id)
	}
	return r.store(broadcast, broadcast.IDs...)
}

// Reply passes on what a session said to the sender that has a key.
func (s *Service) Reply(from events.SessionID, key events.Digest, id events.MessageID, text string) {
	sender := engine.Query(s.Engine, func(st *projections.State) events.Party { return st.RepliesTo(from, key) })
	to := s.recipient(bus.Session{Machine: sender.Machine, SessionID: sender.Session})
	if err := s.commit(projections.Reply{ID: id, From: from, Key: key, To: to, Text: text}); err != nil {
		s.Logger.Warn("cannot pass a reply on", "session", from, "cause", err)
	}
}
