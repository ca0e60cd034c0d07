package service

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/taskgit"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("add_tasks", (*request).addTasks) }

func (r *request) addTasks(ctx context.Context, request bus.AddTasksRequest) (answer bus.AddedTasks, err error) {
	add := projections.AddTasks{
		Key: r.Key, Request: request, By: r.sender(ctx), Commands: r.Config().Commands,
		Path: r.Caller.Env["PATH"], Worktrees: r.worktrees(), Disk: r.disk(),
	}
	if add.Prospects, err = r.prospectsFor(ctx, request); err != nil {
		return answer, err
	}
	survey := taskgit.NewSurvey(ctx, r.commandEnv(add.Path))
	for _, task := range request.Tasks {
		ground := projections.Ground{NoRepo: "the caller's folder is not known; give the repository's full path"}
		if dir := r.folder(ctx, cmp.Or(task.Repo, ".")); dir != "" {
			ground = survey.Ground(dir, task)
		}
		add.Grounds = append(add.Grounds, ground)
	}
	if err := context.Cause(ctx); err != nil {
		return answer, err
	}
	var agents [][]events.Agent
	var warnings []string
	if err := r.withClients(func() error {
		warnings = query(r.Service, (*projections.State).TaskWarnings, add)
		return r.Engine.CommitAndRead(add, func(st *projections.State) {
			answer = st.AddedTasks(add)
			for _, task := range request.Tasks {
				agents = append(agents, st.AgentsFor(task))
			}
		})
	}); err != nil {
		return bus.AddedTasks{}, err
	}
	for _, warning := range append(warnings, r.foresee(survey, add, answer.Tasks, agents)...) {
		if !slices.Contains(answer.Warnings, warning) {
			answer.Warnings = append(answer.Warnings, warning)
		}
	}
	return answer, nil
}

// foresee says what is sure to stop the unfinished ones among some tasks. It asks once for each repository, and for each profile there.
func (s *Service) foresee(survey *taskgit.Survey, add projections.AddTasks, tasks []bus.Task, agents [][]events.Agent) (warnings []string) {
	asked := map[string][]events.AgentName{}
	for i, task := range tasks {
		if task.State.Final() || task.Machine != s.machine() {
			continue
		}
		repo := add.Grounds[i].Repo
		if _, known := asked[repo]; !known {
			asked[repo], warnings = nil, append(warnings, survey.Foresee(repo)...)
		}
		for _, agent := range agents[i] {
			if slices.Contains(asked[repo], agent.Profile) {
				continue
			}
			asked[repo] = append(asked[repo], agent.Profile)
			client, job, err := s.job(agent.Profile, add.Path)
			job.Dir, job.Repo, job.Name = cmp.Or(string(task.Worktree), filepath.Join(add.Worktrees, task.Name)), repo, task.Name
			_, job.Terminal = s.Runs.Tmux(job)
			if worker, can := s.Observer.Adapter(client).(adapters.Worker); can && err == nil {
				for _, warning := range worker.Foresee(job) {
					warnings = append(warnings, job.Secrets().Conceal(warning))
				}
			} else {
				warnings = append(warnings, fmt.Sprintf("The agent profile %s cannot work on a task; choose another.", agent.Profile))
			}
		}
	}
	return warnings
}
