// Package observer has the adapters read their clients' files, when those change and
// before every answer, and commits what they report.
package observer

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// File events can be lost, and a folder that does not exist yet cannot be watched, so
// there are sweeps. Where they take long they are further apart, to keep to a share of a core.
const (
	leastSweepPause = 15 * time.Second
	mostSweepPause  = time.Minute
	pausePerSweep   = 1000
	sweepsPerAll    = 4
)

const liveReaders = 2

// Options configure an Observer.
type Options struct {
	Engine   *engine.Engine
	Adapters []adapters.Adapter
	// Born is when the store was created. What happened before is history.
	Born time.Time
	// Reply takes what a session said to the sender of some mail.
	Reply  func(from events.SessionID, to events.Digest, id events.MessageID, text string)
	Logger *slog.Logger
}

// Observer is safe for concurrent use.
type Observer struct {
	Options
	queue   queue
	watcher *watcher
	// sighting is read-locked from asking an adapter what has changed until that is queued.
	sighting sync.RWMutex
	// notReread holds the ids of outdated sessions whose transcripts were not to be had.
	notReread sync.Map
}

// host is the observer as one adapter sees it.
type host struct {
	*Observer
	adapter adapters.Adapter
}

func (h host) Watch(dir string)          { h.watcher.add(dir, h.adapter) }
func (h host) Unwatch(dir string)        { h.watcher.remove(dir) }
func (h host) Touch(id events.SessionID) { h.queue.add(target{h.adapter, id}, adapters.Live) }

func (h host) Reply(from events.SessionID, to events.Digest, id events.MessageID, text string) {
	h.Options.Reply(from, to, id, text)
}

// Open opens the adapters, and queues every session that they or the log know of.
func Open(opts Options) *Observer {
	o := &Observer{Options: opts, watcher: newWatcher(opts.Logger)}
	o.queue.open()
	for _, adapter := range o.Adapters {
		adapter.Open(host{o, adapter})
	}
	o.survey(adapters.All)
	o.TouchAll()
	return o
}

// TouchAll queues every session in the log.
func (o *Observer) TouchAll() {
	o.Engine.Read(func(st *projections.State) {
		for s := range st.Views() {
			depth := adapters.All
			if s.PID != nil || s.QueuedMessagesCount > 0 {
				depth = adapters.Live
			}
			if adapter := o.Adapter(s.Client); adapter != nil {
				o.queue.add(target{adapter, s.SessionID}, depth)
			}
		}
	})
}

// Adapter returns a client's adapter, or nil.
func (o *Observer) Adapter(client events.Client) adapters.Adapter {
	if i := slices.IndexFunc(o.Adapters, func(a adapters.Adapter) bool { return a.Client() == client }); i >= 0 {
		return o.Adapters[i]
	}
	return nil
}

// Run observes until ctx ends.
func (o *Observer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	defer o.queue.close()
	workers.Go(func() { o.runLane(adapters.Live, liveReaders) })
	workers.Go(func() { o.runLane(adapters.All, min(runtime.GOMAXPROCS(0), 8)) })
	workers.Go(func() { o.watcher.run(ctx, o.changed, func() { o.survey(adapters.All) }) })
	for sweeps, pause := 1, leastSweepPause; ; sweeps++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began, depth := time.Now(), adapters.Live
		if sweeps%sweepsPerAll == 0 {
			depth = adapters.All
		}
		o.survey(depth)
		pause = min(max(pausePerSweep*time.Since(began), leastSweepPause), mostSweepPause)
		// An idle daemon would let the garbage of sweeps grow to the size of its state.
		if pause > leastSweepPause {
			debug.FreeOSMemory()
		}
	}
}

// Close closes the adapters, once nothing uses them any more.
func (o *Observer) Close() {
	for _, adapter := range o.Adapters {
		adapter.Close()
	}
	o.watcher.close()
}

// guarded keeps one client's failure from the others.
func (o *Observer) guarded(adapter adapters.Adapter, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the %s adapter failed: %v", adapter.Client(), cause)
			o.Logger.Error("an adapter failed", "client", adapter.Client(), "cause", cause)
		}
	}()
	return call()
}

func (o *Observer) changed(adapter adapters.Adapter, path string) {
	o.sighting.RLock()
	defer o.sighting.RUnlock()
	_ = o.guarded(adapter, func() error {
		for _, id := range adapter.Changed(path) {
			o.queue.add(target{adapter, id}, adapters.Live)
		}
		return nil
	})
}

func (o *Observer) survey(depth adapters.Depth) {
	o.sighting.RLock()
	defer o.sighting.RUnlock()
	for _, adapter := range o.Adapters {
		_ = o.guarded(adapter, func() error {
			for _, s := range adapter.Survey(depth) {
				lane := adapters.All
				if s.Live {
					lane = adapters.Live
				}
				o.queue.add(target{adapter, s.ID}, lane)
			}
			return nil
		})
	}
}

// Sync returns once the log covers all that was on disk at a depth when it was called.
// report is told how far a long wait has come.
func (o *Observer) Sync(ctx context.Context, depth adapters.Depth, report func(bus.Scan)) error {
	o.survey(depth)
	// Another survey may have been the one to find a change.
	o.sighting.Lock()
	debts := o.queue.debts(depth)
	o.sighting.Unlock()
	total := len(debts)
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		var progress <-chan struct{}
		if debts, progress = o.queue.outstanding(debts); len(debts) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-progress:
		case <-tick.C:
			debts = o.queue.unpaid(debts)
			report(bus.Scan{Done: total - len(debts), Total: total})
		}
	}
}

// Refresh reads one session's files to their end, ahead of all others. It tries every
// client for a session that the log does not know.
func (o *Observer) Refresh(ctx context.Context, id events.SessionID) error {
	var client events.Client
	o.Engine.Read(func(st *projections.State) { client, _ = st.Cursor(id) })
	for _, adapter := range o.Adapters {
		if client != "" && client != adapter.Client() {
			continue
		}
		j, err := o.queue.seize(ctx, target{adapter, id})
		if err != nil {
			return err
		}
		for more := true; more && err == nil; {
			readings := []reading{o.read(j)}
			o.commit(readings)
			more, err = readings[0].More && ctx.Err() == nil, readings[0].err
			if !more || err != nil {
				o.finish(readings[0])
			}
		}
		if err != nil && client != "" {
			return err
		}
	}
	return context.Cause(ctx)
}

// Scan says how far the reading of old sessions has come, or returns nil if none waits.
func (o *Observer) Scan() *bus.Scan { return o.queue.scan() }

// Problems names what keeps a client's sessions from being read.
func (o *Observer) Problems(client events.Client) []string {
	return append(o.queue.failures(client), o.watcher.problems()...)
}
