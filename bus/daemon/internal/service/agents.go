package service

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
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

// withClients runs a step that goes by the profiles, once the log says which clients are installed for the caller.
// Another caller's PATH does not come between the two.
func (r *request) withClients(step func() error) error {
	if r.member.Remote {
		return r.withClientsOn(nil, step)
	}
	return r.withClientsOn(new(r.Caller.Env["PATH"]), step)
}

// withClientsOn is withClients for a PATH, or if that is nil for the last caller's.
func (s *Service) withClientsOn(path *string, step func() error) error {
	s.config.logging.Lock()
	defer s.config.logging.Unlock()
	if path != nil {
		s.config.path = *path
	}
	if err := s.logSettings(); err != nil {
		return err
	}
	return step()
}

// withAgent is withClients for a step that goes by the profiles only if it names one.
func (r *request) withAgent(agent events.AgentName, step func() error) error {
	if agent == "" {
		return step()
	}
	return r.withClients(step)
}

// agentsOf lists the profiles for the rules. Without any in the settings, those of the clients that are installed come
// first, and then those that tasks need, which may have been added with another PATH.
func (s *Service) agentsOf(c *config.Config) (agents []events.Agent) {
	var clients []string
	if len(c.Agents) == 0 {
		var needed []string
		for _, profile := range c.Profiles(catalog.Names()...) {
			if _, err := s.commandEnv(s.config.path).LookPath(profile.Command); err == nil {
				clients = append(clients, profile.Client)
			} else if query(s, (*projections.State).NeedsProfile, profile.Client) {
				needed = append(needed, profile.Client)
			}
		}
		clients = append(clients, needed...)
	}
	for _, p := range c.Profiles(clients...) {
		agents = append(agents, events.Agent{Profile: events.AgentName(p.Name), Account: events.Account{Client: events.Client(p.Client), Dir: p.Dir}, Max: p.Max})
	}
	return agents
}
