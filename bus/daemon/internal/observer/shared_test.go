package observer

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
)

func TestCallersOfSyncShareASurveyThatBeginsAfterTheirCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A survey lasts until its depth is taken.
		o, adapter := &Observer{queue: newQueue()}, surveyed{depths: make(chan adapters.Depth)}
		o.clients = []*client{newClient(o, adapter)}
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				if err := o.Sync(t.Context(), adapters.Live, func(bus.Scan) {}); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		go func() {
			callers.Wait()
			close(adapter.depths)
		}()
		surveys := 0
		for range adapter.depths {
			surveys++
		}
		if surveys != 2 {
			t.Errorf("one caller, and 49 that came during its survey, had %d surveys", surveys)
		}
	})
}
