package service

import (
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Config returns the settings that are in effect. They change while the daemon runs, so
// call it at each use and keep nothing of it. The result is shared, and must not be changed.
func (s *Service) Config() *config.Config { return s.config.Load() }

// configure logs the settings that rules go by, with those of a membership unless that is nil.
func (s *Service) configure(m *link.Membership) error {
	c := s.Config()
	settings := events.Settings{
		TTL:               events.MillisOf(c.TTL),
		StallAfter:        events.MillisOf(c.StallAfter),
		AdoptPeerMessages: c.AdoptPeerMessages,
		OwnName:           bus.Machine(c.Machine),
		Accounts:          accountsOf(c),
	}
	if m != nil {
		settings.AcceptFrom = m.AcceptFrom
	}
	return s.commit(projections.Configure(settings))
}
