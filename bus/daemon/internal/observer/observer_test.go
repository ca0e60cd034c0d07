package observer_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// fake is a client whose sessions are the files of a folder. A file's text is its session's name.
type fake struct {
	adapters.Adapter
	client events.Client
	dir    string
	host   adapters.Host
	// hangsIn is the method that blocks until released is closed. Observe does so for every id but "quick".
	hangsIn  atomic.Value
	released chan struct{}
	hanging  atomic.Int32
}

func (f *fake) Client() events.Client   { return f.client }
func (f *fake) Open(host adapters.Host) { f.host = host }
func (f *fake) Close()                  {}

func (f *fake) enter(method string) {
	if f.hangsIn.Load() == method {
		f.hanging.Add(1)
		<-f.released
	}
}

func (f *fake) Survey(_ adapters.Depth, look *tail.Look) (found []adapters.Sighting) {
	f.enter("Survey")
	for _, entry := range look.List(f.dir) {
		found = append(found, adapters.Sighting{ID: events.SessionID(entry.Name()), Live: !strings.HasPrefix(entry.Name(), "old")})
	}
	return found
}

func (f *fake) Changed(path string) []events.SessionID {
	f.enter("Changed")
	return []events.SessionID{events.SessionID(filepath.Base(path))}
}

func (f *fake) Observe(id events.SessionID, cursor events.Cursor, _ events.Time) (adapters.Observation, error) {
	if id != "quick" {
		f.enter("Observe")
	}
	name, _ := os.ReadFile(filepath.Join(f.dir, string(id)))
	if len(name) == 0 || string(name) == string(cursor) {
		return adapters.Observation{}, nil
	}
	return adapters.Observation{Cursor: name, Found: true, Events: []events.Event{events.Described{Profile: events.Profile{Name: string(name)}}}}, nil
}

// rig is an observer of two clients, of which the first may hang.
type rig struct {
	*observer.Observer
	t             *testing.T
	ctx           context.Context
	hung, healthy *fake
	release       func()
	running       sync.WaitGroup
}

// open returns a rig that does not run yet.
func open(t *testing.T) *rig {
	t.Parallel()
	logger := slog.New(slog.DiscardHandler)
	st, err := store.Open(t.Context(), store.Options{Paths: paths.Under(t.TempDir()), Machine: "here", Logger: logger})
	livetest.Must(t, err)
	t.Cleanup(st.Close)
	eng, err := engine.Open(t.Context(), st, "here")
	livetest.Must(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), livetest.Timeout)
	r := &rig{
		t: t, ctx: ctx, healthy: &fake{client: events.Claude, dir: t.TempDir()},
		hung: &fake{client: events.Codex, dir: t.TempDir(), released: make(chan struct{})},
	}
	r.release = sync.OnceFunc(func() { close(r.hung.released) })
	r.Observer = observer.Open(observer.Options{Engine: eng, Adapters: []adapters.Adapter{r.hung, r.healthy}, Logger: logger})
	context.AfterFunc(ctx, r.release)
	t.Cleanup(func() {
		cancel()
		r.running.Wait()
		r.Close()
	})
	return r
}

func (r *rig) run() { r.running.Go(func() { r.Run(r.ctx) }) }

func (r *rig) write(f *fake, id, name string) {
	r.t.Helper()
	livetest.Must(r.t, os.WriteFile(filepath.Join(f.dir, id), []byte(name), 0o600))
}

func (r *rig) nameOf(id events.SessionID) string {
	return engine.Query(r.Engine, func(st *projections.State) string {
		s, _ := st.Session(id)
		return string(s.Name)
	})
}

func (r *rig) wantName(id events.SessionID, name string) {
	r.t.Helper()
	if got := r.nameOf(id); got != name || r.ctx.Err() != nil {
		r.t.Fatalf("the log names %s %q, want %q; the test's time: %v", id, got, name, r.ctx.Err())
	}
}

func (r *rig) awaitName(id events.SessionID, name string) {
	r.t.Helper()
	livetest.Must(r.t, r.Engine.Await(r.ctx, func() bool { return r.nameOf(id) == name }))
	r.wantName(id, name)
}

// hang blocks one method of the first client for more sessions than any pool has readers.
func (r *rig) hang(method string) {
	r.hung.hangsIn.Store(method)
	r.hung.host.Watch(r.hung.dir)
	for i := range 20 {
		r.write(r.hung, fmt.Sprint("live-", i), "live")
		r.write(r.hung, fmt.Sprint("old-", i), "old")
	}
	r.run()
	r.running.Go(func() { _ = r.Sync(r.ctx, adapters.All, func(bus.Scan) {}) })
	livetest.WaitFor(r.t, method+" to hang", func() bool { return r.hung.hanging.Load() > 0 })
}

func TestAHungClientDelaysNoOther(t *testing.T) {
	steps := map[string]func(r *rig){
		"a file event": func(r *rig) {
			r.healthy.host.Watch(r.healthy.dir)
			r.write(r.healthy, "worker", "first")
			r.awaitName("worker", "first")
		},
		"a refresh": func(r *rig) {
			for _, name := range []string{"new to the log", "known to the log"} {
				r.write(r.healthy, "worker", name)
				livetest.Must(r.t, r.Refresh(r.ctx, "worker"))
				r.wantName("worker", name)
			}
		},
		"a sync of one client": func(r *rig) {
			r.write(r.healthy, "worker", "live")
			r.write(r.healthy, "old-worker", "old")
			livetest.Must(r.t, r.Sync(r.ctx, adapters.All, func(bus.Scan) {}, events.Claude))
			r.wantName("worker", "live")
			r.wantName("old-worker", "old")
		},
	}
	for _, method := range []string{"Observe", "Survey", "Changed"} {
		for name, step := range steps {
			t.Run(name+" beside "+method, func(t *testing.T) {
				r := open(t)
				r.hang(method)
				step(r)
			})
		}
	}
}

func TestAnObservationIsLoggedWhileItsReaderHangsOnTheNext(t *testing.T) {
	r := open(t)
	r.hung.hangsIn.Store("Observe")
	r.write(r.hung, "quick", "read")
	for _, id := range []events.SessionID{"before", "quick", "after"} {
		r.hung.host.Touch(id)
	}
	r.run()
	r.awaitName("quick", "read")
}

func TestASyncOfAllClientsWaitsForAHungOne(t *testing.T) {
	r := open(t)
	r.hang("Observe")
	var reports []bus.Scan
	livetest.Must(t, r.Sync(r.ctx, adapters.All, func(scan bus.Scan) {
		reports = append(reports, scan)
		r.release()
	}))
	if !slices.Contains(reports, bus.Scan{Total: 40}) {
		t.Errorf("while 40 sessions were unread, it reported %v", reports)
	}
	for i := range 20 {
		r.wantName(events.SessionID(fmt.Sprint("live-", i)), "live")
		r.wantName(events.SessionID(fmt.Sprint("old-", i)), "old")
	}
}

func TestARefreshOfAnUnknownIDWaitsForAHungClient(t *testing.T) {
	r := open(t)
	r.hung.hangsIn.Store("Observe")
	r.write(r.hung, "thread", "read")
	ctx, cancel := context.WithCancel(r.ctx)
	refreshed := make(chan error, 1)
	r.running.Go(func() { refreshed <- r.Refresh(ctx, "thread") })
	livetest.WaitFor(t, "Observe to hang", func() bool { return r.hung.hanging.Load() > 0 })
	cancel()
	if err := <-refreshed; !errors.Is(err, context.Canceled) {
		t.Errorf("with the session unread, Refresh returned %v", err)
	}
	r.wantName("thread", "")
	r.release()
	livetest.Must(t, r.Refresh(r.ctx, "thread"))
	r.wantName("thread", "read")
}
