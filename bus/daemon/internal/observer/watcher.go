package observer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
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

	// absence says why events is nil.
	absence error
	// failed says that a folder has been added to refused.
	failed chan struct{}

	mu     sync.Mutex
	owners map[string]*client
	// refused holds the folders that cannot be watched. While there are any, they are tried again and their clients are polled.
	refused map[string]refusal
}

type refusal struct {
	owner *client
	cause error
}

func newWatcher(log *slog.Logger) *watcher {
	w := &watcher{log: log, owners: map[string]*client{}, refused: map[string]refusal{}, failed: make(chan struct{}, 1)}
	w.events, w.absence = fsnotify.NewBufferedWatcher(eventBacklog)
	return w
}

func (w *watcher) add(dir string, owner *client) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.owners[dir] != nil {
		return
	}
	err := w.absence
	if err == nil {
		err = w.events.Add(dir)
	}
	first := len(w.refused) == 0
	switch delete(w.refused, dir); {
	case err == nil:
		w.owners[dir] = owner
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fsnotify.ErrClosed):
		if first {
			w.log.Warn("cannot watch files, so they are polled", "folder", dir, "cause", err)
		}
		w.refused[dir] = refusal{owner, err}
		offer(w.failed, struct{}{})
	}
}

// retry tries the refused folders again, and has their clients surveyed.
func (w *watcher) retry() {
	w.mu.Lock()
	refused := maps.Clone(w.refused)
	w.mu.Unlock()
	for dir, r := range refused {
		w.add(dir, r.owner)
		offer(r.owner.lost, struct{}{})
	}
}

func (w *watcher) remove(dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.refused, dir)
	if w.owners[dir] != nil {
		delete(w.owners, dir)
		_ = w.events.Remove(dir) // The folder may have gone, and its watch with it.
	}
}

// removeAll stops watching a client's folders.
func (w *watcher) removeAll(c *client) {
	w.mu.Lock()
	owners := maps.Clone(w.owners)
	maps.DeleteFunc(w.refused, func(_ string, r refusal) bool { return r.owner == c })
	w.mu.Unlock()
	for dir, owner := range owners {
		if owner == c {
			w.remove(dir)
		}
	}
}

// run passes on file events until ctx ends, and tells the clients when some may have been missed.
func (w *watcher) run(ctx context.Context, clients []*client) {
	var events <-chan fsnotify.Event
	var overflow <-chan error
	if w.events != nil {
		events, overflow = w.events.Events, w.events.Errors
	}
	var poll <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.failed:
			if poll == nil {
				poll = time.After(pollEvery)
			}
		case <-poll:
			poll = nil
			w.retry()
		case err := <-overflow:
			w.log.Debug("file events were lost", "cause", err)
			for _, c := range clients {
				offer(c.lost, struct{}{})
			}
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

func (w *watcher) problems(c *client) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, dir := range slices.Sorted(maps.Keys(w.refused)) {
		if r := w.refused[dir]; r.owner == c {
			return []string{fmt.Sprintf("files cannot be watched, so changes show up to a second late: %s: %v", dir, r.cause)}
		}
	}
	return nil
}

func (w *watcher) close() {
	if w.events != nil {
		_ = w.events.Close()
	}
}
