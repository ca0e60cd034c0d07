package observer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// pollEvery paces the surveys that stand in for file events where the system gives none.
	pollEvery = time.Second
	// eventBacklog is how many file events may wait. A survey makes up for any more.
	eventBacklog = 1024
)

// watcher passes file events to the client that asked for their folder.
type watcher struct {
	log *slog.Logger
	// events is nil if the system has no watcher to spare.
	events *fsnotify.Watcher

	mu      sync.Mutex
	owners  map[string]*client
	failure error
	failed  chan struct{}
}

func newWatcher(log *slog.Logger) *watcher {
	w := &watcher{log: log, owners: map[string]*client{}, failed: make(chan struct{})}
	var err error
	if w.events, err = fsnotify.NewBufferedWatcher(eventBacklog); err != nil {
		w.fail(err)
	}
	return w
}

func (w *watcher) fail(err error) {
	if w.failure == nil {
		w.failure = err
		w.log.Warn("cannot watch files, so they are polled", "cause", err)
		close(w.failed)
	}
}

func (w *watcher) add(dir string, owner *client) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.events == nil || w.owners[dir] != nil {
		return
	}
	switch err := w.events.Add(dir); {
	case err == nil:
		w.owners[dir] = owner
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fsnotify.ErrClosed):
		w.fail(fmt.Errorf("%s: %w", dir, err))
	}
}

func (w *watcher) remove(dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.owners[dir] != nil {
		delete(w.owners, dir)
		_ = w.events.Remove(dir) // The folder may have gone, and its watch with it.
	}
}

// run passes on file events until ctx ends, and tells the clients when some may have been missed.
func (w *watcher) run(ctx context.Context, clients []*client) {
	lost := func() {
		for _, c := range clients {
			offer(c.lost, struct{}{})
		}
	}
	var events <-chan fsnotify.Event
	var overflow <-chan error
	if w.events != nil {
		events, overflow = w.events.Events, w.events.Errors
	}
	var poll <-chan time.Time
	for failed := w.failed; ; {
		select {
		case <-ctx.Done():
			return
		case <-failed:
			failed, poll = nil, time.Tick(pollEvery)
		case <-poll:
			lost()
		case err := <-overflow:
			w.log.Debug("file events were lost", "cause", err)
			lost()
		case event := <-events:
			if event.Has(fsnotify.Remove | fsnotify.Rename) {
				w.remove(event.Name)
			}
			w.mu.Lock()
			owner := w.owners[filepath.Dir(event.Name)]
			w.mu.Unlock()
			if owner != nil && !offer(owner.changed, event.Name) {
				offer(owner.lost, struct{}{})
			}
		}
	}
}

func (w *watcher) problems() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil {
		return nil
	}
	return []string{fmt.Sprintf("files cannot be watched, so changes show up to a second late: %v", w.failure)}
}

func (w *watcher) close() {
	if w.events != nil {
		_ = w.events.Close()
	}
}
