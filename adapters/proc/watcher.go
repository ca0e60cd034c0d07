package proc

import (
	"context"
	"sync"
	"time"
)

// pollEvery is how often a process is checked when the system gives no notice.
const pollEvery = 2 * time.Second

// Watcher reports processes as they end: at once and at no idle cost on Linux,
// within two seconds elsewhere. It is safe for concurrent use.
type Watcher struct {
	onExit    func(ID)
	reporting sync.Mutex
	running   sync.WaitGroup

	mu      sync.Mutex
	watched map[ID]context.CancelFunc // nil once closed
}

// NewWatcher returns a Watcher that calls onExit once for each added process,
// when [Check] says that it has ended, and then forgets it. Calls come from
// other goroutines, one at a time. onExit may call Add, but not Close.
func NewWatcher(onExit func(ID)) *Watcher {
	return &Watcher{onExit: onExit, watched: map[ID]context.CancelFunc{}}
}

// Add watches a process, which may have ended already. It does nothing if the
// process is being watched or can never be checked here, or after Close.
func (w *Watcher) Add(id ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watched == nil || w.watched[id] != nil || here.obstacle(id) != "" {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	w.watched[id] = cancel
	w.running.Go(func() { w.follow(ctx, id) })
}

// Close stops watching, and returns when no call of onExit is left. It is safe
// to call twice.
func (w *Watcher) Close() {
	w.mu.Lock()
	for id := range w.watched {
		w.forget(id)
	}
	w.watched = nil
	w.mu.Unlock()
	w.running.Wait()
}

func (w *Watcher) forget(id ID) {
	if cancel := w.watched[id]; cancel != nil {
		cancel()
		delete(w.watched, id)
	}
}

func (w *Watcher) follow(ctx context.Context, id ID) {
	awaitExit(ctx, id)
	for Check(id).State != Ended {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollEvery):
		}
	}

	w.reporting.Lock()
	defer w.reporting.Unlock()
	w.mu.Lock()
	wanted := ctx.Err() == nil
	if wanted {
		w.forget(id)
	}
	w.mu.Unlock()
	if wanted {
		w.onExit(id)
	}
}
