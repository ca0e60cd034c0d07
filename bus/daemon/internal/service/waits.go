package service

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// recheckEvery is far longer than a change of a machine's waits takes to reach the others.
const recheckEvery = time.Second

// waits knows which sessions are blocked in a request that waits for other sessions.
type waits struct {
	mu    sync.Mutex
	edges projections.Waits
}

// beginWait notes that the calling session waits for others until the request ends or calls endWait,
// unless that would close a circle. A caller that is no session of this machine closes none here.
func (r *request) beginWait(ctx context.Context, targets ...events.SessionID) error {
	by := r.sender(ctx)
	if by.Session == "" || by.Remote {
		return nil
	}
	w, waiter := &r.waits, by.Session
	all := r.remoteWaits()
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
		all := r.remoteWaits()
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

func (s *Service) remoteWaits() projections.Waits {
	if l := s.link(); l != nil {
		return l.Waits()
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
