package link

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/projections"
)

// This file passes the other machines' tasks on to the host's subscribers, for as long as there are any.

// taskInterest says whether the other machines' tasks are relayed. The link's mu guards it.
type taskInterest struct {
	until time.Time
	// shown means that the host has been shown them since the relay began.
	shown bool
}

// WantTasks has the host shown the other machines' tasks for a while. It never blocks.
func (l *Link) WantTasks() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taskInterest.until = time.Now().Add(linger); !l.taskInterest.shown {
		l.changed.Broadcast()
	}
}

// RelayTasks is WantTasks, and returns once the host has been shown them.
func (l *Link) RelayTasks(ctx context.Context) {
	l.WantTasks()
	ctx, cancel := context.WithTimeout(ctx, linger)
	defer cancel()
	l.await(ctx, func() bool { return l.taskInterest.shown || l.ended })
}

// serveTaskSubscribers relays tasks whenever they are wanted, until ctx ends.
func (l *Link) serveTaskSubscribers(ctx context.Context) {
	for l.await(ctx, func() bool { return ctx.Err() == nil && time.Now().Before(l.taskInterest.until) }) {
		m := taskMirror{Link: l, views: map[string]taskView{}, heard: make(chan *nats.Msg, backlog)}
		m.relay(ctx)
		l.Host.WithdrawTasks()
	}
}

// taskMirror is a copy of the other machines' tasks, by subject.
type taskMirror struct {
	*Link
	views map[string]taskView
	// removed are the tombstones that the host has not been shown.
	removed []bus.Task
	unread  error

	// on is the connection of the subscription, which has dropped so many messages.
	on           *connection
	subscription *nats.Subscription
	heard        chan *nats.Msg
	dropped      int
	// readings is how often the hub's stream is still to be read. A replica that lags may answer, so once is not enough.
	readings int
}

// relay keeps the host up to date until the tasks are no longer wanted, or ctx ends.
func (m *taskMirror) relay(ctx context.Context) {
	defer m.follow(ctx, heartbeats, nil)()
	defer m.listenOn(nil)
	tick := time.NewTicker(retryPause)
	defer tick.Stop()
	var shown projections.Reach
	for changed := m.catchUp(ctx); ; {
		m.mu.Lock()
		others := m.others
		m.mu.Unlock()
		if reach := m.ReachOfFollowed(others); changed || !reach.SameAs(shown) {
			shown, changed = reach, !m.show(ctx, reach)
		}
		if !m.isWanted(ctx) {
			return
		}
		select {
		case <-ctx.Done():
		case <-tick.C:
			changed = m.catchUp(ctx) || changed
		case msg := <-m.heard:
			keys := m.othersKeys()
			for changed = m.take(msg, keys) || changed; len(m.heard) > 0; {
				changed = m.take(<-m.heard, keys) || changed
			}
		}
	}
}

// isWanted tells the callers of RelayTasks whether they can rely on this mirror.
func (m *taskMirror) isWanted(ctx context.Context) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	wanted := ctx.Err() == nil && time.Now().Before(m.taskInterest.until)
	if m.taskInterest.shown != wanted {
		m.taskInterest.shown = wanted
		m.changed.Broadcast()
	}
	return wanted
}

// show passes the mirror on, less the tasks of machines that are members no more. It reports whether the host has taken it.
func (m *taskMirror) show(ctx context.Context, reach projections.Reach) bool {
	f := projections.Fleet{Reach: reach, Unread: m.unread}
	for _, subject := range slices.Sorted(maps.Keys(m.views)) {
		view := m.views[subject]
		if _, isMember := reach.Members[view.Machine]; !isMember || view.removed && m.readings == 0 {
			delete(m.views, subject)
		} else if !view.removed {
			f.Tasks = append(f.Tasks, view.Task)
		}
	}
	if err := m.Host.ShowTasks(ctx, f, m.removed); err != nil {
		m.Logger.Warn("cannot publish the other machines' tasks", "cause", err)
		return false
	}
	m.removed = nil
	return true
}

// listenOn moves the subscription to a connection, or ends it.
func (m *taskMirror) listenOn(c *connection) {
	if m.subscription != nil {
		_ = m.subscription.Unsubscribe() // It fails only when the connection has closed.
	}
	if m.on, m.subscription, m.dropped, m.readings = c, nil, 0, 2; c != nil {
		m.subscription, _ = c.nc.ChanSubscribe(wire.TaskSubject("*", "*"), m.heard) // It fails only on a connection that is ending.
	}
}

// catchUp reads what the subscription has missed, and reports whether there may be news.
func (m *taskMirror) catchUp(ctx context.Context) bool {
	m.mu.Lock()
	c, problem := m.conn, m.hub.Problem
	m.mu.Unlock()
	if c != m.on {
		m.listenOn(c)
	}
	if m.subscription == nil {
		isNews := m.unread == nil
		m.unread = projections.OffTheHub(problem)
		return isNews
	}
	if dropped, _ := m.subscription.Dropped(); dropped > m.dropped {
		m.dropped, m.readings = dropped, max(m.readings, 1)
	}
	if m.readings == 0 {
		return false
	}
	keys := m.othersKeys()
	for stored, err := range c.storedTasks(ctx) {
		if m.unread = err; err != nil {
			return true
		}
		m.take(stored.Msg, keys)
	}
	m.unread, m.readings = nil, m.readings-1
	return true
}

// take applies a message on a task's subject, and reports whether it is news. The revision counts too, since the owner's clock may have been set back.
func (m *taskMirror) take(msg *nats.Msg, keys map[bus.Machine]hubwire.PublicKeys) bool {
	view, valid := taskIn(msg, keys[hubwire.Author(msg.Subject)])
	if last, known := m.views[msg.Subject]; !valid || known && view.stamp <= last.stamp && (last.removed || view.Revision <= last.Revision) {
		return false
	}
	if m.views[msg.Subject] = view; view.removed {
		m.removed = append(m.removed, view.Task)
	}
	return true
}
