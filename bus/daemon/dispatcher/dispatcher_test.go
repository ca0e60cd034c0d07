package dispatcher_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/dispatcher"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// rig is a dispatcher on a log in memory. Its tests run on synctest's clock.
type rig struct {
	t  *testing.T
	do func(context.Context, projections.Effect) projections.Command

	mu         sync.Mutex
	state      *projections.State
	logged     []events.Event
	dispatcher *dispatcher.Dispatcher
	unreadable error
	reads      int
	stop       func()
}

func run(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, state: projections.New("here")}
		r.start()
		defer func() { r.stop() }()
		test(r)
	})
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	r.dispatcher = dispatcher.New(r, r, slog.New(slog.DiscardHandler))
	running.Go(func() { r.dispatcher.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
}

func (*rig) Now() events.Time { return events.At(time.Now()) }

func (r *rig) Read(read func(*projections.State)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	read(r.state)
}

func (r *rig) Commit(c projections.Command) ([]events.Frame, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	frames, err := r.state.Decide(c, r.Now())
	for _, frame := range frames {
		changes, _ := r.state.Apply(frame)
		r.logged = append(r.logged, frame.Events...)
		r.dispatcher.Touch(changes.Touched...)
	}
	return frames, err
}

func (r *rig) Refresh(context.Context, events.SessionID) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads++
	return r.unreadable
}

func (r *rig) Do(ctx context.Context, effect projections.Effect) projections.Command {
	r.Read(func(*projections.State) {
		if !slices.ContainsFunc(r.logged, func(e events.Event) bool { started, _ := e.(events.EffectStarted); return started == effect.Terms() }) {
			r.t.Errorf("%s runs before it is logged", effect.Terms().ID)
		}
	})
	return r.do(ctx, effect)
}

// observe logs events, and lets the dispatcher do all that it can.
func (r *rig) observe(session events.SessionID, list ...events.Event) {
	if _, err := r.Commit(projections.Observe{{Frame: events.Frame{Session: session, Events: list}}}); err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
}

func (r *rig) receipt(id events.MessageID) (receipt bus.Receipt) {
	synctest.Wait()
	r.Read(func(st *projections.State) { receipt, _ = st.Receipt(id) })
	return receipt
}

var (
	idle = events.PresenceChanged{Presence: events.Presence{Liveness: events.Alive, Activity: events.Idle, Started: 1, Inbox: events.Inbox{Retractable: true}}}
	gone = events.PresenceChanged{Presence: events.Presence{Liveness: events.Ended}}
)

func stored(id events.MessageID, wake bool) events.Event {
	return events.MessageStored{Message: events.BusMessage{ID: id, Body: "text", Wake: wake}}
}

func recorded(id events.MessageID) events.Message {
	return events.Message{ID: id, Source: events.FromBus, Attempt: 1}
}

func TestAClientThatHangsOrPanicsHoldsUpOnlyItsOwnSession(t *testing.T) {
	run(t, func(r *rig) {
		delivered, hung := make(chan events.MessageID, 10), make(chan time.Duration, 1)
		r.do = func(ctx context.Context, effect projections.Effect) projections.Command {
			switch e, began := effect.(projections.Deliver), time.Now(); e.To {
			case "hung":
				<-ctx.Done()
				hung <- time.Since(began)
				return projections.NotDelivered{Delivery: e.Delivery, Cause: ctx.Err()}
			case "broken":
				panic("a fault in an adapter")
			default:
				delivered <- e.ID
				return nil
			}
		}
		r.observe("hung", idle, stored("first", false))
		r.observe("broken", idle, stored("second", false))
		r.observe("sound", idle, stored("third", false))
		if len(delivered) != 1 || len(hung) != 0 {
			t.Fatalf("%d delivered, and %d given up, before any time has passed", len(delivered), len(hung))
		}
		// While a delivery is in progress, its message is not taken for dropped.
		time.Sleep(30 * time.Second)
		if got := r.receipt("first"); got.State != bus.Stored || got.Attempts != 1 {
			t.Errorf("during its delivery: %+v", got)
		}
		if took, limit := <-hung, (projections.Deliver{}).Terms().Limit.Std(); took != limit {
			t.Errorf("the delivery was given %s, and its limit is %s", took, limit)
		}
		if got := r.receipt("first"); got.Attempts != 0 || got.RetryAt.IsZero() {
			t.Errorf("after its delivery failed: %+v", got)
		}
	})
}

func TestASessionTakesItsStepsWhileItsWakeRuns(t *testing.T) {
	run(t, func(r *rig) {
		ended := make(chan struct{})
		r.do = func(ctx context.Context, _ projections.Effect) projections.Command {
			<-ctx.Done()
			close(ended)
			return nil
		}
		expiring := events.MessageStored{Message: events.BusMessage{ID: "later", ExpiresAt: r.Now().Add(time.Second)}}
		r.observe("a", gone, stored("wakes", true), expiring)
		time.Sleep(2 * time.Second)
		if got := r.receipt("later"); got.Reason != bus.ReasonExpired {
			t.Errorf("behind the wake: %+v", got)
		}
		r.observe("a", idle, events.TurnStarted{}, events.MessageTaken{Message: recorded("wakes")})
		select {
		case <-ended:
		default:
			t.Error("the wake goes on though a turn has its message")
		}
	})
}

func TestAfterAStopEachEffectFollowsItsRule(t *testing.T) {
	run(t, func(r *rig) {
		started := make(chan events.CrashRule, 10)
		r.do = func(ctx context.Context, effect projections.Effect) projections.Command {
			started <- effect.Terms().AfterCrash
			<-ctx.Done()
			if e, ok := effect.(projections.Retract); ok {
				return projections.Retracted{Retract: e, Failure: ctx.Err()}
			}
			return nil
		}
		r.observe("a", idle, stored("delivered", false))
		r.observe("b", idle, stored("retracted", false), events.DeliveryStarted{ID: "retracted", Attempt: 1},
			events.MessageQueued{Message: recorded("retracted")}, events.RetractionRequested{Then: events.Nacked{ID: "retracted"}})
		if first, second := <-started, <-started; first != events.LookFirst || second != events.Repeat {
			t.Fatalf("the rules are %s and %s", first, second)
		}
		r.stop()
		r.start()
		if synctest.Wait(); len(started) != 1 || <-started != events.Repeat {
			t.Error("the next run does not repeat the retraction alone")
		}
	})
}

func TestABarrierTimesOutThoughTheFilesCannotBeRead(t *testing.T) {
	run(t, func(r *rig) {
		r.observe("a", events.PresenceChanged{Presence: events.Presence{Liveness: events.Alive, Activity: events.Busy}})
		r.Read(func(*projections.State) { r.unreadable = errors.New("permission denied") })
		if _, err := r.Commit(projections.RaiseBarrier{Session: "a", Run: "run", Request: bus.BarrierRequest{ID: "b", Timeout: bus.Duration(time.Minute)}}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		r.Read(func(st *projections.State) {
			if got := st.BarrierProgress("a", "b", false); got.Result.Reason != bus.BarrierTimeout || st.Current("a").IsSealed {
				t.Errorf("got %+v", got)
			}
		})
	})
}

func TestNoStepIsTakenUntilTheFilesCanBeRead(t *testing.T) {
	run(t, func(r *rig) {
		r.do = func(context.Context, projections.Effect) projections.Command { return nil }
		r.Read(func(*projections.State) { r.unreadable = errors.New("permission denied") })
		r.observe("a", idle, stored("m", false))
		for range 59 {
			time.Sleep(time.Second)
			r.observe("a", events.Active{})
		}
		r.Read(func(st *projections.State) {
			if got, _ := st.Receipt("m"); got.Attempts != 0 || r.reads != 12 {
				t.Errorf("%d attempts after %d readings in a minute", got.Attempts, r.reads)
			}
			r.unreadable = nil
		})
		if time.Sleep(time.Second); r.receipt("m").Attempts != 1 {
			t.Errorf("once they can be read: %+v", r.receipt("m"))
		}
	})
}
