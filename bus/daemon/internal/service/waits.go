package service

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// recheckEvery is far longer than a change of a machine's waits takes to reach the others.
const recheckEvery = time.Second

// waits knows which sessions are blocked in a request that waits for other sessions.
type waits struct {
	mu    sync.Mutex
	edges projections.Waits
	// forReceipts has those that wait for receipts, and so would wait for another session after a move.
	forReceipts []*projections.ReceiptWait
}

// beginWait notes that the calling session waits for others until the request ends or calls endWait,
// unless that would close a circle. A caller that is no session of this machine closes none here.
func (r *request) beginWait(ctx context.Context, targets ...events.SessionID) error {
	by := r.sender(ctx)
	if by.Session == "" || by.Remote {
		return nil
	}
	w, waiter := &r.waits, by.Session
	all := r.remoteWaits(ctx, targets...)
	defer r.waitsChanged()
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.Copy(all, w.edges)
	if err := all.Check(waiter, targets); err != nil {
		return err
	}
	if w.edges == nil {
		w.edges = projections.Waits{}
	}
	w.edges[waiter] = append(w.edges[waiter], targets...)
	waiting, ended := context.WithCancel(ctx)
	go r.recheckWait(waiting, waiter, targets)
	r.endWait = sync.OnceFunc(func() {
		ended()
		defer r.waitsChanged()
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, target := range targets {
			i := slices.Index(w.edges[waiter], target)
			w.edges[waiter] = slices.Delete(w.edges[waiter], i, i+1)
		}
		if len(w.edges[waiter]) == 0 {
			delete(w.edges, waiter)
		}
	})
	return nil
}

// waitInstead changes the sessions that the request waits for. It ends the request if that closes a circle.
func (r *request) waitInstead(ctx context.Context, targets []events.SessionID) {
	r.endWait()
	if err := r.beginWait(ctx, targets...); err != nil {
		r.abort(projections.MovedIntoCircle(err))
	}
}

// noteReceiptWait notes which receipts the calling session waits for, until end is called.
func (r *request) noteReceiptWait(ctx context.Context, request bus.ReceiptRequest, receipts []bus.Receipt) (end func()) {
	by := r.sender(ctx)
	if by.Session == "" || by.Remote {
		return func() {}
	}
	w, own := &r.waits, &projections.ReceiptWait{Waiter: by.Session, Request: request, Receipts: slices.Clone(receipts)}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forReceipts = append(w.forReceipts, own)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.forReceipts = slices.DeleteFunc(w.forReceipts, func(each *projections.ReceiptWait) bool { return each == own })
	}
}

// allWaits returns the waits of this machine and of those to which some sessions' waits lead, and this machine's waits for receipts.
func (s *Service) allWaits(ctx context.Context, from ...events.SessionID) (all projections.Waits, forReceipts []projections.ReceiptWait) {
	all = s.remoteWaits(ctx, from...)
	maps.Copy(all, host{s}.Waits())
	s.waits.mu.Lock()
	defer s.waits.mu.Unlock()
	for _, w := range s.waits.forReceipts {
		forReceipts = append(forReceipts, *w)
	}
	return all, forReceipts
}

// recheckWait ends the request if its wait turns out to be in a circle. The other machines' waits arrive
// a moment late, so a circle counts only if it is seen twice in a row.
func (r *request) recheckWait(ctx context.Context, waiter events.SessionID, targets []events.SessionID) {
	var before error
	for ticks := time.Tick(recheckEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		all := r.remoteWaits(ctx, targets...)
		if len(all) > 0 {
			maps.Copy(all, host{r.Service}.Waits())
		}
		circle := all.Recheck(waiter, targets)
		if circle != nil && before != nil {
			r.abort(circle)
		}
		before = circle
	}
}

func (s *Service) remoteWaits(ctx context.Context, from ...events.SessionID) projections.Waits {
	if l := s.link(); l != nil {
		return l.Waits(ctx, from...)
	}
	return projections.Waits{}
}

func (s *Service) waitsChanged() {
	if l := s.link(); l != nil {
		l.WaitsChanged()
	}
}

// Waits returns a copy of this machine's waits.
func (h host) Waits() projections.Waits {
	h.s.waits.mu.Lock()
	defer h.s.waits.mu.Unlock()
	own := projections.Waits{}
	for waiter, targets := range h.s.waits.edges {
		own[waiter] = slices.Compact(slices.Sorted(slices.Values(targets)))
	}
	return own
}
