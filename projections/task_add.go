package projections

import (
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
	// Path is the caller's PATH, and Worktrees the folder in which worktrees are made.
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
	// Taken names a branch that keeps the task's branch from being made.
	Taken string
}
