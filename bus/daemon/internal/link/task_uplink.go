package link

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/projections"
)

const storingTasks activity = "storing this machine's tasks"

// ownTasks is what the hub should have of this machine's tasks. The link's mu guards it.
type ownTasks struct {
	byID map[bus.TaskID]*ownTask
	// unsent are those that have changed since they were last published.
	unsent map[bus.TaskID]bool
	due    signal
	// ended means that Run has ended.
	ended bool
}

func newOwnTasks() ownTasks {
	return ownTasks{byID: map[bus.TaskID]*ownTask{}, unsent: map[bus.TaskID]bool{}, due: newSignal()}
}

// ownTask is a public view, and when its task was removed. The view is empty if the link has never had one.
type ownTask struct {
	view      bus.Task
	removedAt time.Time
}

func (t *ownTask) announcement() hubwire.Announcement {
	n := announce(wire.TaskSubject(t.view.Machine, t.view.TaskID), t.view)
	n.Forgotten = !t.removedAt.IsZero()
	return n
}

// PublishTasks sends changes of the log's tasks to the hub, in their public form and only for those that
// this machine owns. It never blocks, and the next connection sends what it cannot send now.
func (l *Link) PublishTasks(changed []bus.Task, removed []bus.TaskID) {
	if len(changed)+len(removed) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	own := &l.ownTasks
	for _, view := range changed {
		if view.Machine == l.name {
			own.byID[view.TaskID], own.unsent[view.TaskID] = &ownTask{view: projections.PublicTask(view)}, true
		} else if own.byID[view.TaskID] != nil {
			own.remove(view.TaskID, view.Machine)
		}
	}
	for _, id := range removed {
		own.remove(id, "")
	}
	own.due.raise()
}

// remove leaves a task's tombstone. movedTo is its new owner, if it has one.
func (own *ownTasks) remove(id bus.TaskID, movedTo bus.Machine) {
	switch t := own.byID[id]; {
	case t == nil:
		own.byID[id] = &ownTask{removedAt: time.Now()} // This keeps the first reading of the log from bringing it back.
	case t.removedAt.IsZero():
		own.byID[id], own.unsent[id] = &ownTask{projections.TaskTombstone(t.view, movedTo), time.Now()}, true
	}
}

// keepTasks keeps this machine's tasks on the hub until ctx ends.
func (l *Link) keepTasks(ctx context.Context) {
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.ownTasks.ended = true
		l.changed.Broadcast()
	}()
	logged := l.Host.Tasks()
	l.mu.Lock()
	for _, view := range logged {
		if view.Machine == l.name && l.ownTasks.byID[view.TaskID] == nil {
			l.ownTasks.byID[view.TaskID] = &ownTask{view: projections.PublicTask(view)}
		}
	}
	l.mu.Unlock()
	for c, err := l.nextConnection(ctx); err == nil; c, err = l.nextConnection(ctx) {
		c.uploadTasks()
	}
}

// uploadTasks publishes changes until the connection ends. It audits at the start, after a failure, when
// something else has appeared on this machine's subjects, and when the hub has lost a view that it had.
func (c *connection) uploadTasks() {
	echoes := make(chan *nats.Msg, 2*window)
	if _, err := c.nc.ChanSubscribe(hubwire.Below(wire.TaskPrefix, c.name), echoes); err != nil {
		c.end(err)
		return
	}
	var (
		echoed  hubwire.Stamp
		audited time.Time
		failure error
		doubted = true
	)
	for pause, again := retryPause, time.After(0); ; {
		select {
		case <-c.ctx.Done():
			return
		case msg := <-echoes:
			if n, signed := c.public.Verify(msg); signed && n.Stamp > echoed {
				echoed = n.Stamp
			} else if !doubted {
				doubted, again = true, time.After(retryPause)
			}
		case <-c.ownTasks.due:
			if err := c.publishTasks(); err != nil && !doubted {
				doubted, again = true, time.After(retryPause)
			}
		case <-again:
			if doubted || time.Since(audited) > auditEvery || !c.holdsATask() {
				before := failure
				failure, audited = c.auditTasks(), time.Now()
				if c.report(storingTasks, failure); before != nil && failure == nil {
					c.renewIfDenied()
				}
			}
			if doubted = failure != nil; doubted {
				pause, again = min(2*pause, maxTaskPause), time.After(pause)
			} else {
				pause, again = retryPause, time.After(maxTaskPause)
			}
		}
	}
}

// renewIfDenied ends a connection that was denied a subject, since a subscription that the server has refused stays refused.
func (c *connection) renewIfDenied() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.problems[beingAllowed] != "" {
		c.end(errors.New("its permissions have changed"))
	}
}

// holdsATask asks the hub for one of this machine's tasks, which shows a stream that was made anew while the connection stood.
func (c *connection) holdsATask() bool {
	var subject string
	c.mu.Lock()
	for id, t := range c.ownTasks.byID {
		if t.view.State != "" {
			subject = wire.TaskSubject(c.name, id)
			break
		}
	}
	c.mu.Unlock()
	if subject == "" {
		return true
	}
	stored, _ := c.storedTask(c.ctx, subject) // The audit that follows reports a failure.
	return stored != nil
}

func (c *connection) publishTasks() error {
	var due []*ownTask
	c.mu.Lock()
	for id := range c.ownTasks.unsent {
		due = append(due, c.ownTasks.byID[id])
	}
	clear(c.ownTasks.unsent)
	c.mu.Unlock()
	b := &batch{c: c}
	for _, t := range due {
		c.publish(b, t.announcement(), 0)
	}
	return b.wait()
}

// auditTasks publishes the tasks that the hub lacks, has wrong or will soon drop, and a tombstone for each that it should not have.
func (c *connection) auditTasks() error {
	held, err := readSigned(c.ctx, c.nc, hubwire.TasksStream, hubwire.Below(wire.TaskPrefix, c.name), c.public)
	if err != nil {
		return err
	}
	c.mu.Lock()
	maps.DeleteFunc(c.ownTasks.byID, func(id bus.TaskID, t *ownTask) bool {
		return !t.removedAt.IsZero() && time.Since(t.removedAt) > receiptsFor && !c.ownTasks.unsent[id]
	})
	own := slices.Collect(maps.Values(c.ownTasks.byID))
	c.mu.Unlock()

	aged := hubwire.Stamp(time.Now().Add(-hubwire.ViewsMaxAge / 2).UnixMicro())
	b := &batch{c: c}
	for _, t := range own {
		if t.view.State == "" {
			continue
		}
		n := t.announcement()
		if has := held[n.Subject]; string(has.Body) != string(n.Body) || has.Forgotten != n.Forgotten || has.Stamp < aged {
			c.publish(b, n, 0)
		}
		delete(held, n.Subject)
	}
	for _, n := range held {
		var last bus.Task
		if !n.Forgotten && json.Unmarshal(n.Body, &last) == nil {
			c.publish(b, (&ownTask{projections.TaskTombstone(last, ""), time.Now()}).announcement(), 0)
		}
	}
	return b.wait()
}
