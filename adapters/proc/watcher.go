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
	open      context.Context
	end       context.CancelFunc

	mu      sync.Mutex
	watched map[ID]bool
}

// NewWatcher returns a Watcher that calls onExit once for each added process,
// when [Check] says that it has ended, and then forgets it. Calls come from
// other goroutines, one at a time. onExit may call Add, but not Close.
func NewWatcher(onExit func(ID)) *Watcher {
	open, end := context.WithCancel(context.Background())
	return &Watcher{onExit: onExit, open: open, end: end, watched: map[ID]bool{}}
}

// Add watches a process, which may have ended already. It does nothing if the
// process is being watched or can never be checked here, or after Close.
func (w *Watcher) Add(id ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open.Err() != nil || w.watched[id] || here.obstacle(id) != "" {
		return
	}
	w.watched[id] = true
	w.running.Go(func() { w.follow(id) })
}

// Close stops watching, and returns when no call of onExit is left. It is safe
// to call twice.
func (w *Watcher) Close() {
	w.mu.Lock()
	w.end()
	w.mu.Unlock()
	w.running.Wait()
}

func (w *Watcher) follow(id ID) {
	awaitExit(w.open, id)
	for Check(id).State != Ended {
		select {
		case <-w.open.Done():
			return
		case <-time.After(pollEvery):
		}
	}

	w.reporting.Lock()
	defer w.reporting.Unlock()
	w.mu.Lock()
	delete(w.watched, id)
	w.mu.Unlock()
	if w.open.Err() == nil {
		w.onExit(id)
	}
}
