// Package observer has the adapters read their clients' files, when those change and
// before every answer, and commits what they report.
//
// Each client has readers, surveys and file events of its own, so an adapter that is slow
// or blocked delays only its own sessions, and the callers that ask about them.
package observer

import (
	"context"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// liveReaders is how many live sessions of one client are read at once.
const liveReaders = 2

// Options configure an Observer.
type Options struct {
	Engine   *engine.Engine
	Adapters []adapters.Adapter
	// Born is when the store was created.
	Born time.Time
	// Reply takes what a session said to the sender of a bus message.
	Reply  func(from events.SessionID, to events.Digest, id events.MessageID, text string)
	Logger *slog.Logger
}

// Observer is safe for concurrent use.
type Observer struct {
	Options
	clients []*client
	queue   *queue
	watcher *watcher
	// expecting counts the calls of Expect whose contexts have not ended.
	expecting atomic.Int32
	// searches are the reads for an unknown session, which may outlive their Refresh.
	searches sync.WaitGroup
	// notReread holds the ids of outdated sessions whose transcripts could not be read again.
	notReread sync.Map
}

// Open opens the adapters, and queues every session that they or the log know of.
func Open(opts Options) *Observer {
	o := &Observer{Options: opts, watcher: newWatcher(opts.Logger), queue: newQueue()}
	for _, adapter := range opts.Adapters {
		c := newClient(o, adapter)
		o.clients = append(o.clients, c)
		adapter.Open(c)
		c.survey(adapters.All)
	}
	o.TouchAll()
	return o
}

// TouchAll queues every session in the log.
func (o *Observer) TouchAll() {
	for _, c := range o.clients {
		c.touchAll()
	}
}

func (o *Observer) client(name events.Client) *client {
	if i := slices.IndexFunc(o.clients, func(c *client) bool { return c.name == name }); i >= 0 {
		return o.clients[i]
	}
	return nil
}

// Adapter returns a client's adapter, or nil.
func (o *Observer) Adapter(name events.Client) adapters.Adapter {
	if c := o.client(name); c != nil {
		return c.adapter()
	}
	return nil
}

// Run observes until ctx ends.
func (o *Observer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	defer o.queue.close(o.clients)
	workers.Go(func() { o.runLanes(adapters.Live, liveReaders) })
	workers.Go(func() { o.runLanes(adapters.All, min(runtime.GOMAXPROCS(0), 8)) })
	for _, c := range o.clients {
		workers.Go(func() { c.followFiles(ctx) })
		workers.Go(func() { c.sweep(ctx) })
	}
	o.watcher.run(ctx, o.clients)
}

// Close closes the adapters. Call it once Run and every other call have returned.
func (o *Observer) Close() {
	o.searches.Wait()
	for _, adapter := range o.Adapters() {
		adapter.Close()
	}
	o.watcher.close()
}

// Expect has the live sessions surveyed twice a second until ctx ends, for a caller that awaits
// a session which no file event may announce. It returns at once, and all callers share the surveys.
func (o *Observer) Expect(ctx context.Context) {
	o.expecting.Add(1)
	context.AfterFunc(ctx, func() { o.expecting.Add(-1) })
	for _, c := range o.clients {
		offer(c.expected, struct{}{})
	}
}

// Sync returns once the log covers all that was on disk at a depth when it was called.
// If any clients are named, it waits for those alone. report is told how far a long wait has come.
func (o *Observer) Sync(ctx context.Context, depth adapters.Depth, report func(bus.Scan), only ...events.Client) error {
	var requests []request
	for _, c := range o.clients {
		if len(only) == 0 || slices.Contains(only, c.name) {
			c.syncs[depth].run(func() { c.survey(depth) })
			// A concurrent survey may have found a change first, and not have queued it yet.
			c.surveying.Lock()
			requests = append(requests, o.queue.requests(c, depth)...)
			c.surveying.Unlock()
		}
	}
	total := len(requests)
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		var progress <-chan struct{}
		if requests, progress = o.queue.skipServed(requests); len(requests) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-progress:
		case <-tick.C:
			requests = o.queue.dropServed(requests)
			report(bus.Scan{Done: total - len(requests), Total: total})
		}
	}
}

// Refresh reads one session's files to their end, ahead of all other sessions. If the log does
// not know the session, it asks every client at once, and waits only until one has the session.
// If the files of a session in the log cannot be read, the error wraps [ErrUnread].
func (o *Observer) Refresh(ctx context.Context, id events.SessionID) error {
	if c := o.clientOf(id); c != nil {
		return o.refresh(ctx, target{c, id})
	}
	asked := make(chan *client, len(o.clients))
	for _, c := range o.clients {
		o.searches.Go(func() {
			_ = o.refresh(ctx, target{c, id}) // The session may be another client's, and finish logs the failure.
			asked <- c
		})
	}
	for range o.clients {
		select {
		case <-ctx.Done():
		case c := <-asked:
			if c == o.clientOf(id) {
				return context.Cause(ctx)
			}
		}
	}
	return context.Cause(ctx)
}

// clientOf returns the client that the log has for a session, or nil.
func (o *Observer) clientOf(id events.SessionID) *client {
	var name events.Client
	o.Engine.Read(func(st *projections.State) { name, _ = st.Cursor(id) })
	return o.client(name)
}

// Scan says how far the reading of old sessions has come, or returns nil if none is queued.
func (o *Observer) Scan() *bus.Scan { return o.queue.scan() }
