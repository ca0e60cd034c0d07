package service

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// waits knows which sessions are blocked in a request that waits for other sessions.
type waits struct {
	mu    sync.Mutex
	edges projections.Waits
	// link may return nil. The other machines' waits arrive through it a moment late.
	link func() *link.Link
}

// beginWait notes that the calling session waits for others until done is called, unless that
// would close a circle. A caller that is no session of this machine closes none here.
func (r *request) beginWait(ctx context.Context, targets ...events.SessionID) (done func(), err error) {
	if by := r.sender(ctx); by.Session != "" && !by.Remote {
		return r.waits.begin(by.Session, targets)
	}
	return func() {}, nil
}

func (w *waits) begin(waiter events.SessionID, targets []events.SessionID) (done func(), err error) {
	all, changed := projections.Waits{}, func() {}
	if l := w.link(); l != nil {
		all, changed = l.Waits(), l.WaitsChanged
	}
	defer changed()
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.Copy(all, w.edges)
	if err := all.Check(waiter, targets); err != nil {
		return nil, err
	}
	if w.edges == nil {
		w.edges = projections.Waits{}
	}
	w.edges[waiter] = append(w.edges[waiter], targets...)
	return func() {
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
	}, nil
}

// own returns a copy of this machine's waits.
func (w *waits) own() projections.Waits {
	w.mu.Lock()
	defer w.mu.Unlock()
	own := projections.Waits{}
	for waiter, targets := range w.edges {
		own[waiter] = slices.Compact(slices.Sorted(slices.Values(targets)))
	}
	return own
}
