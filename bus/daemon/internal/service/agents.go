package service

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Heritage returns what a daemon with some variables, folders and settings hands on to the programs that it starts.
func Heritage(env []string, p paths.Paths, c *config.Config) catalog.Heritage {
	return catalog.Heritage{Env: env, Pass: c.PassEnv, Home: p.Home()}
}

// commandEnv returns the environment of a task's commands, and of git. path is the PATH of whoever added the task.
func (s *Service) commandEnv(path string) adapters.Environment {
	return Heritage(s.Env, s.Paths, s.Config()).ForCommand(path)
}

// job returns a profile's client, and a job that has the profile's Account, Command, Args and Env.
// Its error is an [adapters.ErrCannotWork].
func (s *Service) job(agent events.AgentName, path string) (events.Client, adapters.Job, error) {
	c := s.Config()
	for _, profile := range c.Profiles(catalog.Names()...) {
		if client, known := catalog.Named(events.Client(profile.Client)); known && profile.Name == string(agent) {
			return client.Name, adapters.Job{
				Account: profile.Dir, Command: profile.Command, Args: slices.Clone(profile.Args),
				Env: Heritage(s.Env, s.Paths, c).ForWorker(client, profile.Dir, path, profile.Env),
			}, nil
		}
	}
	return "", adapters.Job{}, fmt.Errorf("%w: config.yaml has no agent profile %q", adapters.ErrCannotWork, agent)
}

// wakeProfile returns the profile that a wake names, which the settings may have changed since it was asked for.
func (s *Service) wakeProfile(delivery events.Delivery) (*adapters.Job, error) {
	client, job, err := s.job(delivery.Agent, delivery.Path)
	if err == nil && client != query(s, (*projections.State).Current, delivery.To).Client {
		err = fmt.Errorf("the profile %s is now for another client", delivery.Agent)
	}
	if err != nil {
		return nil, adapters.NotDelivered(err)
	}
	return &job, nil
}

// noticeClients logs which clients are installed for a caller with some PATH. Call it before a decision that goes by the profiles.
func (s *Service) noticeClients(path string) error {
	s.config.logging.Lock()
	defer s.config.logging.Unlock()
	s.config.path = path
	return s.logSettings()
}

// agentsOf lists the profiles for the rules. Without any in the settings, those of the clients that are installed come
// first, and then those that were logged before, since a task that was added with another PATH may be using them.
func (s *Service) agentsOf(c *config.Config) (agents []events.Agent) {
	var clients []string
	if len(c.Agents) == 0 {
		for _, profile := range c.Profiles(catalog.Names()...) {
			if _, err := s.commandEnv(s.config.path).LookPath(profile.Command); err == nil {
				clients = append(clients, profile.Client)
			}
		}
		for _, last := range engine.Query(s.Engine, func(st *projections.State) []events.Agent { return st.Settings.Agents }) {
			if client := string(last.Account.Client); string(last.Profile) == client && !slices.Contains(clients, client) {
				clients = append(clients, client)
			}
		}
	}
	for _, p := range c.Profiles(clients...) {
		agents = append(agents, events.Agent{Profile: events.AgentName(p.Name), Account: events.Account{Client: events.Client(p.Client), Dir: p.Dir}, Max: p.Max})
	}
	return agents
}
