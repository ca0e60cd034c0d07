package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// statusPatience is how long status waits for a scan.
const statusPatience = bus.Duration(2 * time.Second)

// Endpoint says how the daemon is reached.
func (s *Service) Endpoint() bus.Env {
	return bus.Env{NatsURL: s.Store.URL(), NkeyFile: s.Paths.UserKey(), Machine: s.machine()}
}

// Env answers env.
func (s *Service) Env(context.Context, Call, struct{}) (bus.Env, error) { return s.Endpoint(), nil }

// Status answers status.
func (s *Service) Status(ctx context.Context, _ Call, _ struct{}) (bus.Status, error) {
	limited, cancel := within(ctx, statusPatience)
	defer cancel()
	if err := s.sync(limited, Call{}, adapters.All); err != nil && !errors.Is(err, errTimedOut) {
		return bus.Status{}, err
	}
	extent, err := s.Store.Log.Extent(ctx)
	if err != nil {
		return bus.Status{}, err
	}
	health := engine.Query(s.Engine, (*projections.State).Health)
	status := bus.Status{
		PID: os.Getpid(), Version: s.Version, Machine: s.machine(), Hub: s.hubStatus(ctx), StartedAt: projections.TimeOf(events.At(s.started)),
		Scan: s.Observer.Scan(), Sessions: health.Sessions, PendingMessages: health.PendingMail, Damage: health.Damage, PassEnv: s.PassEnv,
		Store: bus.StoreStatus{Path: s.Store.Dir(), Format: events.Version, Frames: extent.Frames, Bytes: s.Store.Size(), Problems: s.Engine.Problems()},
	}
	status.Store.FreeBytes, _ = s.Store.Free() // Zero is not known.
	for _, id := range slices.Sorted(maps.Keys(health.Missing)) {
		status.Store.Problems = append(status.Store.Problems, fmt.Sprintf(
			"the log of session %s has a gap of %d frames; its transcript was read again, but mail that was only in them is lost", id, health.Missing[id]))
	}
	for _, adapter := range s.Observer.Adapters {
		report := adapter.Report()
		status.Clients = append(status.Clients, bus.ClientStatus{
			Client: adapter.Client(), TestedVersion: report.Tested,
			Folders: append([]string{}, report.Folders...), Found: append([]string{}, report.Found...),
			Problems: append(append([]string{}, report.Problems...), s.Observer.Problems(adapter.Client())...),
		})
	}
	return status, nil
}

// Rebuild answers rebuild.
func (s *Service) Rebuild(ctx context.Context, call Call, request bus.RebuildRequest) (bus.Status, error) {
	err := s.sync(ctx, call, adapters.All)
	if err == nil {
		err = s.Engine.Rebuild(ctx)
	}
	if err == nil && request.Rescan {
		err = s.Engine.Commit(func(st *projections.State, _ events.Time) (list []events.Frame, _ error) {
			for view := range st.Views() {
				list = append(list, engine.Frame(view.SessionID, events.Rescanned{}))
			}
			return list, nil
		})
		s.Observer.TouchAll()
	}
	if err == nil {
		err = s.sync(ctx, call, adapters.All)
	}
	if err != nil {
		return bus.Status{}, err
	}
	return s.Status(ctx, call, struct{}{})
}
