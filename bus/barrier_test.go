package bus_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

func (r *clientRig) wantSealed(want bool) {
	r.t.Helper()
	if s, err := r.Get(r.ctx, "worker"); err != nil || s.IsSealed != want {
		r.t.Errorf("sealed: %v (%v), want %v", s.IsSealed, err, want)
	}
}

func TestABarrierStandsThroughRestarts(t *testing.T) {
	r := newClientRig(t)
	r.Client = r.daemon.WaitingClient()
	finish, runs := r.slowTurn(), 0
	go func() {
		if r.worker.WaitPrompts(r.ctx, 1) == nil {
			r.daemon.Restart()
			finish()
		}
	}()
	result, err := r.Barrier(r.ctx, bus.BarrierRequest{Session: "worker", Final: "stop", Expect: "finished"}, func(ctx context.Context, _ bus.BarrierResult) error {
		runs++
		r.daemon.Restart()
		_, err := r.Barrier(ctx, bus.BarrierRequest{Session: "worker"}, nil)
		wantErr(t, err, bus.ErrSealed)
		return nil
	})
	if err != nil || !result.OK || runs != 1 || len(r.worker.Prompts()) != 1 {
		t.Errorf("got %+v, %v, after %d runs and the prompts %+v", result, err, runs, r.worker.Prompts())
	}
	r.wantSealed(true)
}

func TestABarrierThatFailsLiftsItsSeal(t *testing.T) {
	r := newClientRig(t)
	request, errMerge := bus.BarrierRequest{Session: "worker"}, errors.New("conflict")
	fails := func(ctx context.Context, want error, reason bus.BarrierReason, action func(context.Context, bus.BarrierResult) error) {
		t.Helper()
		result, err := r.Barrier(ctx, request, action)
		if wantErr(t, err, want); result.OK || result.Reason != reason {
			t.Errorf("got %+v, want the reason %q", result, reason)
		}
		r.wantSealed(false)
	}

	fails(r.ctx, errMerge, bus.BarrierCommandFailed, func(context.Context, bus.BarrierResult) error { return errMerge })
	fails(r.ctx, bus.ErrBarrierFailed, bus.BarrierBreached, func(ctx context.Context, _ bus.BarrierResult) error {
		r.worker.Type("one more thing")
		return r.worker.WaitPrompts(ctx, 1)
	})

	r.slowTurn()
	request.Final = "stop"
	ctx, cancel := context.WithCancel(r.ctx)
	go func() {
		defer cancel()
		_ = r.worker.WaitPrompts(ctx, 2)
	}()
	fails(ctx, context.Canceled, "", nil)
	request.Timeout = bus.Duration(time.Millisecond)
	fails(r.ctx, bus.ErrTimeout, bus.BarrierTimeout, nil)
}

func TestABarrierGivesInputTimeToShow(t *testing.T) {
	r := newClientRig(t)
	drain := func(id string) {
		livetest.WaitFor(t, "the drain", func() bool { return r.daemon.Session(id).IsDrained })
	}
	waited := func(what string, since time.Time) {
		if took := time.Since(since); took < projections.QuietPeriod {
			t.Errorf("%s came after %v", what, took)
		}
	}
	drain("worker")
	result, err := r.Barrier(r.ctx, bus.BarrierRequest{Session: "worker", Timeout: bus.Duration(projections.QuietPeriod / 10)}, nil)
	if wantErr(t, err, bus.ErrTimeout); result.OK {
		t.Errorf("within a short timeout: %+v", result)
	}

	began := time.Now()
	_, err = r.Barrier(r.ctx, bus.BarrierRequest{Session: "worker"}, nil)
	livetest.Must(t, err)
	waited("the pass", began)

	began = time.Now()
	var sent sync.WaitGroup
	sent.Go(func() {
		_ = r.worker.WaitPrompts(r.ctx, 1)
		waited("the final message", began)
	})
	var ended time.Time
	_, err = r.Barrier(r.ctx, bus.BarrierRequest{Session: "worker", Final: "stop"}, func(context.Context, bus.BarrierResult) error {
		old := r.worker.ID()
		r.worker.Clear()
		livetest.WaitFor(t, "the successor", func() bool { return r.daemon.Session(old).SupersededBy != "" })
		drain(r.worker.ID())
		ended = time.Now()
		return nil
	})
	livetest.Must(t, err)
	waited("the verdict on a session that was cleared meanwhile", ended)
	sent.Wait()
}

func TestABarrierWhoseActionPanicsLiftsItsSeal(t *testing.T) {
	r := newClientRig(t)
	defer func() {
		if recover() == nil {
			t.Error("the panic was lost")
		}
		r.wantSealed(false)
	}()
	_, err := r.Barrier(r.ctx, bus.BarrierRequest{Session: "worker"}, func(context.Context, bus.BarrierResult) error { panic("in the merge") })
	livetest.Must(t, err)
}

func TestABarrierKeepsItsCallersID(t *testing.T) {
	r := newClientRig(t)
	for _, answer := range []string{"first", "second"} {
		r.worker.Script(claudesim.Turn{claudesim.Reply(answer)})
		result, err := r.Barrier(r.ctx, bus.BarrierRequest{Session: "worker", ID: "mine", Final: "stop"}, nil)
		if err != nil || result.ID != "mine" || string(result.Reply) != answer {
			t.Errorf("got %+v, %v, want the reply %q", result, err, answer)
		}
		_, err = r.Unseal(r.ctx, "worker")
		livetest.Must(t, err)
	}
}

// holderVariable has the test binary stand in for a program that dies during its barrier's action. It names the bus's home.
const holderVariable = "TEST_BARRIER_HOLDER"

func TestABarrierEndsWithAProgramThatNamesItsCaller(t *testing.T) {
	if home := os.Getenv(holderVariable); home != "" {
		client, err := bus.Connect(t.Context(), bus.Options{Home: home, NoStart: true})
		livetest.Must(t, err)
		_, err = client.Barrier(bus.WithCaller(t.Context(), bus.Caller{Name: "orchestrator"}), bus.BarrierRequest{Session: "worker"},
			func(context.Context, bus.BarrierResult) error {
				os.Exit(7)
				return nil
			})
		t.Fatal(err)
	}
	r := newClientRig(t)
	holder := exec.CommandContext(r.ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = []string{holderVariable + "=" + r.daemon.Options.Paths.State}
	if out, _ := holder.CombinedOutput(); holder.ProcessState.ExitCode() != 7 {
		t.Fatalf("the action did not run: %s", out)
	}
	livetest.WaitFor(t, "the seal to be lifted", func() bool { return !r.daemon.Session("worker").IsSealed })
}
