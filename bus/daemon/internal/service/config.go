package service

import (
	"sync"
	"sync/atomic"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Settings follows the files that the settings come from.
type Settings interface {
	// Reload returns once the settings that are on disk are in effect, or have turned out to be bad.
	Reload()
	// Describe fills in what a status says of the settings.
	Describe(*bus.Status)
}

// configuration is what the daemon goes by.
type configuration struct {
	current atomic.Pointer[config.Config]
	// logging is held while the settings are logged, and guards trust, which comes from the membership.
	logging sync.Mutex
	trust   projections.Trust
	// path, which logging guards too, is the PATH that clients were last looked for on. Empty is the daemon's.
	path string
}

// Config returns the settings that are in effect. They change while the daemon runs, so
// call it at each use and keep nothing of it. The result is shared, and must not be changed.
func (s *Service) Config() *config.Config { return s.config.current.Load() }

// Reconfigure puts other settings into effect, unless they cannot be logged.
func (s *Service) Reconfigure(c config.Config) error {
	s.config.logging.Lock()
	defer s.config.logging.Unlock()
	last := s.config.current.Swap(&c)
	err := s.logSettings()
	if err != nil {
		s.config.current.Store(last)
	}
	return err
}

// configure logs the settings, with those of a membership unless that is nil.
func (s *Service) configure(m *link.Membership) error {
	s.config.logging.Lock()
	defer s.config.logging.Unlock()
	if s.config.trust = (projections.Trust{}); m != nil {
		s.config.trust = m.Trust
	}
	return s.logSettings()
}

// logSettings logs the settings that rules go by.
func (s *Service) logSettings() error {
	c := s.Config()
	settings := events.Settings{
		TTL:               events.MillisOf(c.TTL),
		StallAfter:        events.MillisOf(c.StallAfter),
		AdoptPeerMessages: c.AdoptPeerMessages,
		OwnName:           bus.Machine(c.Machine),
		Alerts:            alertTargets(c),
		Accounts:          accountsOf(c),
		Agents:            s.agentsOf(c),
	}
	settings.AcceptFrom, settings.TasksFrom = s.config.trust.AcceptFrom, s.config.trust.TasksFrom
	return s.commit(projections.Configure(settings))
}
