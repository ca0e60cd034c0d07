package service

import (
	"slices"
	"strings"
	"sync"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// waits knows which session waits for which. A session that waits is in the middle
// of a turn, so whatever waits for it in turn waits for ever.
type waits struct {
	mu    sync.Mutex
	edges map[events.SessionID][]events.SessionID
}

// begin notes that a session waits for others until done is called, unless that closes a circle.
// A waiter that is no session closes none.
func (w *waits) begin(waiter events.SessionID, targets ...events.SessionID) (done func(), err error) {
	if waiter == "" {
		return func() {}, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, target := range targets {
		if circle := w.path(target, waiter); circle != nil {
			return nil, bus.Errorf(bus.CodeDeadlock, "this wait could never end: %s waits for %s", waiter, strings.Join(circle, ", which waits for "))
		}
	}
	if w.edges == nil {
		w.edges = map[events.SessionID][]events.SessionID{}
	}
	w.edges[waiter] = append(w.edges[waiter], targets...)
	return func() {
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

// path returns the sessions by which one waits for another, or nil. There is no circle to get caught in.
func (w *waits) path(from, to events.SessionID) []string {
	if from == to {
		return []string{string(to)}
	}
	for _, next := range w.edges[from] {
		if rest := w.path(next, to); rest != nil {
			return append([]string{string(from)}, rest...)
		}
	}
	return nil
}
