package link_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestABarrierWhoseLinkIsCutDuringItsCommandKeepsItsSeal(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]bus.BarrierReason{"it has held": "", "it was breached": bus.BarrierBreached} {
		t.Run(name, func(t *testing.T) {
			home, away, worker := cabledPair(t)
			request, runs := bus.BarrierRequest{Session: "worker", ID: "merge"}, 0
			merge := func(context.Context, bus.BarrierResult) error {
				if runs++; runs == 1 {
					home.cut()
				}
				return nil
			}
			result, err := home.Barrier(home.ctx, request, merge)
			if !errors.Is(err, bus.ErrBarrierFailed) || result.Reason != "unverified" || !strings.Contains(err.Error(), "ran") {
				t.Errorf("%+v, %v", result, err)
			}
			if want == bus.BarrierBreached {
				worker.Type("one more thing")
				away.must(worker.WaitPrompts(away.ctx, 1))
			}
			home.daemon.Restart()
			home.mend()
			if want == "" {
				if result, err := home.Barrier(home.ctx, request, merge); err != nil || !result.Repeated || runs != 1 {
					t.Errorf("the same line again ran the command %d times: %+v, %v", runs, result, err)
				}
			}
			for _, m := range []*cabled{away, home} {
				livetest.WaitFor(t, "the verdict", func() bool {
					list, err := m.Barriers(m.ctx, bus.BarriersRequest{})
					return err == nil && list[0].OK != nil && list[0].Reason == want
				})
			}
			if view, err := away.Get(away.ctx, "worker"); err != nil || !view.IsSealed {
				t.Errorf("the seal is gone: %+v, %v", view, err)
			}
		})
	}
}

func TestNoAnswerTakesASilentOwnerForIdle(t *testing.T) {
	t.Parallel()
	for _, silent := range []string{"home", "away"} {
		t.Run(silent, func(t *testing.T) {
			home, away, worker := cabledPair(t)
			home.wait("worker", bus.UntilDrained)
			map[string]*cabled{"home": home, "away": away}[silent].silence()
			away.occupy(worker)
			var asking sync.WaitGroup
			defer asking.Wait()
			for _, until := range []bus.Condition{bus.UntilAlive, bus.UntilIdle, bus.UntilDrained, bus.UntilGone} {
				asking.Go(func() {
					view, err := home.Wait(home.ctx, bus.WaitRequest{Session: "worker", Until: until, Timeout: bus.Duration(200 * time.Millisecond)})
					if !errors.Is(err, bus.ErrTimeout) || strings.Contains(err.Error(), "is idle") || !strings.Contains(err.Error(), "machine away") {
						t.Errorf("wait --until %s: %s, %v", until, view.ExecutionState, err)
					}
				})
			}
			if view, err := home.Get(home.ctx, "worker"); err != nil || view.ExecutionState != bus.Unknown || view.IsDrained {
				t.Errorf("show: %s, %v", view.ExecutionState, err)
			}
		})
	}
}
