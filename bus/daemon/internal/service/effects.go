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

// Now implements dispatcher.World.
func (*Service) Now() events.Time { return engine.Now() }

// Refresh implements dispatcher.World.
func (s *Service) Refresh(ctx context.Context, session events.SessionID) error {
	return s.Observer.Refresh(ctx, session)
}

// Do implements dispatcher.World.
func (s *Service) Do(ctx context.Context, effect projections.Effect) projections.Command {
	switch e := effect.(type) {
	case projections.Deliver:
		return s.deliver(ctx, e.Delivery)
	case projections.Wake:
		return s.wake(ctx, e.Delivery)
	case projections.Ping:
		return s.ping(ctx, e.Session)
	case projections.Retract:
		retractor, cursor, err := adapterOf[adapters.Retractor](s, e.Session)
		if err == nil {
			err = retractor.Retract(ctx, e.Session, e.Then.ID, cursor)
		}
		return projections.Retracted{Retract: e, Failure: err}
	case projections.Recall:
		recalled := s.recall(e)
		s.warn(effect, recalled.Failure)
		return projections.Adopt{Receipt: e.Receipt, Recalled: recalled, Disk: s.disk()}
	case projections.Reread:
		s.warn(effect, s.Refresh(ctx, e.Session))
		return nil
	case projections.Inspect:
		return s.inspect(ctx, e)
	case projections.LiftRemoteBarrier:
		return s.lift(ctx, e)
	case projections.WithdrawBid:
		return s.withdraw(ctx, e)
	case projections.Prepare, projections.Examine, projections.Mend, projections.Stage, projections.Verify, projections.Land, projections.AwaitWay, projections.Follow, projections.Tidy:
		return s.taskGit.Do(ctx, effect, s.commandEnv)
	case projections.Locate:
		return s.locate(ctx, e)
	case projections.AwaitTrust:
		return s.awaitTrust(ctx, e)
	case projections.AwaitPrerequisite:
		return s.awaitPrerequisite(ctx, e)
	case projections.SendAlert:
		return s.sendAlert(ctx, e)
	case projections.StartWorker:
		return s.startWorker(ctx, e)
	case projections.AwaitWorker:
		return s.awaitWorker(ctx, e)
	case projections.StopRun:
		return orLingers(ctx, e.Run, s.endRun(ctx, e.Run, e.Session, s.Runs.Stop))
	case projections.RunCommand:
		return orLingers(ctx, e.Run, s.runCommand(ctx, e))
	}
	panic(fmt.Sprintf("the effect %T has no code", effect))
}

func (s *Service) warn(effect projections.Effect, failure error) {
	if failure != nil {
		s.Logger.Warn("an effect failed", "effect", effect.Terms().ID, "cause", failure)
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

func (s *Service) deliver(ctx context.Context, delivery events.Delivery) projections.Command {
	// A stop must not cut a delivery that is in the log. Only the time limit does.
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	adapter, cursor, err := adapterOf[adapters.Adapter](s, delivery.To)
	if err == nil {
		err = adapter.Deliver(ctx, delivery, cursor)
	}
	if errors.Is(err, adapters.ErrNotDelivered) {
		return projections.NotDelivered{Delivery: delivery, Cause: err}
	}
	s.warn(projections.Deliver{Delivery: delivery}, err)
	return nil
}

func (s *Service) ping(ctx context.Context, session events.SessionID) projections.Command {
	adapter, cursor, err := adapterOf[adapters.Pinger](s, session)
	if err == nil {
		err = adapter.Ping(ctx, session, cursor)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return projections.Pinged{Session: session, Failure: err, TimedOut: ctx.Err() != nil}
}

func (s *Service) wake(ctx context.Context, delivery events.Delivery) projections.Command {
	waker, cursor, err := adapterOf[adapters.Waker](s, delivery.To)
	var profile *adapters.Job
	if err == nil && delivery.Agent != "" {
		profile, err = s.wakeProfile(delivery)
	}
	if err == nil {
		err = waker.Wake(ctx, delivery, cursor, profile)
	}
	result := projections.WakeEnded{
		Delivery: delivery, Failure: err, Delivered: !errors.Is(err, adapters.ErrNotDelivered), LetGo: ctx.Err() != nil, Stopping: stopping(ctx),
	}
	// The process may have taken the message before it ended. If its files cannot be read, the message's own timer decides.
	if !result.LetGo && s.Refresh(ctx, delivery.To) != nil {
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

// lift tells a barrier's owner to lift or conclude it, once that is in reach. A machine that is no member any more cannot be told.
func (s *Service) lift(ctx context.Context, e projections.LiftRemoteBarrier) projections.Command {
	owner, result := remote{s, e.On.Machine}, projections.RemoteBarrierLifted{LiftRemoteBarrier: e}
	for l := s.link(); l != nil && !l.IsFormerMember(owner.name) && ctx.Err() == nil; l = s.link() {
		if l.Reach(owner.name) == nil {
			answer, err := owner.ask(ctx, &request{Service: s}, wire.Verbs["conclude"], func() any { return e.Request() })
			result.Result, _ = answer.(bus.BarrierResult)
			result.Failure = err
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
