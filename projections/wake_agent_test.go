package projections_test

import (
	"strings"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// setProfiles adds profiles to the settings, each given as NAME:CLIENT:FOLDER.
func (s *scenario) setProfiles(profiles []string) {
	settings := s.state.Settings
	settings.Agents = nil
	for _, profile := range profiles {
		w := strings.Split(profile, ":")
		settings.Agents = append(settings.Agents, events.Agent{Profile: events.AgentName(w[0]), Account: events.Account{Client: events.Client(w[1]), Dir: w[2]}, Max: 1})
	}
	s.decide(projections.Configure(settings))
}
