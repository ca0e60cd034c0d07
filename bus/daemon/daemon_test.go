package daemon_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/config"
)

// rig is a daemon with simulated sessions.
type rig struct {
	*daemontest.Daemon
	t   *testing.T
	ctx context.Context
	box *sandbox.Sandbox
}

func newRig(t *testing.T, tweak ...func(*config.Config)) *rig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(bus.WithCaller(t.Context(), bus.Caller{Name: "test"}), 2*livetest.Timeout)
	t.Cleanup(cancel)
	box := livetest.Sandbox(t)
	return &rig{daemontest.Start(t, box, tweak...), t, ctx, box}
}

func (r *rig) session(name string, turns ...claudesim.Turn) *claudesim.Session {
	r.t.Helper()
	s, err := claudesim.Start(r.box, claudesim.Options{Name: name, FlushLag: claudesim.ClientFlushLag})
	livetest.Must(r.t, err)
	r.t.Cleanup(func() { livetest.Must(r.t, s.Close()) })
	s.Script(turns...)
	return s
}

func (r *rig) as(s *claudesim.Session) context.Context {
	return bus.WithCaller(r.ctx, bus.Caller{SessionID: bus.SessionID(s.ID())})
}

func (r *rig) drained(session string) bus.Session {
	r.t.Helper()
	view, err := r.Client.Wait(r.ctx, bus.WaitRequest{Session: session, Until: bus.UntilDrained})
	livetest.Must(r.t, err)
	return view
}

func (r *rig) send(m bus.Message) bus.Receipt {
	r.t.Helper()
	receipt, err := r.Client.Send(r.ctx, m)
	if !errors.Is(err, bus.ErrNacked) {
		livetest.Must(r.t, err)
	}
	return receipt
}

// heard waits for a session's nth prompt, and requires that it holds a text.
func (r *rig) heard(s *claudesim.Session, n int, text string) {
	r.t.Helper()
	livetest.Must(r.t, s.WaitPrompts(r.ctx, n))
	if got := s.Prompts()[n-1].Text; !strings.Contains(got, text) {
		r.t.Errorf("prompt %d is %q, without %q", n, got, text)
	}
}

func TestAStoppedDaemonLeavesNothingRunning(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Run("", func(t *testing.T) {
		box := livetest.Sandbox(t)
		r := &rig{daemontest.Start(t, box), t, t.Context(), box}
		r.session("worker")
		r.send(bus.Message{To: "worker", Body: "hello", AwaitAck: true})
	})
}

var races = flag.Int("races", 50, "how often senders race against a barrier")

func TestSendersRaceAgainstABarrier(t *testing.T) {
	r := newRig(t)
	const rounds, senders = 8, 3
	sessions := *races / rounds
	var racing sync.WaitGroup
	var accepted, refused atomic.Int64
	for i := range sessions {
		worker := r.session(fmt.Sprint("worker-", i))
		racing.Go(func() {
			var stored atomic.Int64
			for range rounds {
				var sending sync.WaitGroup
				for range senders {
					sending.Go(func() {
						time.Sleep(rand.N(20 * time.Millisecond))
						switch _, err := r.Client.Send(r.ctx, bus.Message{To: worker.ID(), Body: "follow up"}); {
						case err == nil:
							stored.Add(1)
						case errors.Is(err, bus.ErrSealed):
							refused.Add(1)
						default:
							t.Error(err)
						}
					})
				}
				time.Sleep(rand.N(20 * time.Millisecond))
				_, err := r.Client.Barrier(r.ctx, bus.BarrierRequest{Session: worker.ID()}, nil)
				ran := len(worker.Prompts())
				// All that was accepted had run by then, so none is lost and none is left to run.
				if sending.Wait(); err != nil || ran != int(stored.Load()) {
					t.Errorf("the barrier (%v) passed after %d of %d messages", err, ran, stored.Load())
				}
				if _, err := r.Client.Unseal(r.ctx, worker.ID()); err != nil {
					t.Error(err)
				}
			}
			accepted.Add(stored.Load())
		})
	}
	if racing.Wait(); accepted.Load() == 0 || refused.Load() == 0 {
		t.Errorf("there was no race: %d accepted, %d refused", accepted.Load(), refused.Load())
	}
}

func TestASenderHearsOfWhatItDidNotWaitFor(t *testing.T) {
	r := newRig(t)
	failing := claudesim.Turn{claudesim.ServerError()}
	lead, _ := r.session("lead"), r.session("worker", failing, failing, claudesim.Turn{claudesim.Reply("all pass")})
	if _, err := r.Client.Send(r.as(lead), bus.Message{To: "worker", Body: "awaited", NoRetry: true, AwaitAck: true}); !errors.Is(err, bus.ErrNacked) {
		t.Fatal(err)
	}
	for _, m := range []bus.Message{{To: "worker", Body: "forgotten", NoRetry: true}, {To: "worker", Body: "notified", Notify: true}} {
		_, err := r.Client.Send(r.as(lead), m)
		livetest.Must(t, err)
	}
	r.heard(lead, 1, `("forgotten") was nacked (error)`)
	r.heard(lead, 2, "all pass")
	if view := r.drained("lead"); view.QueueGeneration != 2 {
		t.Errorf("the lead got %+v", lead.Prompts())
	}
}

func TestADroppedNativeMessageIsAdopted(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.AdoptPeerMessages = true })
	worker := r.session("worker", claudesim.Turn{claudesim.Throttle()})
	lead := r.session("lead", claudesim.Turn{claudesim.SendMessage("worker", "rotate the keys")})
	r.drained("worker")
	lead.Type("delegate")
	r.heard(worker, 2, "Part of the work may be done")
	r.heard(worker, 2, "rotate the keys")
	r.heard(lead, 2, "is sending it again")
	if view := r.drained("worker"); view.UnansweredCount != 0 {
		t.Errorf("session: %+v", view)
	}
}

func TestACircleOfWaitsIsRefused(t *testing.T) {
	r := newRig(t)
	busy := claudesim.Turn{claudesim.Tool(claudesim.Forever)}
	a, b := r.session("a", busy), r.session("b", busy)
	ctx, cancel := context.WithCancel(r.as(a))
	waited := make(chan error)
	go func() {
		_, err := r.Client.Send(ctx, bus.Message{To: "b", Body: "first", AwaitAck: true})
		waited <- err
	}()
	r.heard(b, 1, "first")
	back := bus.Message{To: "a", Body: "second", AwaitAck: true, Timeout: 1}
	if receipt, err := r.Client.Send(r.as(b), back); !errors.Is(err, bus.ErrDeadlock) || receipt.MessageID != "" {
		t.Errorf("got %v and %+v", err, receipt)
	}
	cancel()
	if err := <-waited; !errors.Is(err, context.Canceled) {
		t.Errorf("the first wait ended with %v", err)
	}
	livetest.WaitFor(t, "the first wait to be forgotten", func() bool {
		_, err := r.Client.Send(r.as(b), back)
		return errors.Is(err, bus.ErrTimeout)
	})
}

func TestABarrierAndAClaimFollowClear(t *testing.T) {
	r := newRig(t)
	done := make(chan struct{})
	worker := r.session("worker", claudesim.Turn{claudesim.Tool(claudesim.On(done))})
	old := worker.ID()
	r.send(bus.Message{To: old, Body: "build"})
	r.heard(worker, 1, "build")
	worker.Clear()
	_, err := r.Client.Claim(r.ctx, bus.ClaimRequest{Name: "main", Session: old})
	livetest.Must(t, err)
	finish := sync.OnceFunc(func() { close(done) })
	result, err := r.Client.Barrier(bus.WithProgress(r.ctx, func(bus.Progress) { finish() }), bus.BarrierRequest{Session: old, Final: "stop"}, nil)
	livetest.Must(t, err)
	claims, err := r.Client.Claims(r.ctx)
	livetest.Must(t, err)
	if id := bus.SessionID(worker.ID()); string(id) == old || result.SessionID != id || claims[0].SessionID != id || !r.drained("worker").IsSealed {
		t.Errorf("after /clear to %s: %+v, %+v", id, result, claims)
	}
}

func TestAWakeThatCannotStartIsAFailure(t *testing.T) {
	r := newRig(t)
	worker := r.session("worker")
	r.send(bus.Message{To: "worker", Body: "hello", AwaitAck: true})
	worker.Exit()
	livetest.Must(t, os.Remove(worker.Entry().Cwd))
	got := r.send(bus.Message{To: "worker", Body: "wake up", Wake: true, NoRetry: true, AwaitAck: true})
	if got.Reason != bus.ReasonError || !strings.Contains(string(got.Detail), worker.Entry().Cwd) {
		t.Errorf("receipt: %+v", got)
	}
}

func TestSessionsOfSeveralAccountsAreListed(t *testing.T) {
	r := newRig(t, func(c *config.Config) {
		c.Clients["claude"].Dirs = append(c.Clients["claude"].Dirs, c.Clients["claude"].Dirs[0]+"-work")
	})
	r.session("home")
	work, err := claudesim.Start(r.box, claudesim.Options{Name: "work", ConfigDir: r.box.Path(".claude-work")})
	livetest.Must(t, err)
	defer work.Close()
	list, err := r.Client.List(r.ctx, bus.Filter{})
	if got := r.send(bus.Message{To: "work", Body: "hello", AwaitAck: true}); err != nil || len(list) != 2 || got.State != bus.Acked {
		t.Errorf("%v, %+v, %+v", err, list, got)
	}
}
