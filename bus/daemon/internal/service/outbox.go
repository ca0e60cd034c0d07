package service

import (
	"context"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/projections"
)

// hubWithin is how long a send to an owner that is away waits to be able to say that the hub has the message.
const hubWithin = bus.Duration(time.Second)

// located returns a new message's receipt, once that says where the message will wait.
func (s *Service) located(ctx context.Context, r bus.Receipt) bus.Receipt {
	if r.Location != bus.InTransit {
		return r
	}
	patience, cancel := within(ctx, hubWithin)
	defer cancel()
	_ = s.await(patience, func(st *projections.State) bool { // If the hub is slow, the receipt says so.
		r = st.Latest(r)
		return !st.AwaitsHub(r.MessageID)
	})
	return r
}

func (h host) Locate(c projections.Command) error { return h.s.commit(c) }

func (h host) InDoubt() map[bus.Machine][]bus.MessageID {
	return engine.Query(h.s.Engine, (*projections.State).InDoubt)
}

func (h host) Correspondents() []bus.Machine {
	return engine.Query(h.s.Engine, (*projections.State).Correspondents)
}

func (h host) ReceiptInDoubt(member bus.Machine, id bus.MessageID) (r bus.Receipt, known bool) {
	h.s.Engine.Read(func(st *projections.State) { r, known = st.ReceiptInDoubt(member, id) })
	return r, known
}

func (h host) Proofs(receipts []bus.Receipt) projections.Proofs {
	return query(h.s, (*projections.State).ProofsOf, receipts)
}
