package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("receipt", (*request).lookup)
	handle("receipts", (*request).receipts)
	handle("unanswered", (*request).unanswered)
	handle("cancel", (*request).cancel)
	handlers["ack"], handlers["nack"] = agentSays, agentSays
}

func (r *request) lookup(ctx context.Context, request bus.ReceiptRequest) (receipts []bus.Receipt, err error) {
	if err := projections.CheckReceiptRequest(request); err != nil {
		return nil, err
	}
	for _, id := range request.IDs {
		receipt, err := r.find(ctx, id)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, receipt)
	}
	if !request.AwaitAck {
		return receipts, nil
	}
	for _, receipt := range receipts {
		if !receipt.State.Final() && receipt.Machine != r.machine() && r.sender(ctx).Session != "" {
			r.needs(ctx, receipt.Machine) // Its heartbeat says what the awaited session waits for.
		}
	}
	if err := r.beginWait(ctx, projections.AwaitedSessions(request, receipts)...); err != nil {
		return nil, err
	}
	if receipts, err = r.awaitReceipts(ctx, receipts, request); err == nil {
		r.seen(ctx, receipts...)
	}
	return receipts, err
}

// hubPoll is how often the hub is asked for a receipt that this machine's log does not follow.
const hubPoll = 200 * time.Millisecond

// awaitReceipts follows receipts until the request's wait is over, and returns them as they then stand.
func (r *request) awaitReceipts(ctx context.Context, receipts []bus.Receipt, request bus.ReceiptRequest) ([]bus.Receipt, error) {
	defer r.noteReceiptWait(ctx, request, receipts)()
	limited, cancel := within(ctx, request.Timeout)
	defer cancel()
	reported := make([]uint64, len(receipts))
	over := func() bool {
		var moved bool
		for i := range receipts {
			moved = r.follow(&receipts[i], &reported[i]) || moved
		}
		if moved {
			r.waitInstead(ctx, projections.AwaitedSessions(request, receipts))
		}
		return projections.WaitIsOver(request, receipts)
	}
	for !over() && limited.Err() == nil && slices.ContainsFunc(receipts, r.knownOnlyToHub) {
		round, cancel := context.WithTimeout(limited, hubPoll)
		_ = r.Engine.Await(round, over) // The loop's condition tells the ends apart.
		cancel()
		r.pollHub(limited, receipts)
	}
	if err := r.Engine.Await(limited, over); err != nil && !errors.Is(err, errTimedOut) {
		return receipts, err
	}
	return projections.WaitAnswer(request, receipts), nil
}

// follow brings a receipt up to date and reports each change, through any move of its message. It returns whether there was one.
func (r *request) follow(receipt *bus.Receipt, reported *uint64) (moved bool) {
	for {
		if !receipt.State.Final() {
			*receipt = query(r.Service, (*projections.State).Latest, *receipt)
		}
		if receipt.Revision != *reported {
			*reported = receipt.Revision
			r.report(bus.Progress{Receipt: receipt})
		}
		if receipt.MovedTo == "" {
			return moved
		}
		var goesOn bool
		if r.Engine.Read(func(st *projections.State) { *receipt, goesOn = st.MovedOn(*receipt) }); !goesOn {
			return moved
		}
		moved, *reported = true, 0
	}
}

func (s *Service) knownOnlyToHub(r bus.Receipt) bool {
	return !r.State.Final() && query(s, (*projections.State).KnownOnlyToHub, r)
}

// pollHub replaces each receipt that only the hub follows by any later one that the hub has.
func (s *Service) pollHub(ctx context.Context, receipts []bus.Receipt) {
	for i, r := range receipts {
		if l := s.link(); l != nil && s.knownOnlyToHub(r) {
			for _, now := range l.Receipts(ctx, r.MessageID) {
				if now.Machine == r.Machine && (now.State.Final() || now.Revision > receipts[i].Revision) {
					receipts[i] = now
				}
			}
		}
	}
}

// seen spares the calling session the notices for the final receipts that it is being given.
func (r *request) seen(ctx context.Context, receipts ...bus.Receipt) {
	if !slices.ContainsFunc(receipts, func(r bus.Receipt) bool { return r.State.Final() }) {
		return
	}
	if by := r.sender(ctx); by.Session != "" && !by.Remote {
		_ = r.commit(projections.Seen{Session: by.Session, Receipts: receipts}) // If this fails, it hears twice.
	}
}

func (r *request) receipts(_ context.Context, page bus.PageRequest) ([]bus.Receipt, error) {
	return engine.Query(r.Engine, func(st *projections.State) []bus.Receipt { return st.PageOfReceipts(r.session.SessionID, page) }), nil
}

func (r *request) unanswered(ctx context.Context, request bus.UnansweredRequest) ([]bus.Unanswered, error) {
	if err := r.sync(ctx, adapters.All); err != nil {
		return nil, err
	}
	list := engine.Query(r.Engine, func(st *projections.State) []bus.Unanswered { return st.Unanswered(request, engine.Now()) })
	unpushed := map[bus.Text]*int{}
	for i := range list {
		u := &list[i]
		if _, asked := unpushed[u.Cwd]; !asked {
			unpushed[u.Cwd] = r.Git.Unpushed(ctx, string(u.Cwd))
		}
		if u.UnpushedCommits = unpushed[u.Cwd]; query(r.Service, (*projections.State).SentFromHere, u.Receipt) {
			view := r.lastKnown(u.Machine, u.SessionID)
			u.SessionName, u.Cwd = view.Name, view.Cwd
		}
	}
	return list, nil
}

// cancel waits for the dispatcher, if the message has to be taken out of its client's queue.
func (r *request) cancel(ctx context.Context, _ bus.MessageRequest) (bus.Receipt, error) {
	_, err := r.decide(ctx)
	if errors.Is(err, projections.ErrHasLeft) {
		answer, err := r.ownerOf(r.receipt.Machine).serve(ctx, r)
		receipt, _ := answer.(bus.Receipt)
		return receipt, err
	}
	if err == nil {
		err = r.await(ctx, func(st *projections.State) bool { return !st.Retracting(r.receipt) })
	}
	if err != nil {
		return bus.Receipt{}, err
	}
	receipt := query(r.Service, (*projections.State).Latest, r.receipt)
	return receipt, projections.NotCancelled(receipt)
}

// agentSays serves an ack or a nack, once the agent's turn has had time to show in its files.
func agentSays(ctx context.Context, r *request) (any, error) {
	patience, cancel := context.WithTimeout(ctx, projections.RecordLag)
	defer cancel()
	by := r.sender(ctx)
	_ = r.await(patience, func(st *projections.State) bool { return !st.AwaitsRecord(r.receipt, by) }) // The rule refuses a record that stays missing.
	return r.decide(ctx)
}
