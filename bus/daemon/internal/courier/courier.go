// Package courier carries out the work that the projections say is due. It decides nothing.
package courier

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/observer"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	// longestSleep keeps timers to the wall clock, which runs on while a laptop sleeps.
	longestSleep = time.Second
	// failurePause is how long a session is left alone after work for it has failed.
	failurePause = 5 * time.Second
)

// Courier works for all sessions at once, and for each on one thing at a time.
type Courier struct {
	Engine   *engine.Engine
	Observer *observer.Observer
	// Adopt, if set, is offered each settled message before its sender is told.
	Adopt  func(ctx context.Context, r bus.Receipt)
	Logger *slog.Logger

	wake    chan struct{}
	running sync.WaitGroup

	mu sync.Mutex
	// next says when to ask about a session again. Zero is at once.
	next map[events.SessionID]events.Time
	busy map[events.SessionID]bool
}

// Run works until ctx ends, and returns when all that it began has.
func (c *Courier) Run(ctx context.Context) {
	defer c.running.Wait()
	c.wake, c.next, c.busy = make(chan struct{}, 1), map[events.SessionID]events.Time{}, map[events.SessionID]bool{}
	c.Engine.Listen(func(changes projections.Changes) { c.ask(changes.Touched...) })
	c.askAll()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for last := engine.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		case <-timer.C:
		}
		now := engine.Now()
		if now < last {
			c.askAll()
		}
		last = now
		if next := c.dispatch(ctx, now); next != 0 {
			timer.Reset(min(next.Sub(now), longestSleep))
		}
	}
}

func (c *Courier) askAll() {
	c.ask(engine.Query(c.Engine, func(st *projections.State) (ids []events.SessionID) {
		for s := range st.Views() {
			ids = append(ids, s.SessionID)
		}
		return ids
	})...)
}

func (c *Courier) ask(ids ...events.SessionID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		c.next[id] = 0
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// dispatch starts what is due, and returns when more will be, or zero.
func (c *Courier) dispatch(ctx context.Context, now events.Time) (earliest events.Time) {
	c.Engine.Read(func(st *projections.State) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for id, at := range c.next {
			if c.busy[id] {
				continue
			}
			if at <= now {
				var work *projections.Work
				if work, at = st.Due(id, now); work != nil {
					c.busy[id] = true
					c.running.Go(func() { c.serve(ctx, id) })
				}
			}
			if c.next[id] = at; at == 0 {
				delete(c.next, id)
			}
			earliest = earliest.Sooner(at)
		}
	})
	return earliest
}

func (c *Courier) serve(ctx context.Context, id events.SessionID) {
	if err := c.step(ctx, id); err != nil && ctx.Err() == nil {
		c.Logger.Warn("cannot do what is due", "session", id, "cause", err)
		select {
		case <-time.After(failurePause):
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	delete(c.busy, id)
	c.mu.Unlock()
	c.ask(id)
}

// step does one thing. The files are read first, since they may show that it is not
// needed, and it is logged before it is done, so that a crash cannot hide it.
func (c *Courier) step(ctx context.Context, id events.SessionID) error {
	if err := c.Observer.Refresh(ctx, id); err != nil {
		return err
	}
	var work *projections.Work
	var client events.Client
	var cursor events.Cursor
	err := c.Engine.Commit(func(st *projections.State, now events.Time) ([]events.Frame, error) {
		client, cursor = st.Cursor(id)
		if work, _ = st.Due(id, now); work == nil || len(work.Events) == 0 {
			return nil, nil
		}
		return []events.Frame{engine.Frame(id, work.Events...)}, nil
	})
	adapter := c.Observer.Adapter(client)
	switch {
	case err != nil || work == nil:
		return err
	case work.FollowUp != "":
		return c.followUp(ctx, id, work.FollowUp)
	case work.Letter == nil && work.Retract == "":
		if _, rescanned := work.Events[0].(events.Rescanned); rescanned {
			return c.Observer.Refresh(ctx, id)
		}
		return nil
	case adapter == nil:
		return errors.New("this version has no adapter for " + string(client))
	case work.Retract != "":
		if err := adapter.(adapters.Retractor).Retract(ctx, id, work.Retract, cursor); err != nil {
			return err
		}
		return c.Engine.Log(id, work.Then)
	case work.Wake:
		c.running.Go(func() { c.wakeFor(ctx, adapter, *work.Letter, cursor) })
		return nil
	}
	// A stop must not cut a hand-over that is on record.
	err = adapter.Deliver(context.WithoutCancel(ctx), *work.Letter, cursor)
	if errors.Is(err, adapters.ErrNotDelivered) {
		return c.settle(*work.Letter, events.DeliveryFailed{ID: work.Letter.ID, Detail: err.Error()})
	}
	return err
}

// settle logs how an attempt ended, unless the message has moved on.
func (c *Courier) settle(letter events.Delivery, verdict events.Event) error {
	return c.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		mail, known := st.Mail(letter.ID)
		if r := mail.Receipt; !known || mail.InBus || r.Attempts != letter.Attempt || r.State != bus.Stored && r.State != bus.Retrying {
			return nil, nil
		}
		return []events.Frame{engine.Frame(mail.Receipt.SessionID, verdict)}, nil
	})
}

func (c *Courier) followUp(ctx context.Context, session events.SessionID, id events.MessageID) error {
	if c.Adopt != nil {
		var letter projections.Letter
		c.Engine.Read(func(st *projections.State) { letter, _ = st.Letter(session, id) })
		c.Adopt(ctx, letter.Receipt)
	}
	return c.Engine.Commit(func(st *projections.State, now events.Time) (frames []events.Frame, _ error) {
		for _, addition := range st.FollowUp(session, id, now) {
			frames = append(frames, engine.Frame(addition.Session, addition.Events...))
		}
		return frames, nil
	})
}
