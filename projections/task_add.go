package projections

import (
	"cmp"
	"fmt"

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
	_, ordered, err := c.check(d.State)
	var size int
	for _, n := range ordered {
		if n.known == nil && !c.Request.DryRun {
			d.tell(n.added)
			size += len(n.added.Body) + len(n.added.Path)
		}
	}
	if err != nil || size == 0 {
		return err
	}
	return c.Disk.check(size)
}

// check returns the tasks of a request in its order, and again with each after those that it comes after.
func (c AddTasks) check(st *State) (all, ordered []*newTask, err error) {
	switch count := len(c.Request.Tasks); {
	case count == 0:
		return nil, nil, badRequest("there is no task to add")
	case count > bus.MaxUnfinishedTasks:
		return nil, nil, errTooManyTasks
	case c.Request.Notify && c.By.Session == "":
		return nil, nil, badRequest("--notify tells the session that adds a task, and this command runs in none; use `ccbus task wait`")
	}
	known, given := map[nameInRepo]*task{}, map[nameInRepo]*newTask{}
	for _, t := range st.Tasks {
		known[nameInRepo{t.Terms.Repo, t.Name}] = t
	}
	unfinished := st.unfinishedTasks()
	for i, spec := range c.Request.Tasks {
		key := nameInRepo{c.Grounds[i].Repo, spec.Name}
		n := &newTask{spec: spec, ground: c.Grounds[i], known: known[key]}
		if err := cmp.Or(n.checkTexts(), c.define(st, n, i)); err != nil {
			return nil, nil, err
		} else if given[key] != nil {
			return nil, nil, n.refuse("name", "an earlier task has that name")
		} else if n.known == nil {
			unfinished++
		}
		all, given[key] = append(all, n), n
	}
	for _, n := range all {
		if err := n.place(st, known, given, &ordered, nil); err != nil {
			return nil, nil, err
		}
	}
	if unfinished > bus.MaxUnfinishedTasks {
		return nil, nil, errTooManyTasks
	}
	return all, ordered, cmp.Or(checkCase(known, all), checkPath(c.Path))
}

func (st *State) unfinishedTasks() (count int) {
	for _, t := range st.Tasks {
		if !t.isOver() {
			count++
		}
	}
	return count
}

// AddedTasks answers an [AddTasks] that has been decided and applied.
func (st *State) AddedTasks(c AddTasks) bus.AddedTasks {
	answer := bus.AddedTasks{Tasks: []bus.Task{}, Warnings: []string{}}
	all, _, _ := c.check(st) // It has passed.
	var lacksAgent bool
	for _, n := range all {
		view := st.renderTask(&task{Name: n.spec.Name, Terms: n.added.Terms, After: unique(n.spec.After), Status: taskStatus{State: bus.TaskPending}})
		if n.known != nil {
			view = n.known.view
		}
		answer.Tasks, lacksAgent = append(answer.Tasks, view), lacksAgent || !view.State.Final() && st.AgentsFor(n.spec) == nil
	}
	if lacksAgent {
		answer.Warnings = append(answer.Warnings, st.noAgentFor(&task{}))
	}
	return answer
}
