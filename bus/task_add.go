package bus

import (
	"context"
	"time"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// The defaults of a TaskSpec.
const (
	DefaultRounds       = 3
	DefaultPatience     = Duration(10 * time.Minute)
	DefaultCheckTimeout = Duration(30 * time.Minute)
	DefaultMaxTime      = Duration(4 * time.Hour)
)

// MaxUnfinishedTasks is how many tasks may be waiting or under way at once.
const MaxUnfinishedTasks = 1000

// AnyMachine stands in TaskSpec.On for every other member that takes tasks from this machine.
const AnyMachine Machine = "any"

// TaskSpec defines a task. Only Name and Prompt are required.
type TaskSpec struct {
	// Name is unique within the repository. It has 1 to 64 of A-Z, a-z, 0-9, ".", "_" and "-", and begins with a letter or a digit.
	Name string `json:"name"`
	// Prompt is the instruction. It never reaches a shell.
	Prompt string `json:"prompt"`
	// Repo is a folder of the repository, as an absolute path. Default: the caller's folder.
	Repo string `json:"repo,omitempty"`
	// Base is the branch that the task starts from, and lands on. Default: the branch that is checked out in Repo.
	Base string `json:"base,omitempty"`
	// After names tasks of the same repository that must be done first.
	After []string `json:"after,omitempty"`
	// Agents are the profiles to use, first choice first. Default: those of the first profile's client.
	Agents []AgentName `json:"agents,omitempty"`
	// On names the machines that may take the task, or is AnyMachine alone. It needs Push. Default: this machine.
	On []Machine `json:"on,omitempty"`

	// Setup makes a new worktree ready, Check must pass on the tree that is delivered, and Then runs last. Each is a shell command.
	Setup string `json:"setup,omitempty"`
	Check string `json:"check,omitempty"`
	Then  string `json:"then,omitempty"`
	// Merge lands the work on Base. Push lands it on that remote's Base. With both, it is pushed, and Base is then fast-forwarded. With neither, it stays on its branch.
	Merge bool   `json:"merge,omitempty"`
	Push  string `json:"push,omitempty"`

	// Rounds is how often a fault goes back to the worker. Nil: DefaultRounds.
	Rounds *int `json:"rounds,omitempty"`
	// Patience is how long a limit's reset is waited for before another profile takes over. Nil: DefaultPatience.
	Patience *Duration `json:"patience,omitempty"`
	// CheckTimeout limits each command. Zero: DefaultCheckTimeout.
	CheckTimeout Duration `json:"checkTimeout,omitempty"`
	// MaxTime limits the workers' time in open turns. Zero: DefaultMaxTime.
	MaxTime Duration `json:"maxTime,omitempty"`
	// MaxTokens limits the workers' input plus output tokens. Zero: no limit.
	MaxTokens int64 `json:"maxTokens,omitempty"`
	// AllowEmpty needs no commit: the reply is the result.
	AllowEmpty bool `json:"allowEmpty,omitempty"`

	// Places says where each key was written, such as "plan.yaml:12", by its name in JSON. A refusal begins
	// with the place of the key that it is about, or else with that of "name".
	Places map[string]string `json:"places,omitempty"`
}

// AddTasksRequest asks to add tasks, all or none.
type AddTasksRequest struct {
	Tasks []TaskSpec `json:"tasks"`
	// DryRun checks the tasks and adds none.
	DryRun bool `json:"dryRun,omitempty"`
	// Notify tells the caller's session, with a notice, when each task is final.
	Notify bool `json:"notify,omitempty"`
	// NamedCommands takes Setup, Check and Then for names from `commands` in the config.
	NamedCommands bool `json:"namedCommands,omitempty"`
}

// AddedTasks answers an AddTasksRequest.
type AddedTasks struct {
	// Tasks are in the order of the request. After a dry run, those that would be new have no TaskID.
	Tasks []Task `json:"tasks"`
	// Warnings say what is sure to stop a worker, each with its fix.
	Warnings []string `json:"warnings"`
}

// A plan of 1 MiB grows by its defaults and its places, and JSON takes six bytes for some characters.
var addTasksVerb = wire.Declare[AddTasksRequest, AddedTasks]("add_tasks", "`{tasks, warnings}`").UpTo(32 << 20)

// AddTasks stores tasks, and returns once they are on disk. The same name and definition again give the same task.
// Another definition, like any other fault in the request, fails with ErrBadRequest and adds nothing.
//
// The workers and the commands get the Caller's PATH.
func (c *Client) AddTasks(ctx context.Context, request AddTasksRequest) (AddedTasks, error) {
	return call(ctx, c, addTasksVerb, request)
}
