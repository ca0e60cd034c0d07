package doctor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/events"
)

// unknownValue stands for the value of a variable that only the daemon has.
const unknownValue = "?"

// likeDaemons returns this shell's variables, in which those of passEnv are set only if the daemon has them.
func likeDaemons(env adapters.Environment, passed []bus.PassedVariable) adapters.Environment {
	for _, v := range passed {
		value := cmp.Or(env.Get(v.Name), unknownValue)
		if env = env.Without(v.Name); v.IsSet {
			env = env.With(v.Name + "=" + value)
		}
	}
	return env
}

// checkAgents says what would stop a worker of each profile, for a task that is added from this shell. accounts are the daemon's.
func (r *report) checkAgents(settings config.Config, from catalog.Heritage, accounts []bus.Account, terminal bool) {
	before := len(*r)
	for i, profile := range settings.Profiles(catalog.Names()...) {
		client, _ := catalog.Named(events.Client(profile.Client))
		given := len(settings.Agents) > 0
		// This shell may name another first folder than the daemon has.
		if first := slices.IndexFunc(accounts, func(a bus.Account) bool { return a.Client == client.Name }); first >= 0 && (!given || settings.Agents[i].Dir == "") {
			profile.Dir = accounts[first].Dir
		}
		job := adapters.Job{
			Account: profile.Dir, Command: profile.Command, Args: profile.Args, Env: from.ForWorker(client, profile.Dir, "", profile.Env), Terminal: terminal,
		}
		if _, err := job.Program(); err == nil {
			r.checkAgent(profile, client, job)
		} else if given {
			r.add(severityWarning, "agent_program", fmt.Sprintf("The profile %s runs %s, which is no program that this shell finds.", profile.Name, profile.Command),
				fmt.Sprintf("Install %s, or give its path as the profile's command.", client.Title))
		}
	}
	if len(*r) == before {
		r.add(severityWarning, "agent_none", "This shell finds no client's program, so a task that it adds has no worker.",
			"Install "+catalog.Titles("or")+", or give its path with `ccbus config set CLIENT.command PATH`.")
	}
}

func (r *report) checkAgent(profile config.Agent, client adapters.Declaration, job adapters.Job) {
	if info, err := os.Stat(job.Account); err != nil || !info.IsDir() {
		r.add(severityWarning, "agent_folder", fmt.Sprintf("The profile %s is for the account in %s, which is no folder.", profile.Name, job.Account),
			fmt.Sprintf("Correct the profile's dir, or sign in there: run `%s` with %s set to that folder.", client.Command, client.DirVariable))
		return
	}
	var obstacles []string
	if worker, works := client.New(adapters.Options{Dirs: []string{job.Account}, Command: job.Command, Env: job.Env}).(adapters.Worker); works {
		// What depends on a value that is not known is not sure.
		without := job
		without.Env = slices.DeleteFunc(slices.Clone(job.Env), func(pair string) bool { return strings.HasSuffix(pair, "="+unknownValue) })
		regardless := worker.Foresee(without)
		obstacles = slices.DeleteFunc(worker.Foresee(job), func(obstacle string) bool { return !slices.Contains(regardless, obstacle) })
	}
	for _, obstacle := range obstacles {
		r.add(severityWarning, "agent_blocked", "A worker of the profile "+profile.Name+" is sure to be stopped.", strings.TrimSuffix(job.Secrets().Conceal(obstacle), ".")+".")
	}
	if len(obstacles) == 0 {
		r.add(severityOK, "agent_found", fmt.Sprintf("The profile %s runs up to %s of %s, in %s.", profile.Name, display.Count(profile.Max, "worker"), client.Title, job.Account), "")
	}
}
