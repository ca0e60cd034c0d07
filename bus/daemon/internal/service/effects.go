package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// World is the service as a dispatcher.World, which documents its methods.
type World struct{ *Service }

// Now implements dispatcher.World.
func (World) Now() events.Time { return engine.Now() }

// Refresh implements dispatcher.World.
func (w World) Refresh(ctx context.Context, session events.SessionID) error {
	return w.Observer.Refresh(ctx, session)
}

// Do implements dispatcher.World.
func (w World) Do(ctx context.Context, effect projections.Effect) projections.Command {
	switch e := effect.(type) {
	case projections.Deliver:
		return w.deliver(ctx, e.Delivery)
	case projections.Wake:
		return w.wake(ctx, e.Delivery)
	case projections.Retract:
		retractor, cursor, err := adapterOf[adapters.Retractor](w.Service, e.Session)
		if err == nil {
			err = retractor.Retract(ctx, e.Session, e.Then.ID, cursor)
		}
		return projections.Retracted{Retract: e, Failure: err}
	case projections.Recall:
		recalled := w.recall(e)
		w.warn(effect, recalled.Failure)
		return projections.Adopt{Receipt: e.Receipt, Recalled: recalled, Disk: w.disk()}
	case projections.Reread:
		w.warn(effect, w.Refresh(ctx, e.Session))
		return nil
	case projections.Inspect:
		result := projections.Inspected{Inspect: e, Head: w.Git.Head(ctx, e.Dir)}
		if e.CountUnpushed {
			result.Unpushed = w.Git.Unpushed(ctx, e.Dir)
		}
		return result
	case projections.LiftRemoteBarrier:
		return w.lift(ctx, e)
	}
	panic(fmt.Sprintf("the effect %T has no code", effect))
}

func (w World) warn(effect projections.Effect, failure error) {
	if failure != nil {
		w.Logger.Warn("an effect failed", "effect", effect.Terms().ID, "cause", failure)
	}
}

// adapterOf returns the adapter of a session's client as an A, and the session's cursor.
func adapterOf[A any](s *Service, session events.SessionID) (adapter A, cursor events.Cursor, err error) {
	var client events.Client
	s.Engine.Read(func(st *projections.State) { client, cursor = st.Cursor(session) })
	adapter, can := s.Observer.Adapter(client).(A)
	if !can {
		err = adapters.NotDelivered(fmt.Errorf("this version of ccbus cannot do that for the client %q", client))
	}
	return adapter, cursor, err
}

func (w World) deliver(ctx context.Context, delivery events.Delivery) projections.Command {
	// A stop must not cut a delivery that is in the log. Only the time limit does.
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	adapter, cursor, err := adapterOf[adapters.Adapter](w.Service, delivery.To)
	if err == nil {
		err = adapter.Deliver(ctx, delivery, cursor)
	}
	if errors.Is(err, adapters.ErrNotDelivered) {
		return projections.NotDelivered{Delivery: delivery, Cause: err}
	}
	w.warn(projections.Deliver{Delivery: delivery}, err)
	return nil
}

func (w World) wake(ctx context.Context, delivery events.Delivery) projections.Command {
	waker, cursor, err := adapterOf[adapters.Waker](w.Service, delivery.To)
	if err == nil {
		err = waker.Wake(ctx, delivery, cursor)
	}
	result := projections.WakeEnded{
		Delivery: delivery, Failure: err, Delivered: !errors.Is(err, adapters.ErrNotDelivered), LetGo: ctx.Err() != nil, Stopping: stopping(ctx),
	}
	// The process may have taken the message before it ended. If its files cannot be read, the message's own timer decides.
	if !result.LetGo && w.Refresh(ctx, delivery.To) != nil {
		return nil
	}
	return result
}

func (s *Service) recall(e projections.Recall) (recalled projections.Recalled) {
	adapter, cursor, err := adapterOf[adapters.Adapter](s, e.Recorded)
	if err != nil {
		return projections.Recalled{Failure: errors.New("no transcript is known to hold it")}
	}
	recalled.Text, recalled.Failure = adapter.Recall(e.Recorded, e.Message, cursor)
	return recalled
}

// reachPoll is how often lift looks whether an owner has come into reach.
const reachPoll = 250 * time.Millisecond

// lift tells a barrier's owner to lift it, once that is in reach. A machine that is no member any more cannot be told.
func (w World) lift(ctx context.Context, e projections.LiftRemoteBarrier) projections.Command {
	owner, result := remote{w.Service, e.On.Machine}, projections.RemoteBarrierLifted{LiftRemoteBarrier: e}
	for l := w.link(); l != nil && !l.IsFormerMember(owner.name) && ctx.Err() == nil; l = w.link() {
		if l.Reach(owner.name) == nil {
			_, result.Failure = owner.ask(ctx, &request{Service: w.Service}, wire.Verbs["conclude"], func() any {
				return bus.ConcludeRequest{Session: string(e.On.Session), ID: e.ID, Failed: true}
			})
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(reachPoll):
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return result
}
