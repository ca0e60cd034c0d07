package observer

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// File events can be lost, and a folder that does not exist yet cannot be watched, so each
// client is also surveyed at intervals. Slow sweeps are further apart, to use little of a core.
const (
	leastSweepPause = 15 * time.Second
	mostSweepPause  = time.Minute
	pausePerSweep   = 1000
	sweepsPerAll    = 4
)

// expectEvery paces the surveys that Expect asks for.
const expectEvery = 500 * time.Millisecond

// client is the observer's part for one adapter, and that adapter's [adapters.Host].
type client struct {
	o    *Observer
	name events.Client
	// current gives the adapter, which Replace changes.
	current atomic.Pointer[func() adapters.Adapter]
	// surveying is read-locked from asking the adapter what has changed until the answer is queued.
	surveying sync.RWMutex
	// syncs shares the surveys of each depth among the callers of Sync.
	syncs [2]*shared
	// changed carries the paths of file events, and lost says that some were missed.
	changed chan string
	lost    chan struct{}
	// expected says that Expect has been called.
	expected chan struct{}
	// missed holds what the latest survey of each depth could not read. missing guards it.
	missing sync.Mutex
	missed  [2][]string
	// recovered says that a session has been read again after a failure, since the last survey.
	recovered atomic.Bool
	// lanes holds the client's waiting jobs, by depth. The queue's mutex guards them.
	lanes [2]lane
}

func newClient(o *Observer, adapter adapters.Adapter) *client {
	c := &client{
		o: o, name: adapter.Client(), syncs: [2]*shared{newShared(), newShared()},
		changed: make(chan string, eventBacklog), lost: make(chan struct{}, 1), expected: make(chan struct{}, 1),
		lanes: [2]lane{{ready: sync.Cond{L: &o.queue.mu}}, {ready: sync.Cond{L: &o.queue.mu}}},
	}
	c.current.Store(new(func() adapters.Adapter { return adapter }))
	return c
}

func (c *client) Watch(dir string)          { c.o.watcher.add(dir, c) }
func (c *client) Unwatch(dir string)        { c.o.watcher.remove(dir) }
func (c *client) Touch(id events.SessionID) { c.o.queue.add(target{c, id}, adapters.Live) }

func (c *client) Reply(from events.SessionID, to events.Digest, id events.MessageID, text string) {
	c.o.Reply(from, to, id, text)
}

// guarded turns a panic of the adapter into an error, so that the other clients go on.
func (c *client) guarded(call func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the %s adapter failed: %v", c.name, cause)
			c.o.Logger.Error("an adapter failed", "client", c.name, "cause", cause)
		}
	}()
	call()
	return nil
}

// ask runs call, which asks the adapter what has changed and queues the answer. A panic is only logged.
func (c *client) ask(call func()) {
	c.surveying.RLock()
	defer c.surveying.RUnlock()
	_ = c.guarded(call)
}

// survey queues the sessions that may have changed.
func (c *client) survey(depth adapters.Depth) { c.surveyWith(c.adapter(), depth) }

func (c *client) surveyWith(adapter adapters.Adapter, depth adapters.Depth) {
	c.ask(func() {
		var look tail.Look
		look.Fail(c.guarded(func() {
			for _, s := range adapter.Survey(depth, &look) {
				c.o.queue.add(target{c, s.ID}, depthOf(s.Live))
			}
		}))
		c.noteSurvey(depth, look.Failures())
	})
}

// touchAll queues each of the client's sessions in the log.
func (c *client) touchAll() {
	c.o.Engine.Read(func(st *projections.State) {
		for s := range st.Views() {
			if s.Client == c.name {
				c.o.queue.add(target{c, s.SessionID}, depthOf(s.PID != nil || s.QueuedMessagesCount > 0))
			}
		}
	})
}

func depthOf(live bool) adapters.Depth {
	if live {
		return adapters.Live
	}
	return adapters.All
}

// followFiles handles the client's file events until ctx ends. While a caller expects
// a session, it also surveys the live sessions.
func (c *client) followFiles(ctx context.Context) {
	var poll <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case path := <-c.changed:
			adapter := c.adapter()
			c.ask(func() {
				for _, id := range adapter.Changed(path) {
					c.Touch(id)
				}
			})
		case <-c.lost:
			c.survey(adapters.All)
		case <-c.expected:
		case <-poll:
			poll = nil
			c.survey(adapters.Live)
		}
		if poll == nil && c.o.expecting.Load() > 0 {
			poll = time.After(expectEvery)
		}
	}
}

// sweep surveys the client at intervals until ctx ends.
func (c *client) sweep(ctx context.Context) {
	for sweeps, pause := 1, leastSweepPause; ; sweeps++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		c.survey(depthOf(sweeps%sweepsPerAll != 0))
		pause = min(max(pausePerSweep*time.Since(began), leastSweepPause), mostSweepPause)
		// An idle daemon would let the garbage of sweeps grow to the size of its state.
		if pause > leastSweepPause {
			debug.FreeOSMemory()
		}
	}
}

// offer sends a value unless the channel is full, and reports whether it did.
func offer[T any](channel chan<- T, value T) bool {
	select {
	case channel <- value:
		return true
	default:
		return false
	}
}
