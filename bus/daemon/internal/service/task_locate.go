package service

import (
	"context"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus/daemon/internal/taskgit"
	"github.com/ccbus/ccbus/projections"
)

// locate also looks which clients are installed for the task, as adding one does.
func (s *Service) locate(ctx context.Context, e projections.Locate) projections.Command {
	result := s.taskGit.Locate(ctx, e, s.commandEnv(e.Path), taskgit.Places{Repos: s.Config().Repos, Clones: s.Paths.Clones()})
	if _, found := result.(projections.Located); found {
		s.config.logging.Lock()
		defer s.config.logging.Unlock()
		s.config.path = e.Path
		s.warn(e, s.logSettings())
	}
	return result
}

// trustPoll is how often a client's settings are read while a task waits for trust.
const trustPoll = 2 * time.Second

func (s *Service) awaitTrust(ctx context.Context, e projections.AwaitTrust) projections.Command {
	for {
		seen := projections.TrustSeen{Site: e.Site}
		// A profile that cannot work starts no worker, and the task's next steps say so.
		client, job, err := s.job(e.Agent, e.Path)
		if worker, can := s.Observer.Adapter(client).(adapters.Worker); can && err == nil {
			job.Repo, job.Dir = e.Repo, e.Worktree
			seen.Distrust = job.Secrets().Conceal(worker.Distrust(job))
		}
		if seen.Distrust == "" || !e.Waits {
			return seen
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(trustPoll):
		}
	}
}
