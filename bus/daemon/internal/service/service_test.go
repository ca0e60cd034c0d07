package service

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/observer"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// lateStarter is a client with no file events. Its one session starts at the fourth survey of live sessions.
type lateStarter struct {
	adapters.Adapter
	surveys [2]atomic.Int32
}

func (*lateStarter) Client() events.Client { return events.Claude }
func (*lateStarter) Open(adapters.Host)    {}
func (*lateStarter) Close()                {}

func (a *lateStarter) Survey(depth adapters.Depth, _ *tail.Look) []adapters.Sighting {
	if a.surveys[depth].Add(1) < 4 || depth == adapters.All {
		return nil
	}
	return []adapters.Sighting{{ID: "late", Live: true}}
}

func (*lateStarter) Observe(id events.SessionID, cursor events.Cursor, _ events.Time) (adapters.Observation, error) {
	if id != "late" || cursor != nil {
		return adapters.Observation{}, nil
	}
	return adapters.Observation{Cursor: events.Cursor{1}, Events: []events.Event{
		events.Described{Profile: events.Profile{Name: "worker"}},
		events.PresenceChanged{Presence: events.Presence{Liveness: events.Alive, Activity: events.Idle}},
	}}, nil
}

type fixedSettings struct{ Settings }

func (fixedSettings) Reload() {}

func TestAWaitForASessionToStartSurveysOldSessionsOnce(t *testing.T) {
	logger, client := slog.New(slog.DiscardHandler), &lateStarter{}
	st, err := store.Open(t.Context(), store.Options{Paths: paths.Under(t.TempDir()), Machine: "here", Logger: logger})
	livetest.Must(t, err)
	defer st.Close()
	s := &Service{Store: st, Settings: fixedSettings{}, Logger: logger}
	s.Engine, err = engine.Open(t.Context(), st, "here")
	livetest.Must(t, err)
	s.Observer = observer.Open(observer.Options{Engine: s.Engine, Adapters: []adapters.Adapter{client}, Logger: logger})
	defer s.Observer.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), livetest.Timeout)
	defer cancel()
	running.Go(func() { s.Observer.Run(ctx) })

	answer, err := s.Serve(ctx, wire.Verbs["wait"], Call{}, &bus.WaitRequest{Session: "worker", Until: bus.UntilAlive})
	if view, _ := answer.(bus.Session); err != nil || view.SessionID != "late" {
		t.Fatalf("got %+v, %v", answer, err)
	}
	if count := client.surveys[adapters.All].Load(); count > 2 {
		t.Errorf("old sessions were surveyed %d times, want once for the start and once for the wait", count)
	}
}

func TestEveryDeclaredVerbIsServed(t *testing.T) {
	for name, verb := range wire.Verbs {
		if handlers[name] == nil && !projections.HasRule(projections.Verb(name)) {
			t.Errorf("%s has neither a rule nor a handler", name)
		}
		if _, err := projections.New("here").PublicAnswer(reflect.Zero(verb.Answer).Interface(), "there"); verb.Forwarded() && err != nil {
			t.Errorf("%s is forwarded, but %v", name, err)
		}
	}
}
