package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// barrierOrder is a barrier as its session's owner runs it.
type barrierOrder struct {
	bus.BarrierRequest
	// Awaited is the caller's mail that was pending when it asked. That may be nacked
	// before the owner raises the barrier, and must fail it all the same.
	Awaited []bus.MessageID `json:"awaited,omitempty"`
}

// verdictSlack is how long past a barrier's timeout its owner's own verdict is waited for.
const verdictSlack = bus.Duration(3 * time.Second)

// barrierThere closes the way from here, waits until the owner has what was on it, and has the owner run the barrier.
func (s *Service) barrierThere(ctx context.Context, call Call, view bus.Session, request bus.BarrierRequest) (bus.BarrierResult, error) {
	view, err := s.mirrored(addressOf(view))
	if err != nil {
		return bus.BarrierResult{}, err
	}
	done, err := s.waits.begin(s.identify(ctx, call.Caller), view.SessionID)
	if err != nil {
		return bus.BarrierResult{}, err
	}
	defer done()
	on, order := addressOf(view), barrierOrder{BarrierRequest: request}
	order.Session = string(on.Session)
	caller, _ := proc.Identify(call.Caller.PID) // Without a process, it ends with its request.
	err = s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		for p := range st.PendingPosts() {
			if p.To == on {
				order.Awaited = append(order.Awaited, p.Message.ID)
			}
		}
		return busFrames(events.RemoteBarrierRequested{ID: request.ID, On: on, Caller: events.Process(caller)}), nil
	})
	if err != nil {
		return bus.BarrierResult{}, err
	}
	s.callers.Add(caller)

	result, err := s.order(ctx, call, on.Machine, order)
	if errors.Is(context.Cause(ctx), ErrStopping) {
		return result, ErrStopping
	}
	if err == nil && result.OK && request.Hold {
		return result, nil
	}
	err = errors.Join(err, s.endAsked(ctx, call, on, request.ID, err == nil))
	if errors.Is(err, errTimedOut) {
		result = bus.BarrierResult{ID: request.ID, SessionID: on.Session, Machine: on.Machine}
		return failed(result, bus.BarrierTimeout, fmt.Sprintf("machine %s has not answered", on.Machine)), nil
	}
	return result, err
}

// order returns the owner's verdict.
func (s *Service) order(ctx context.Context, call Call, owner bus.Machine, order barrierOrder) (bus.BarrierResult, error) {
	timeout, began := order.Timeout, time.Now()
	if timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = within(ctx, timeout+verdictSlack)
		defer cancel()
	}
	if err := s.flush(ctx, owner, order.Awaited); err != nil {
		return bus.BarrierResult{}, err
	}
	return askEach[bus.BarrierResult](ctx, s, call, owner, wire.Barrier, func() barrierOrder {
		if timeout != 0 {
			order.Timeout = max(timeout-bus.Duration(time.Since(began)), bus.Duration(time.Millisecond))
		}
		return order
	})
}

// endAsked closes a barrier that its owner has ended, and has any other lifted there.
func (s *Service) endAsked(ctx context.Context, call Call, on events.Address, id bus.BarrierID, ended bool) error {
	if !ended {
		defer s.wakeErrands()
		return s.Engine.Log(events.BusSession, events.RemoteBarrierGivenUp{ID: id})
	}
	// The next send from here must find the seal as the barrier left it.
	s.showThere(ctx, call, bus.Session{Machine: on.Machine, SessionID: on.Session})
	return s.Engine.Log(events.BusSession, events.RemoteBarrierClosed{ID: id})
}

func (s *Service) concludeThere(ctx context.Context, call Call, view bus.Session, request bus.ConcludeRequest) (bus.BarrierResult, error) {
	request.Session = string(view.SessionID)
	result, err := ask[bus.BarrierResult](ctx, s, call, view.Machine, wire.Conclude, request)
	if errors.Is(context.Cause(ctx), ErrStopping) {
		return result, ErrStopping
	}
	return result, errors.Join(err, s.endAsked(ctx, call, addressOf(view), request.ID, err == nil))
}

func (s *Service) askedBarriers() []projections.AskedBarrier {
	return engine.Query(s.Engine, (*projections.State).AskedBarriers)
}

// liftGivenUp tells the owners that are in reach, and reports whether any other is left to tell.
func (s *Service) liftGivenUp(ctx context.Context) (more bool) {
	for _, b := range slices.DeleteFunc(s.askedBarriers(), func(b projections.AskedBarrier) bool { return !b.GivenUp }) {
		if l := s.link(); l != nil && !l.IsFormerMember(b.On.Machine) {
			var err error = bus.ErrUnavailable
			if s.inReach(b.On.Machine) {
				request := bus.ConcludeRequest{Session: string(b.On.Session), ID: b.ID, Failed: true}
				_, err = ask[bus.BarrierResult](ctx, s, Call{}, b.On.Machine, wire.Conclude, request)
			}
			if errors.Is(err, bus.ErrUnavailable) || ctx.Err() != nil {
				more = true
				continue
			}
		}
		_ = s.Engine.Log(events.BusSession, events.RemoteBarrierClosed{ID: b.ID}) // If the log is broken, the next start does it.
	}
	return more
}

// runs holds the barriers that requests are running. A caller whose daemon has
// restarted asks again while the owner still serves its first request.
type runs struct {
	mu   sync.Mutex
	byID map[bus.BarrierID]*run
}

type run struct{ end context.CancelCauseFunc }

var errTakenOver = errors.New("a later request has taken the barrier over")

// begin ends any earlier run of a barrier with errTakenOver.
func (r *runs) begin(ctx context.Context, id bus.BarrierID) (_ context.Context, done func()) {
	ctx, end := context.WithCancelCause(ctx)
	own := &run{end}
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier := r.byID[id]; earlier != nil {
		earlier.end(errTakenOver)
	}
	if r.byID == nil {
		r.byID = map[bus.BarrierID]*run{}
	}
	r.byID[id] = own
	return ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if end(nil); r.byID[id] == own {
			delete(r.byID, id)
		}
	}
}
