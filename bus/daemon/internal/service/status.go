package service

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("status", (*request).status)
	handle("rebuild", (*request).rebuild)
	handle("env", func(r *request, _ context.Context, _ struct{}) (bus.Env, error) { return r.Endpoint(), nil })
	handle("stop", func(r *request, _ context.Context, _ struct{}) (struct{}, error) {
		r.Stop()
		return struct{}{}, nil
	})
}

// statusPatience is how long status waits for a scan.
const statusPatience = bus.Duration(2 * time.Second)

// Endpoint says how the daemon is reached.
func (s *Service) Endpoint() bus.Env {
	return bus.Env{NatsURL: s.Store.URL(), NkeyFile: s.Paths.UserKey(), Machine: s.machine()}
}

func (r *request) status(ctx context.Context, _ struct{}) (bus.Status, error) {
	limited, cancel := within(ctx, statusPatience)
	defer cancel()
	if err := r.Observer.Sync(limited, adapters.All, func(bus.Scan) {}); err != nil && !errors.Is(err, errTimedOut) {
		return bus.Status{}, err
	}
	unmended := r.Engine.Mend(store.WithViews)
	problems, unread := r.Store.Report.Findings()
	extent, err := r.Store.Log.Extent(ctx)
	if failure := errors.Join(unmended, unread); failure != nil {
		problems = append(problems, failure.Error())
	} else if err != nil {
		return bus.Status{}, err
	}
	health := engine.Query(r.Engine, (*projections.State).Health)
	status := bus.Status{
		PID: os.Getpid(), Version: r.Version, Machine: r.machine(), Hub: r.hubStatus(ctx), StartedAt: projections.TimeOf(events.At(r.started)),
		Scan: r.Observer.Scan(), Sessions: health.Sessions, PendingMessages: health.PendingMessages, Damage: health.Damage,
		Alerts: engine.Query(r.Engine, (*projections.State).AlertTargets),
		Store: bus.StoreStatus{
			Path: r.Store.Dir, Format: events.Version, Frames: extent.Frames, Bytes: r.Store.Size(),
			FreeBytes: r.disk().Free, Problems: append(append([]string{}, problems...), health.Problems...),
		},
	}
	r.Settings.Describe(&status)
	for _, adapter := range r.Observer.Adapters() {
		report := adapter.Report()
		status.Clients = append(status.Clients, bus.ClientStatus{
			Client: adapter.Client(), TestedVersion: report.Tested,
			Folders: append([]string{}, report.Folders...), Found: append([]string{}, report.Found...),
			Problems: append(append([]string{}, report.Problems...), r.Observer.Problems(adapter.Client())...),
		})
	}
	return status, nil
}

func (r *request) rebuild(ctx context.Context, request bus.RebuildRequest) (bus.Status, error) {
	err := r.sync(ctx, adapters.All)
	if err == nil {
		err = r.Engine.Rebuild(ctx)
	}
	if err == nil && request.DismissDamage {
		err = errors.Join(r.commit(projections.DismissDamage{}), r.Store.Report.Dismiss())
	}
	if err == nil && request.Rescan {
		err = r.commit(projections.RescanAll{})
		r.Observer.TouchAll()
	}
	if err == nil {
		err = r.sync(ctx, adapters.All)
	}
	if err != nil {
		return bus.Status{}, err
	}
	return r.status(ctx, struct{}{})
}
