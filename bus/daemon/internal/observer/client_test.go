package observer

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// surveyed is a client without sessions, which passes on the depth of each survey.
type surveyed struct {
	adapters.Adapter
	depths chan adapters.Depth
}

func (surveyed) Client() events.Client { return events.Claude }

func (s surveyed) Survey(depth adapters.Depth, _ *tail.Look) []adapters.Sighting {
	s.depths <- depth
	return nil
}

func TestCallersOfExpectShareTwoLiveSurveysASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, adapter := &Observer{queue: newQueue()}, surveyed{depths: make(chan adapters.Depth, 1000)}
		o.clients = []*client{newClient(o, adapter)}
		go o.clients[0].followFiles(t.Context())
		want := func(when string, count int) {
			t.Helper()
			time.Sleep(10*time.Second + time.Millisecond)
			var got []adapters.Depth
			for len(adapter.depths) > 0 {
				got = append(got, <-adapter.depths)
			}
			if !slices.Equal(got, slices.Repeat([]adapters.Depth{adapters.Live}, count)) {
				t.Errorf("%s, ten seconds had the surveys %v, want %d of the live sessions", when, got, count)
			}
		}

		want("before any call", 0)
		first, endFirst := context.WithCancel(t.Context())
		second, endSecond := context.WithCancel(t.Context())
		o.Expect(first)
		o.Expect(second)
		want("with two callers", 20)
		endFirst()
		want("with one caller", 20)
		endSecond()
		want("as the last caller ends", 1)
		want("with no caller", 0)
		o.Expect(t.Context())
		want("with a new caller", 20)
	})
}
