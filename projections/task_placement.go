package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A task gets its machine when it is added, so that nothing waits for its sender afterwards.

// Workload is the part of a heartbeat by which tasks are placed.
type Workload struct {
	Workers []bus.WorkerRoom `json:"workers,omitempty"`
	// Tasks counts the machine's tasks that have a worker or will want one, by the machine that added them.
	Tasks map[bus.Machine]int `json:"tasks,omitempty"`
}

// AddedTo returns a member with its workers and its count of tasks.
func (w Workload) AddedTo(m bus.Member) bus.Member {
	m.Workers, m.Tasks = append([]bus.WorkerRoom{}, w.Workers...), 0
	for _, count := range w.Tasks {
		m.Tasks += count
	}
	return m
}

// wantsWorker reports whether a task will go on without a person.
func (t *task) wantsWorker() bool {
	return !t.isOver() && !t.Paused && !t.Status.Blocked && (t.Status.Need == "" || t.holdsPlace())
}

// Workload describes this machine's profiles and tasks.
func (st *State) Workload(now events.Time) Workload {
	w, busy := Workload{Tasks: map[bus.Machine]int{}}, map[events.AgentName]int{}
	for _, t := range st.Tasks {
		if t.holdsPlace() {
			busy[t.Crew.Agent.Profile]++
		}
		if t.Away == nil && t.wantsWorker() {
			w.Tasks[t.addedOn(st)]++
		}
	}
	for _, a := range st.Settings.Agents {
		w.Workers = append(w.Workers, bus.WorkerRoom{
			Profile: a.Profile, Client: a.Account.Client, Max: a.Max, Busy: busy[a.Profile], IsLimited: st.limitedUntil(&task{}, a, now) > now,
		})
	}
	return w
}

// Candidate is another member of the hub, as a place for a task.
type Candidate struct {
	MemberFacts
	// Key is its public key. If that is empty, Barred says why nothing can be stored for it.
	Key    string
	Barred error
}

// Prospects are what the hub shows of the other machines when a task is placed. They are the zero value on a machine that is no member.
type Prospects struct {
	IsMember   bool
	Candidates []Candidate
	// Tasks are theirs. They are needed only for a name that this machine's log lacks.
	Tasks []bus.Task
	At    events.Time
}

// placer shares tasks out, and counts those that it has placed.
type placer struct {
	*State
	Prospects
	load     map[bus.Machine]int
	warnings []string
}

func (st *State) placer(prospects Prospects) *placer {
	p := &placer{State: st, Prospects: prospects, load: map[bus.Machine]int{}}
	self := Candidate{MemberFacts: MemberFacts{Name: st.machine, Live: true, Last: Heartbeat{Workload: st.Workload(prospects.At)}}}
	p.Candidates = append(slices.Clone(prospects.Candidates), self)
	for _, c := range p.Candidates {
		for sender, count := range c.Last.Tasks {
			// The log knows this machine's own tasks better than a heartbeat does.
			if sender != st.machine || c.Name == st.machine {
				p.load[c.Name] += count
			}
		}
	}
	for _, t := range st.Tasks {
		if t.Away != nil && t.wantsWorker() {
			p.load[t.Away.Owner]++
		}
	}
	return p
}

// places counts the workers that a machine has for a task, and those of them whose account is at no limit.
func (c *Candidate) places(agents []events.AgentName) (all, unlimited int) {
	for _, w := range c.Last.Workers {
		if slices.Contains(agents, w.Profile) || len(agents) == 0 && w.Client == c.Last.Workers[0].Client {
			if all += w.Max; !w.IsLimited {
				unlimited += w.Max
			}
		}
	}
	return all, unlimited
}

// named returns the machines of a list that take this machine's tasks.
func (p *placer) named(on []bus.Machine) (list []Candidate, _ error) {
	isAny := slices.Equal(on, []bus.Machine{bus.AnyMachine})
	var objection error
	for _, name := range on {
		switch known := slices.ContainsFunc(p.Candidates, func(c Candidate) bool { return c.Name == name }); {
		case name == p.machine && !isAny:
		case !p.IsMember:
			return nil, badRequest("this machine is no member of a hub, so it knows no machine %.80q", name)
		case name == bus.AnyMachine && !isAny && !known:
			return nil, badRequest("%q stands alone, and not in a list of machines", name)
		case !isAny && !known:
			return nil, badRequest("the hub has no machine named %.80q; `ccbus machines` lists them", name)
		}
	}
	for _, c := range p.Candidates {
		why := c.Barred
		if why == nil && c.Name != p.machine && !Accepts(c.Last.TasksFrom, p.machine) {
			why = conflict("%s", lacksGrant(c.Name, c.Last.TasksFrom, p.machine))
		}
		switch {
		case isAny && c.Name == p.machine || !isAny && !slices.Contains(on, c.Name):
		case why == nil:
			list = append(list, c)
		case !isAny:
			objection = cmp.Or(objection, why)
			p.warn("%v", why)
		}
	}
	if len(list) == 0 {
		return nil, cmp.Or(objection, conflict("no machine takes tasks from %s; to allow them, run `ccbus accept --tasks %[1]s` on one", p.machine))
	}
	return list, nil
}

// choose returns the machine for a task. Online comes before away, a worker at no limit before one that must wait for its
// reset, and then the fewest tasks for each worker. shunned is taken only if no other can be.
func (p *placer) choose(on []bus.Machine, agents []events.AgentName, shunned bus.Machine) (Candidate, error) {
	list, err := p.named(on)
	if err != nil {
		return Candidate{}, err
	}
	// Without profiles in its config, a machine may find its client only when a task asks for it.
	if list = slices.DeleteFunc(list, func(c Candidate) bool { all, _ := c.places(agents); return all == 0 && len(agents) > 0 }); len(list) == 0 {
		return Candidate{}, badRequest("none of those machines has the agent profile %.80q; `ccbus machines --json` lists their workers", agents[0])
	}
	rank := func(c Candidate) []float64 {
		all, unlimited := c.places(agents)
		return []float64{oneIf(c.Name == shunned), oneIf(all == 0), oneIf(!c.Live), oneIf(unlimited == 0), float64(p.load[c.Name]+1) / float64(cmp.Or(unlimited, all, 1))}
	}
	best := slices.MinFunc(list, func(a, b Candidate) int { return cmp.Or(slices.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
	if p.load[best.Name]++; !best.Live {
		p.warn("machine %s is out of reach, so its tasks wait until it is back; `ccbus task retry NAME --on MACHINE` gives one to another", best.Name)
	} else if len(best.Last.Workers) == 0 && best.Name != p.machine {
		p.warn("machine %s has no agent profile: install a client there, or add one to `agents` in its config.yaml", best.Name)
	}
	return best, nil
}

func (p *placer) warn(format string, args ...any) {
	p.warnings = unique(append(p.warnings, fmt.Sprintf(format, args...)))
}

// placedOn is the event that gives a task to a machine.
func (st *State) placedOn(id events.TaskID, c Candidate) events.TaskPlaced {
	e := events.TaskPlaced{OfTask: events.OfTask{Task: id}}
	if c.Name != st.machine {
		e.To, e.Key = c.Name, c.Key
	} else {
		e.Here = c.Name
	}
	return e
}

// checkCanTravel says why a task with these terms cannot run on another machine, or returns nil.
func checkCanTravel(terms events.TaskTerms, prompt string) error {
	switch {
	case terms.Push == "":
		return badRequest("--on needs --push, since code travels between machines through the git remote")
	case terms.Merge:
		return badRequest("--merge cannot go with --on: the work lands on the remote, and `git pull` brings it here")
	case terms.URL == "":
		return badRequest("another machine cannot use the URL of the remote %.80q", terms.Push)
	case orderSize(terms, prompt) > maxOrder:
		return badRequest("its text and its commands take more than 512 KiB as JSON, which is the limit for another machine")
	}
	return CheckRemote(terms.URL, terms.Base)
}

// sharesBase reports whether the work of one task reaches another on any machine.
func sharesBase(a, b events.TaskTerms) bool {
	return a.Push != "" && a.Push == b.Push && a.Base == b.Base
}
