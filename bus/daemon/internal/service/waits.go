package service

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// waits knows which session waits for which. A session that waits is in the middle
// of a turn, so whatever waits for it in turn waits for ever.
type waits struct {
	mu    sync.Mutex
	edges projections.Waits
	// link may return nil. The other machines' waits arrive through it a moment late.
	link func() *link.Link
}

// begin notes that a session waits for others until done is called, unless that closes a circle.
// A waiter that is no session closes none.
func (w *waits) begin(waiter events.SessionID, targets ...events.SessionID) (done func(), err error) {
	if waiter == "" {
		return func() {}, nil
	}
	all, changed := projections.Waits{}, func() {}
	if l := w.link(); l != nil {
		all, changed = l.Waits(), l.WaitsChanged
	}
	defer changed()
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.Copy(all, w.edges)
	for _, target := range targets {
		if circle := path(all, target, waiter); circle != nil {
			return nil, bus.Errorf(bus.CodeDeadlock, "this wait could never end: %s waits for %s", waiter, strings.Join(circle, ", which waits for "))
		}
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

// path returns the sessions by which one waits for another, or nil. It uses up the
// edges that it follows, since two machines may have closed a circle at once.
func path(edges projections.Waits, from, to events.SessionID) []string {
	if from == to {
		return []string{string(to)}
	}
	onward := edges[from]
	delete(edges, from)
	for _, next := range onward {
		if rest := path(edges, next, to); rest != nil {
			return append([]string{string(from)}, rest...)
		}
	}
	return nil
}
