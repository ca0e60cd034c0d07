package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	maxIDs          = 10_000
	unansweredSince = 7 * 24 * time.Hour
)

// find returns the one receipt that an id, a prefix or a sender's key means, with its session's files just read.
func (s *Service) find(ctx context.Context, call Call, id bus.MessageID) (bus.Receipt, error) {
	if id == "" {
		return bus.Receipt{}, badRequest("name a message by its id")
	}
	look := func() []bus.Receipt {
		return engine.Query(s.Engine, func(st *projections.State) []bus.Receipt {
			ofKey := s.idOfKey(st, string(id))
			if letter, known := st.Mail(ofKey); known && !letter.Mail.From.Remote {
				return []bus.Receipt{letter.Receipt}
			}
			if call.Remote.Remote {
				return st.FindReceipts(id)
			}
			for _, id := range []bus.MessageID{ofKey, id} {
				if _, r, known := st.Post(id); known {
					return []bus.Receipt{r}
				}
			}
			return append(st.FindReceipts(id), st.FindPosts(id)...)
		})
	}
	found := look()
	var err error
	switch {
	case len(found) != 1 || found[0].Source != bus.FromBus && found[0].MessageID != id:
		err = s.sync(ctx, call, adapters.All)
	case found[0].State.Final() || s.elsewhere(found[0].Machine):
		return found[0], nil
	default:
		err = s.Observer.Refresh(ctx, found[0].SessionID)
	}
	if found = look(); len(found) == 0 && s.sees(ctx, call) {
		found = s.onHub(ctx, id)
	}
	switch {
	case err != nil:
		return bus.Receipt{}, err
	case len(found) == 0:
		return bus.Receipt{}, bus.Errorf(bus.CodeUnknownMessage, "no message matches %.80q", id)
	case len(found) > 1:
		return bus.Receipt{}, badRequest("%d messages begin with %q; give more of the id", len(found), id)
	}
	return found[0], nil
}

// latest returns what has become of a receipt, which may have changed its id or its session.
func latest(st *projections.State, r bus.Receipt) bus.Receipt {
	if isPost(st, r) {
		_, r, _ = st.Post(r.MessageID)
		return r
	}
	if letter, known := st.Letter(r.SessionID, r.MessageID); known {
		return letter.Receipt
	}
	if found := st.FindReceipts(r.MessageID); len(found) == 1 {
		return found[0]
	}
	return r
}

func (s *Service) latest(r bus.Receipt) bus.Receipt {
	return engine.Query(s.Engine, func(st *projections.State) bus.Receipt { return latest(st, r) })
}

// overheard reports whether only the hub can say what becomes of a message.
func (s *Service) overheard(r bus.Receipt) bool {
	return engine.Query(s.Engine, func(st *projections.State) bool {
		_, here := st.Session(r.SessionID)
		return r.Machine != st.Machine() && !here && !isPost(st, r)
	})
}

// awaitOrPoll is Engine.Await, but keeps the receipts that are overheard up to date too.
func (s *Service) awaitOrPoll(ctx context.Context, receipts []bus.Receipt, done func() bool) error {
	for slices.ContainsFunc(receipts, s.overheard) && ctx.Err() == nil {
		round, cancel := context.WithTimeout(ctx, lookEvery)
		err := s.Engine.Await(round, done)
		if cancel(); err == nil {
			return nil
		}
		for i, r := range receipts {
			if r.State.Final() || !s.overheard(r) {
				continue
			}
			for _, now := range s.onHub(ctx, r.MessageID) {
				if now.Machine == r.Machine && (now.State.Final() || now.Revision > receipts[i].Revision) {
					receipts[i] = now
				}
			}
		}
	}
	return s.Engine.Await(ctx, done)
}

// Receipt answers receipt.
func (s *Service) Receipt(ctx context.Context, call Call, request bus.ReceiptRequest) ([]bus.Receipt, error) {
	if len(request.IDs) == 0 || len(request.IDs) > maxIDs {
		return nil, badRequest("give between 1 and %d message ids", maxIDs)
	}
	var receipts []bus.Receipt
	var pendingAt []events.SessionID
	for _, id := range request.IDs {
		r, err := s.find(ctx, call, id)
		if err != nil {
			return nil, err
		}
		if receipts = append(receipts, r); !r.State.Final() {
			pendingAt = append(pendingAt, r.SessionID)
		}
	}
	if !request.AwaitAck {
		return receipts, nil
	}
	// A wait for any of several ends as soon as one of them can.
	if request.Any && (len(pendingAt) < len(receipts) || len(slices.Compact(pendingAt)) > 1) {
		pendingAt = nil
	} else if request.Any {
		pendingAt = pendingAt[:1]
	}
	waiter := s.identify(ctx, call.Caller)
	done, err := s.waits.begin(waiter, pendingAt...)
	if err != nil {
		return nil, err
	}
	defer done()
	return s.await(ctx, call, waiter, receipts, request)
}

// await follows receipts until the request's wait is over, and returns them as they then stand.
func (s *Service) await(ctx context.Context, call Call, waiter events.SessionID, receipts []bus.Receipt, request bus.ReceiptRequest) ([]bus.Receipt, error) {
	ctx, cancel := within(ctx, request.Timeout)
	defer cancel()
	final := func(r bus.Receipt) bool { return r.State.Final() }
	reported := make([]uint64, len(receipts))
	err := s.awaitOrPoll(ctx, receipts, func() bool {
		pending, needsPerson := 0, false
		for i := range receipts {
			r := &receipts[i]
			if !final(*r) && !s.overheard(*r) {
				*r = s.latest(*r)
			}
			if r.Revision != reported[i] {
				reported[i] = r.Revision
				call.report(bus.Progress{Receipt: r})
			}
			if !final(*r) {
				pending, needsPerson = pending+1, needsPerson || r.NeedsPerson
			}
		}
		return pending == 0 || request.Any && pending < len(receipts) || needsPerson && request.ReturnOnWaiting
	})
	if err != nil && !errors.Is(err, errTimedOut) {
		return receipts, err
	}
	if settled := slices.DeleteFunc(slices.Clone(receipts), func(r bus.Receipt) bool { return !final(r) }); request.Any && len(settled) > 0 {
		receipts = []bus.Receipt{slices.MinFunc(settled, func(a, b bus.Receipt) int { return a.SettledAt.Compare(b.SettledAt.Time) })}
	}
	s.told(waiter, receipts...)
	return receipts, nil
}

// told spares a session the notices of its own messages whose end it has just seen.
func (s *Service) told(session events.SessionID, receipts ...bus.Receipt) {
	if session == "" {
		return
	}
	// If this fails, it hears twice.
	_ = s.Engine.Commit(func(st *projections.State, _ events.Time) (list []events.Frame, _ error) {
		for _, r := range receipts {
			if !r.State.Final() || r.Source != bus.FromBus || st.Successor(r.From.SessionID) != session {
				continue
			}
			if p, _, _ := st.Post(r.MessageID); p.Owed {
				list = append(list, engine.Frame(events.BusSession, events.NoticeSettled{ID: r.MessageID}))
			} else if st.Owes(r.SessionID, r.MessageID) {
				list = append(list, engine.Frame(r.SessionID, events.NoticeSettled{ID: r.MessageID}))
			}
		}
		return list, nil
	})
}

// Receipts answers receipts.
func (s *Service) Receipts(ctx context.Context, call Call, request bus.PageRequest) ([]bus.Receipt, error) {
	view, err := s.resolve(ctx, call, request.Session)
	if err != nil {
		return nil, err
	}
	if s.elsewhere(view.Machine) {
		return s.receiptsThere(ctx, call, view, request)
	}
	list := engine.Query(s.Engine, func(st *projections.State) []bus.Receipt { return st.Receipts(view.SessionID) })
	if list = list[min(request.After, uint64(len(list))):]; request.Limit > 0 {
		list = list[:min(request.Limit, len(list))]
	}
	return list, nil
}

// Unanswered answers unanswered.
func (s *Service) Unanswered(ctx context.Context, call Call, request bus.UnansweredRequest) ([]bus.Unanswered, error) {
	if err := s.sync(ctx, call, adapters.All); err != nil {
		return nil, err
	}
	list := []bus.Unanswered{}
	since := engine.Now().Add(-cmp.Or(time.Duration(request.Since), unansweredSince))
	s.Engine.Read(func(st *projections.State) {
		for _, r := range st.Unanswered(since) {
			view, _ := st.Session(r.SessionID)
			list = append(list, bus.Unanswered{Receipt: r, SessionName: view.Name, Cwd: view.Cwd})
		}
	})
	unpushed := map[bus.Text]*int{}
	for i, u := range list {
		if _, asked := unpushed[u.Cwd]; !asked {
			unpushed[u.Cwd] = s.Git.Unpushed(ctx, string(u.Cwd))
		}
		list[i].UnpushedCommits = unpushed[u.Cwd]
	}
	for _, r := range engine.Query(s.Engine, func(st *projections.State) []bus.Receipt { return st.UnansweredPosts(since) }) {
		view, _ := s.mirrored(events.Address{Machine: r.Machine, Session: r.SessionID}) // The receipt does without it.
		list = append(list, bus.Unanswered{Receipt: r, SessionName: view.Name, Cwd: view.Cwd})
	}
	slices.SortStableFunc(list, func(a, b bus.Unanswered) int { return a.SentAt.Compare(b.SentAt.Time) })
	return list, nil
}
