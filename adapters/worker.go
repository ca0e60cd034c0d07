package adapters

import (
	"context"
	"errors"

	"github.com/ccbus/ccbus/events"
)

// Worker is an Adapter whose client can work on a task. Its methods are called on an adapter that need not be open.
type Worker interface {
	// Work starts the client with no prompt, in a session that then takes bus messages like any other, and returns when
	// the client has ended. It runs in a process of its own that outlives the daemon, under a supervisor that ends whatever
	// it leaves behind. When ctx ends, it asks the client to exit. It types nothing, and grants the client nothing.
	Work(ctx context.Context, job Job) error
	// Foresee says what is sure to stop a worker for this job, such as a trust dialog. Each sentence has its fix.
	// It starts nothing and writes nothing, and job.Dir need not exist yet. With no Repo and no Dir, it says what holds for every repository.
	Foresee(job Job) []string
	// Distrust says how a person tells the client to trust job.Repo, or is empty if one has. It goes by the client's own
	// settings, whether or not the client would ask this job's worker. It starts nothing and writes nothing.
	Distrust(job Job) string
}

// Job is what a worker is started with.
type Job struct {
	// Dir is the task's worktree, and Repo the main folder of its repository.
	Dir, Repo string
	// Name is the task's name, which the session gets where the client allows that.
	Name string
	// Account is the client's config folder. Command is its program, to be looked up in the PATH of Env at each start.
	Account, Command string
	// Bus is the ccbus program, for a client whose agent needs its MCP server to ask a question.
	Bus string
	// Args are the profile's arguments, as the client takes them in a terminal.
	Args []string
	// Env is the client's whole environment, but for what the adapter adds.
	Env Environment
	// Session is the session to resume if Resume is set. Otherwise it is a new UUID, which a client that lets its caller choose uses.
	Session events.SessionID
	Resume  bool
	// Terminal means that this process's standard streams are a terminal that a person can attach to.
	Terminal bool
	// Hosting is called once, as soon as the session's id is known.
	Hosting func(Hosted) `json:"-"`
}

// WorkerVariable is in the Env of each job, and must reach the client's MCP servers. A ccbus that has it starts no daemon,
// which would take one profile's account and keys for those of all.
const WorkerVariable = "CCBUS_WORKER"

// Hosted describes the session of a worker.
type Hosted struct {
	Session events.SessionID
	// CannotCommit means that the client's sandbox cannot write the worktree's git folder.
	CannotCommit bool
}

// ErrCannotWork marks a failure of [Worker.Work] that another start would not cure, such as a program that is missing.
var ErrCannotWork = errors.New("the client cannot be started")
