package daemon

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/service"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/projections"
)

// reloader puts changed settings into effect. It is safe for concurrent use.
type reloader struct {
	opts Options
	svc  *service.Service
	// changed tells the keeper that there are new settings.
	changed chan struct{}
	monitor monitor

	mu sync.Mutex
	// last is the reading that is in effect.
	last config.Reading
}

func newReloader(opts Options, svc *service.Service) *reloader {
	return &reloader{opts: opts, svc: svc, changed: make(chan struct{}, 1), monitor: monitor{svc: svc}, last: config.Reading{Config: &opts.Config}}
}

// reload returns once the settings that were on disk at the call are in effect, or have turned out to be bad.
func (r *reloader) reload() config.Reading {
	defer r.monitor.follow()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.opts.Reread == nil {
		return r.last
	}
	now := r.opts.Reread()
	if now.Config != r.last.Config && !reflect.DeepEqual(now.Config, r.last.Config) {
		if err := r.apply(*now.Config); err != nil {
			now = r.last
			now.Problem = fmt.Errorf("the new settings cannot be stored: %w", err)
		}
	}
	if now.Problem != nil && (r.last.Problem == nil || r.last.Problem.Error() != now.Problem.Error()) {
		r.opts.Logger.Error("the settings cannot be used, so the last good ones stay", "cause", now.Problem)
	}
	r.last = now
	return now
}

// apply puts settings into effect, or else changes nothing.
func (r *reloader) apply(next config.Config) error {
	waiting := r.needRestart(&next)
	next.Machine, next.Port = r.opts.Config.Machine, r.opts.Config.Port
	// The log must say since when a folder is watched before it has any of that folder's history.
	if err := r.svc.Reconfigure(next); err != nil {
		return err
	}
	if r.opts.LogLevel != nil {
		r.opts.LogLevel.Set(next.LogLevel)
	}
	r.opts.Logger.Info("the settings have changed")
	if len(waiting) > 0 {
		r.opts.Logger.Warn("a setting takes effect only at the next start", "keys", waiting)
	}
	for _, client := range catalog.Clients {
		if to, known := adapterOptions(r.opts, &next, client); known {
			if from, _ := adapterOptions(r.opts, r.last.Config, client); !reflect.DeepEqual(from, to) {
				r.svc.Observer.Replace(client.New(to))
			}
		}
	}
	select {
	case r.changed <- struct{}{}:
	default:
	}
	return nil
}

// needRestart lists the keys that the daemon cannot change while it runs, and that have another value in c.
func (r *reloader) needRestart(c *config.Config) []string {
	keys := []string{}
	if c.Machine != r.opts.Config.Machine {
		keys = append(keys, "machine")
	}
	if c.Port != r.opts.Config.Port {
		keys = append(keys, "port")
	}
	return keys
}

// measure returns the daemon's metrics and health.
func (r *reloader) measure() projections.Measurement {
	r.mu.Lock()
	bad := r.last.Problem != nil
	r.mu.Unlock()
	return r.svc.Measure(bad)
}

// Reload implements [service.Settings].
func (r *reloader) Reload() { r.reload() }

// Describe implements [service.Settings].
func (r *reloader) Describe(status *bus.Status) {
	now := r.reload()
	status.Metrics = r.monitor.follow()
	status.PassEnv = passedVariables(r.opts.Env, now.Config)
	status.Config = bus.ConfigStatus{Path: r.opts.Paths.ConfigFile(), NeedsRestart: r.needRestart(now.Config), Values: map[string]string{}}
	for _, setting := range now.Settings {
		status.Config.Values[setting.Key] = setting.Value
	}
	if now.Problem != nil {
		status.Config.Problem = bus.Text(now.Problem.Error())
	}
}
