package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// scheduler shares out the places for workers and the turns at a base, in the order in which the tasks were added.
type scheduler struct{}

func (scheduler) Key() events.EffectKey     { return "scheduler" }
func (scheduler) Session() events.SessionID { return "" }

func (scheduler) plan(a *agenda) {
	holders, busy := map[events.AgentName][]*task{}, map[landingPlace]bool{}
	for _, t := range a.Tasks {
		if t.holdsPlace() {
			holders[t.Crew.Agent.Profile] = append(holders[t.Crew.Agent.Profile], t)
		}
		if t.Work.HasTurn || t.Work.MayHaveLanded && !t.isOver() {
			busy[t.landingPlace()] = true
		}
	}
	for _, t := range a.Tasks {
		switch {
		case a.taken:
			return
		case t.Paused || !t.in(queued, inLine) || !a.pauseIsOver(t) || !a.mayActFor(t.By):
		case t.Phase == queued && a.unmet(t) == nil && a.runsOutside(t) == nil:
			a.planPlace(t, holders)
		case t.Phase == inLine && !busy[t.landingPlace()] && t.Work.Passed:
			a.tellAt(a.now, t.move(landing))
		case t.Phase == inLine && !busy[t.landingPlace()]:
			a.tellAt(a.now, t.move(staging))
		}
	}
}

// planPlace gives a task a place, or frees one whose worker only waits.
func (a *agenda) planPlace(t *task, holders map[events.AgentName][]*task) {
	choice := a.chooseAgents(t, a.now)
	if choice.resetsAt != 0 {
		a.reached(choice.resetsAt)
	} else if len(choice.agents) == 0 && a.takeIfDue(a.now) {
		a.failTask(t, bus.TaskWorkerFailed, a.noAgentFor(t))
	}
	for _, agent := range choice.agents {
		if len(holders[agent.Profile]) < agent.Max {
			a.assign(t, agent)
		}
	}
	for _, agent := range choice.agents {
		leaving := slices.ContainsFunc(holders[agent.Profile], func(h *task) bool { return h.Crew.Worker != nil && h.atWork() == nil })
		if idle := firstOf(holders[agent.Profile], a.canGiveWay); idle != nil && !leaving {
			a.tellAt(a.now, events.TaskWorkerDismissed{OfTask: idle.of()}, idle.note("its worker only waits, and is stopped to make room for %s", t.Name))
		}
	}
}

func (a *agenda) assign(t *task, agent events.Agent) {
	if !a.takeIfDue(a.now) {
		return
	}
	a.tell(events.TaskAssigned{OfTask: t.of(), Agent: agent, Resume: a.resumes(t, agent)}, t.move(t.placedPhase()))
	if last := t.Crew.Agent.Profile; last != "" && last != agent.Profile {
		a.tell(t.note("the profile %s takes over from %s", agent.Profile, last))
	}
}

// canGiveWay reports whether a task's worker can be stopped with nothing lost, and would otherwise hold its place until a person comes.
func (st *State) canGiveWay(t *task) bool {
	s := st.workerSession(t)
	return t.atWork() != nil && s != nil && s.IsDrained && (t.Paused || t.Status.Need == needAnswer)
}

// resumes reports whether a worker of a profile goes on with the task's last session.
func (st *State) resumes(t *task, agent events.Agent) bool {
	s, last := st.workerSession(t), t.Crew.Agent
	return t.Crew.Resumable && s != nil && !s.Presence.Unresumable && agent.Profile == last.Profile && agent.Account == last.Account
}

// AgentsFor returns the profiles that a new task may use, first choice first.
func (st *State) AgentsFor(spec bus.TaskSpec) []events.Agent { return st.agents(spec.Agents, "") }

// agents returns the named profiles that exist. With no names it returns those of a client, by default the first profile's.
func (st *State) agents(names []events.AgentName, client events.Client) (list []events.Agent) {
	all := st.Settings.Agents
	for _, name := range names {
		if i := slices.IndexFunc(all, func(a events.Agent) bool { return a.Profile == name }); i >= 0 {
			list = append(list, all[i])
		}
	}
	for _, agent := range all {
		if len(names) == 0 && agent.Account.Client == cmp.Or(client, st.firstClient()) {
			list = append(list, agent)
		}
	}
	return list
}

func (st *State) firstClient() events.Client {
	if len(st.Settings.Agents) == 0 {
		return ""
	}
	return st.Settings.Agents[0].Account.Client
}

// NeedsProfile reports whether a task that is not done may go on with the profile that is named for a client.
func (st *State) NeedsProfile(client string) bool {
	return slices.ContainsFunc(st.Tasks, func(t *task) bool {
		byDefault := len(t.Terms.Agents) == 0 && string(cmp.Or(t.Crew.Agent.Account.Client, t.Client)) == client
		return t.Away == nil && t.End.State != bus.TaskDone && (byDefault || slices.Contains(t.Terms.Agents, events.AgentName(client)))
	})
}

// agentChoice is the profiles that may take a task now, first choice first, and the next time at which another may.
type agentChoice struct {
	agents   []events.Agent
	resetsAt events.Time
}

// chooseAgents keeps a task with its session unless that is at a limit for longer than the task's patience. A profile whose worker
// was given up is not used again, but that the only one gets a second session.
func (st *State) chooseAgents(t *task, now events.Time) (choice agentChoice) {
	all := st.agents(t.Terms.Agents, cmp.Or(t.Crew.Agent.Account.Client, t.Client))
	usable := slices.DeleteFunc(slices.Clone(all), func(a events.Agent) bool { return slices.Contains(t.Crew.GivenUp, a.Profile) })
	if len(usable) == 0 && len(t.Crew.GivenUp) == 1 {
		usable = all
	}
	if i := slices.IndexFunc(usable, func(a events.Agent) bool { return st.resumes(t, a) }); i >= 0 && !st.outOfPatience(t, now) {
		usable = usable[i : i+1]
	}
	for _, agent := range usable {
		if until := st.limitedUntil(t, agent, now); until > now {
			choice.resetsAt = choice.resetsAt.Sooner(until)
		} else {
			choice.agents = append(choice.agents, agent)
		}
	}
	return choice
}

// limitedUntil returns when a profile may next be tried for a task. A limit that names no reset is tried less often the longer it has lasted.
func (st *State) limitedUntil(t *task, agent events.Agent, now events.Time) (until events.Time) {
	if s := st.workerSession(t); t.Crew.Resumable && s != nil && s.limited() && agent.Account == t.Crew.Agent.Account && s.Limit.At > t.LimitsLiftedAt {
		until = s.Limit.Until
	}
	if known := st.account(agent.Account); known != nil && len(known.Limits.Hits) > 0 {
		last := known.Limits.Hits[len(known.Limits.Hits)-1].At
		if o, limited := known.Limits.current(now); limited && last > t.LimitsLiftedAt {
			until = max(until, cmp.Or(o.until, last.Add(min(max(last.Sub(o.since), noResetProbe), lastProbe))))
		}
	}
	return until
}

// outOfPatience reports whether the account of a task's session is at a limit that the task does not wait out. A limit that
// has outlasted one try without naming a reset counts as one.
func (st *State) outOfPatience(t *task, now events.Time) bool {
	s, until := st.workerSession(t), st.limitedUntil(t, t.Crew.Agent, now)
	return until.Sub(now) > t.Terms.Patience.Std() || until > now && s != nil && s.Limit.HitsWithoutReset > 1 && s.Limit.ResetsAt == 0
}

func (st *State) noAgentFor(t *task) string {
	switch {
	case len(t.Crew.GivenUp) > 0:
		return t.Crew.LastMishap
	case len(t.Terms.Agents) > 0:
		return fmt.Sprintf("config.yaml no longer has the profile %s", t.Terms.Agents[0])
	}
	return "there is no agent profile for it: install a client, or add one to `agents` in config.yaml"
}
