package link

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// This file reads the public views of other machines' tasks. A member hears nothing of them unless it asks.

// maxTaskPause is the longest time between two readings of a task's view on the hub, or two tries to store it.
const maxTaskPause = 30 * time.Second

// taskView is a task as its owner has signed it. removed marks its tombstone, which has the last view.
type taskView struct {
	bus.Task
	removed bool
	stamp   hubwire.Stamp
}

// taskIn returns the task in msg, if keys have signed it and it belongs on its subject.
func taskIn(msg *nats.Msg, keys hubwire.PublicKeys) (view taskView, valid bool) {
	n, signed := keys.Verify(msg)
	if !signed || json.Unmarshal(n.Body, &view.Task) != nil {
		return view, false
	}
	view.removed, view.stamp = n.Forgotten, n.Stamp
	return view, view.State != "" && events.SubjectSafe(view.TaskID) && view.Machine == hubwire.Author(n.Subject) && n.Subject == wire.TaskSubject(view.Machine, view.TaskID)
}

// memberKeys returns the keys of a machine, or none if it is no member. It fails if the machine has been revoked.
func (l *Link) memberKeys(name bus.Machine) (hubwire.PublicKeys, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	member, _ := l.roster.Find(name)
	if member.Name != name && slices.ContainsFunc(l.roster, func(m hubwire.Member) bool { return m.Name == name }) {
		return hubwire.PublicKeys{}, projections.OwnerRevoked(name)
	}
	return member.Keys, nil
}

// nextConnection waits for a connection that stands. It fails when ctx or Run ends.
func (l *Link) nextConnection(ctx context.Context) (c *connection, err error) {
	found := l.await(ctx, func() bool {
		if c = l.conn; c != nil && c.ctx.Err() != nil {
			c = nil
		}
		return c != nil || l.ownTasks.ended
	})
	if !found {
		return nil, context.Cause(ctx)
	} else if c == nil {
		return nil, projections.ErrLinkEnded
	}
	return c, nil
}

// NextTask waits until the hub has a view of an owner's task with a Revision above after, or the tombstone of that start. It waits through
// cuts, and whether or not the owner is online. A tombstone has the task's last view. If the owner has sent the task on, that has MovedTo.
// The error is ctx's cause, projections.ErrLinkEnded, or says that the owner has been revoked.
func (l *Link) NextTask(ctx context.Context, owner bus.Machine, id bus.TaskID, after uint64) (task bus.Task, removed bool, err error) {
	if err := projections.CheckTaskAddress(owner, id); err != nil {
		return task, false, err
	}
	for {
		c, err := l.nextConnection(ctx)
		if err != nil {
			return task, false, err
		}
		view, err := c.nextTask(ctx, owner, wire.TaskSubject(owner, id), after)
		if !errors.Is(err, errLost) {
			return view.Task, view.removed, err
		}
		sleep(ctx, minPause)
	}
}

// nextTask listens to a task's subject, and reads the stream for what came before. It reads again
// now and then, since a replica that lags may have answered. It gives errLost when the connection ends.
func (c *connection) nextTask(ctx context.Context, owner bus.Machine, subject string, after uint64) (taskView, error) {
	heard := make(chan *nats.Msg, window)
	subscription, err := c.nc.ChanSubscribe(subject, heard)
	if err != nil {
		return taskView{}, errLost
	}
	defer subscription.Unsubscribe() //nolint:errcheck // It fails only when the connection has closed.
	for pause, again := retryPause, time.After(0); ; {
		var msg *nats.Msg
		select {
		case <-ctx.Done():
			return taskView{}, context.Cause(ctx)
		case <-c.ctx.Done():
			return taskView{}, errLost
		case msg = <-heard:
		case <-again:
			msg, _ = c.storedTask(ctx, subject) // A failure is tried again, and keepTasks reports a hub that cannot serve tasks.
			pause, again = min(2*pause, maxTaskPause), time.After(pause)
		}
		keys, err := c.memberKeys(owner)
		if err != nil {
			return taskView{}, err
		} else if msg == nil {
			continue
		}
		if view, valid := taskIn(msg, keys); valid && projections.IsLaterView(view.Task, view.removed, after) {
			return view, nil
		}
	}
}

// storedTask returns what the hub has on a task's subject, or nil.
func (c *connection) storedTask(ctx context.Context, subject string) (*nats.Msg, error) {
	for stored, err := range hubwire.Read(ctx, c.nc, hubwire.TasksStream, subject) {
		return stored.Msg, err
	}
	return nil, nil
}

// storedTasks yields all that the hub has on the tasks' subjects. A server does not answer a request that it denies, so one that has denied this member its own tasks is not asked.
func (c *connection) storedTasks(ctx context.Context) iter.Seq2[hubwire.Stored, error] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if denial := c.problems[beingAllowed]; denial != "" && c.problems[storingTasks] != "" {
		return func(yield func(hubwire.Stored, error) bool) { yield(hubwire.Stored{}, errors.New(denial)) }
	}
	return hubwire.Read(ctx, c.nc, hubwire.TasksStream, wire.TaskSubject("*", "*"))
}

func (l *Link) othersKeys() map[bus.Machine]hubwire.PublicKeys {
	l.mu.Lock()
	defer l.mu.Unlock()
	keys := map[bus.Machine]hubwire.PublicKeys{}
	for _, m := range l.roster.Active() {
		if m.Name != l.name && !m.Observer {
			keys[m.Name] = m.Keys
		}
	}
	return keys
}

// Tasks returns the other members' tasks as the hub has them now, in no order. With a failure come those that were read before it.
func (l *Link) Tasks(ctx context.Context) ([]bus.Task, error) {
	l.mu.Lock()
	c, problem := l.conn, l.hub.Problem
	l.mu.Unlock()
	if c == nil {
		return nil, projections.OffTheHub(problem)
	}
	keys := l.othersKeys()
	var tasks []bus.Task
	// A view that changes while the pages are read comes twice.
	places := map[string]int{}
	for stored, err := range c.storedTasks(ctx) {
		if err != nil {
			return tasks, err
		}
		author, isOther := keys[hubwire.Author(stored.Subject)]
		if !isOther || stored.Header.Get(hubwire.ForgottenHeader) != "" {
			continue
		}
		view, valid := taskIn(stored.Msg, author)
		if i, seen := places[stored.Subject]; valid && seen {
			tasks[i] = view.Task
		} else if valid {
			places[stored.Subject], tasks = len(tasks), append(tasks, view.Task)
		}
	}
	return tasks, nil
}

// ReachOf says how the members stand of which Presence has told.
func (l *Link) ReachOf(members []projections.MemberFacts) projections.Reach {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hub.Reach(members)
}

// ReachOfFollowed says, without waiting, how some members stand that the caller follows.
func (l *Link) ReachOfFollowed(machines []bus.Machine) projections.Reach {
	l.mu.Lock()
	defer l.mu.Unlock()
	var members []projections.MemberFacts
	for _, name := range machines {
		if facts := l.member(name).facts(); facts != nil {
			members = append(members, *facts)
		}
	}
	return l.hub.Reach(members)
}
