package bus

import "github.com/ccbus/ccbus/events"

// The types of a task's fields.
type (
	// TaskID identifies a task.
	TaskID = events.TaskID
	// TaskState says how far a task has come. Its method Final reports whether only a retry can change it.
	TaskState = events.TaskState
	// TaskReason says why a task has failed.
	TaskReason = events.TaskReason
	// AgentName names an agent profile of the config.
	AgentName = events.AgentName
	// Commit is the full name of a git commit.
	Commit = events.Commit
)

// The states of a task.
const (
	// TaskPending: it waits for a dependency, a free worker, a limit's reset or a resume.
	TaskPending TaskState = "pending"
	// TaskWorking: a worker has it.
	TaskWorking TaskState = "working"
	// TaskChecking: the worker is sealed and drained, and the check runs.
	TaskChecking TaskState = "checking"
	// TaskLanding: the work has passed, and the base is being moved.
	TaskLanding TaskState = "landing"
	// TaskDone is final: the work is committed and checked, and has landed if that was asked for.
	TaskDone TaskState = "done"
	// TaskFailed is final until a retry, and has a reason. The branch and the worktree stay.
	TaskFailed TaskState = "failed"
	// TaskCancelled is final until a retry. The branch and the worktree stay.
	TaskCancelled TaskState = "cancelled"
	// TaskUnknown: its machine is out of reach, and it was not final when last heard of.
	TaskUnknown TaskState = "unknown"
)

// The reasons for which a task fails.
const (
	// TaskNoCommit: the branch has no new commit.
	TaskNoCommit TaskReason = "no_commit"
	// TaskDirty: the worktree has changes that are not committed on the task's branch.
	TaskDirty TaskReason = "dirty"
	// TaskCheckFailed: the check did not pass on the tree that would be delivered.
	TaskCheckFailed TaskReason = "check_failed"
	// TaskConflict: the base cannot take the work.
	TaskConflict TaskReason = "conflict"
	// TaskSetupFailed: the setup command failed, or the repository or the worktree cannot be used.
	TaskSetupFailed TaskReason = "setup_failed"
	// TaskWorkerFailed: no worker could be kept at work.
	TaskWorkerFailed TaskReason = "worker_failed"
	// TaskOverBudget: the workers used more time or tokens than the task allows.
	TaskOverBudget TaskReason = "over_budget"
	// TaskDeclined: the agent declined the work.
	TaskDeclined TaskReason = "declined"
	// TaskThenFailed: the work is delivered, but the last command failed or was cut short.
	TaskThenFailed TaskReason = "then_failed"
	// TaskRefused: the machine that it was sent to takes no tasks from its sender, or no longer does.
	TaskRefused TaskReason = "refused"
	// TaskLost: the machine that it was sent to will never report it, so whether its work has landed is not known.
	TaskLost TaskReason = "lost"
)

// Task is the view of an instruction that ccbus sees through to a checked commit.
type Task struct {
	TaskID TaskID `json:"taskId"`
	Name   string `json:"name"`
	// Machine owns the task, and AddedOn is the machine on which it was added.
	Machine Machine `json:"machine"`
	AddedOn Machine `json:"addedOn"`
	// IsRemote says that Machine is not the machine that gave this view.
	IsRemote bool `json:"isRemote"`
	// MovedTo is set in the cancelled task that a retry on another machine leaves behind.
	MovedTo Text `json:"movedTo"`
	// Repo is a folder on Machine. It is empty until that machine has found the repository.
	Repo string `json:"repo"`
	// RemoteURL is that of the remote that the task is pushed to, without credentials. It names the repository among machines.
	RemoteURL Text   `json:"remoteUrl"`
	Base      string `json:"base"`
	Branch    string `json:"branch"`
	// Worktree is where the workers work. The folder is made when the task starts, and removed when all in it has landed.
	Worktree Text `json:"worktree"`

	State  TaskState  `json:"state"`
	Reason TaskReason `json:"reason"`
	// Detail says what the task waits for, or why it has failed.
	Detail Text `json:"detail"`
	// NeedsPerson is true if the task cannot go on until a person acts.
	NeedsPerson bool `json:"needsPerson"`
	IsPaused    bool `json:"isPaused"`
	// IsBlocked is true for a pending task that comes after a failed or cancelled one. A wait counts it as final.
	IsBlocked bool `json:"isBlocked"`
	// After has the names of the tasks that must be done first.
	After []string `json:"after"`

	// Agent and SessionID are those of the present or the last worker.
	Agent     Text      `json:"agent"`
	SessionID SessionID `json:"sessionId"`
	// Attempts counts the starts of a worker, and Rounds the faults that went back to one since the last retry.
	Attempts int `json:"attempts"`
	Rounds   int `json:"rounds"`
	// Head is the branch's last commit, as last seen. LandedAs is the commit of the base that brought it in.
	Head     Commit `json:"head"`
	LandedAs Commit `json:"landedAs"`
	// Reply is the worker's last reply.
	Reply Text `json:"reply"`
	// Tokens are those of all its workers. It is nil until a client has told of any.
	Tokens *Tokens `json:"tokens"`

	CreatedAt Time         `json:"createdAt"`
	SettledAt Time         `json:"settledAt"`
	History   []TaskChange `json:"history"`
	Revision  uint64       `json:"revision"`
}

// TaskChange is one step in a task's history.
type TaskChange struct {
	At     Time       `json:"at"`
	State  TaskState  `json:"state"`
	Reason TaskReason `json:"reason"`
}

// TaskLog is a task with all that has happened to it.
type TaskLog struct {
	Task Task `json:"task"`
	// Spec is what was asked, with the defaults filled in.
	Spec    TaskSpec    `json:"spec"`
	Entries []TaskEntry `json:"entries"`
}

// TaskEntry is one thing that has happened to a task.
type TaskEntry struct {
	At    Time      `json:"at"`
	State TaskState `json:"state"`
	Text  string    `json:"text"`
	// Output is the last 16 KiB of what a command printed.
	Output Text `json:"output"`
}
