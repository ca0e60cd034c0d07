package projections

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// TaskBranch returns the branch of the task with a name.
func TaskBranch(name string) string { return "ccbus/" + name }

// AddTasks stores tasks, all or none. [State.AddedTasks] answers it.
type AddTasks struct {
	Key     events.RequestKey
	Request bus.AddTasksRequest
	By      events.Party
	// Grounds has what git says for each task of the request.
	Grounds []Ground
	// Commands are those of the config, by name.
	Commands map[string]string
	// Path is the caller's PATH, and Worktrees the folder in which worktrees are made, with a separator at its end.
	Path, Worktrees string
	Disk            Disk
	Prospects       Prospects
}

func worktreeFor(worktrees, name string, id events.TaskID) string {
	return fmt.Sprintf("%s%s-%.8s", worktrees, name, id)
}

// Ground is what git says of the place where a task is to start.
type Ground struct {
	// Repo is the repository's main folder, with links resolved. If it is empty, NoRepo says why.
	Repo, NoRepo string
	// Base is the branch that was named, or else the one that is checked out. NoBase says why it cannot be a base: it
	// is unborn, it does not exist, or nothing is checked out.
	Base, NoBase string
	// NoRemote says why the task's remote is not one of the repository's.
	NoRemote string
	// URL is the remote's. NoURL says why another machine could not use it.
	URL   events.RemoteURL
	NoURL string
	// Taken names a branch that keeps the task's branch from being made.
	Taken string
}

var errTooManyTasks = badRequest("at most %d tasks may be unfinished at once", bus.MaxUnfinishedTasks)

// nameInRepo identifies a task by its name.
type nameInRepo struct{ repo, name string }

// newTask is a task of a request that is being checked.
type newTask struct {
	spec   bus.TaskSpec
	ground Ground
	added  events.TaskAdded
	// placement gives a new task its machine, if it names any.
	placement *events.TaskPlaced
	// known is the stored task of that name, if there is one.
	known *task
	// visiting is set while the tasks that it comes after are put in order, and placed once it is in that order itself.
	visiting, placed bool
}

// refuse refuses a task for one of its keys, and says where that was written.
func (n *newTask) refuse(key, format string, args ...any) error {
	cause := fmt.Sprintf("task %.80q: ", n.spec.Name) + fmt.Sprintf(format, args...)
	if place := cmp.Or(n.spec.Places[key], n.spec.Places["name"]); place != "" {
		cause = place + ": " + cause
	}
	return badRequest("%s", cause)
}

func (c AddTasks) decide(d *decision) error {
	plan, err := c.check(d.State)
	var size int
	for _, n := range plan.ordered {
		if n.known == nil && !c.Request.DryRun {
			if d.tell(n.added); n.placement != nil {
				d.tell(*n.placement)
			}
			size += len(n.added.Body) + len(n.added.Path)
		}
	}
	if err != nil || size == 0 {
		return err
	}
	return c.Disk.check(size)
}

// newTasks are those of a request that has passed.
type newTasks struct {
	// all is in the request's order, and ordered has each after those that it comes after.
	all, ordered []*newTask
	warnings     []string
}

func (c AddTasks) check(st *State) (plan newTasks, err error) {
	switch count := len(c.Request.Tasks); {
	case count == 0:
		return plan, badRequest("there is no task to add")
	case count > bus.MaxUnfinishedTasks:
		return plan, errTooManyTasks
	case c.Request.Notify && c.By.Session == "":
		return plan, badRequest("--notify tells the session that adds a task, and this command runs in none; use `ccbus task wait`")
	}
	known, given := map[nameInRepo]*task{}, map[nameInRepo]*newTask{}
	for _, t := range st.Tasks {
		known[nameInRepo{t.Terms.Repo, t.Name}] = t
	}
	var all, ordered []*newTask
	unfinished := st.unfinishedTasks()
	for i, spec := range c.Request.Tasks {
		key := nameInRepo{c.Grounds[i].Repo, spec.Name}
		n := &newTask{spec: spec, ground: c.Grounds[i], known: known[key]}
		if err := cmp.Or(n.checkTexts(), c.define(st, n, i)); err != nil {
			return plan, err
		} else if given[key] != nil {
			return plan, n.refuse("name", "an earlier task has that name")
		} else if n.known == nil {
			unfinished++
		}
		all, given[key] = append(all, n), n
	}
	for _, n := range all {
		if err := n.place(neighbours{st, known, given, c.Prospects.Tasks}, &ordered, nil); err != nil {
			return plan, err
		}
	}
	if unfinished > bus.MaxUnfinishedTasks {
		return plan, errTooManyTasks
	}
	p := st.placer(c.Prospects)
	for _, n := range ordered {
		if err := n.findMachine(p); err != nil {
			return plan, err
		}
	}
	return newTasks{all, ordered, p.warnings}, cmp.Or(checkCase(known, all), checkPath(c.Path))
}

// findMachine places a new task that names machines.
func (n *newTask) findMachine(p *placer) error {
	terms := n.added.Terms
	if n.known != nil || len(terms.On) == 0 {
		return nil
	} else if terms.Push != "" && n.ground.NoURL != "" {
		return n.refuse("push", "%s", n.ground.NoURL)
	} else if err := checkCanTravel(terms, n.spec.Prompt); err != nil {
		return n.refuse("on", "%v", err)
	}
	to, err := p.choose(terms.On, terms.Agents, "")
	if err != nil {
		return bus.Errorf(bus.ErrorOf(err).Code, "%v", n.refuse("on", "%v", err))
	}
	n.placement = new(p.placedOn(n.added.Task, to))
	return nil
}

// ComesAfterOutsiders reports whether a request may name tasks that only the hub knows.
func (st *State) ComesAfterOutsiders(request bus.AddTasksRequest) bool {
	known := map[string]bool{}
	for _, t := range st.Tasks {
		known[t.Name], known[string(t.ID)] = true, true
	}
	for _, spec := range request.Tasks {
		known[spec.Name] = true
	}
	return slices.ContainsFunc(request.Tasks, func(spec bus.TaskSpec) bool {
		return spec.Push != "" && slices.ContainsFunc(spec.After, func(name string) bool { return !known[name] })
	})
}

func (st *State) unfinishedTasks() (count int) {
	for _, t := range st.Tasks {
		if !t.isOver() {
			count++
		}
	}
	return count
}

// TaskWarnings returns what is known to hold up the tasks of an [AddTasks] on other machines. It is asked before c is decided.
func (st *State) TaskWarnings(c AddTasks) []string {
	if !c.Prospects.IsMember {
		return nil
	}
	plan, _ := c.check(st) // A refusal comes from the decision.
	return plan.warnings
}

// AddedTasks answers an [AddTasks] that has been decided and applied.
func (st *State) AddedTasks(c AddTasks) bus.AddedTasks {
	answer := bus.AddedTasks{Tasks: []bus.Task{}, Warnings: []string{}}
	plan, _ := c.check(st) // It has passed.
	var lacksAgent bool
	for _, n := range plan.all {
		view := st.renderTask(&task{Name: n.spec.Name, Terms: n.added.Terms, After: unique(n.spec.After), Status: taskStatus{State: bus.TaskPending}})
		if n.known != nil {
			view = n.known.view
		} else if n.placement != nil && n.placement.To != "" {
			view.Machine, view.Repo = n.placement.To, ""
		}
		answer.Tasks, lacksAgent = append(answer.Tasks, view), lacksAgent || view.Machine == st.machine && !view.State.Final() && st.AgentsFor(n.spec) == nil
	}
	if lacksAgent {
		answer.Warnings = append(answer.Warnings, st.noAgentFor(&task{}))
	}
	return answer
}
