package service

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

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
	all, changed := projections.Waits{}, func() {}
	// The other machines' waits arrive through the link a moment late.
	if l := r.link(); l != nil {
		all, changed = l.Waits(), l.WaitsChanged
	}
	defer changed()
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
	r.endWait = sync.OnceFunc(func() {
		defer changed()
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
