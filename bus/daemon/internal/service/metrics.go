package service

import (
	"context"
	"sync"

	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/projections"
)

// tally counts what the daemon's commits have ended.
type tally struct {
	mu sync.Mutex
	projections.Tally
}

func (t *tally) add(changes projections.Changes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Add(changes.Ends)
}

func (t *tally) metrics() []*projections.Metric {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.Metrics()
}

// Measure returns the daemon's metrics and health as the log has them. It reads no client's files, and asks the hub nothing.
func (s *Service) Measure(badConfig bool) projections.Measurement {
	unmended := s.Engine.Mend(store.LogOnly)
	damage, unread := s.Store.Report.Findings()
	facts := projections.DaemonFacts{
		StoreDamaged: unmended != nil || unread != nil || len(damage) > 0 || s.Engine.Writable.Err() != nil,
		Disk:         s.disk(), BadConfig: badConfig, Hub: s.hubStatus(context.Background()), Tally: s.tally.metrics(),
	}
	return engine.Query(s.Engine, func(st *projections.State) projections.Measurement { return st.Measure(facts, engine.Now()) })
}
