package projections

import (
	"time"

	"github.com/ccbus/ccbus/events"
)

// A run is one start of a worker or of a command, under a supervisor that outlives the daemon. Each effect of this file
// can be repeated: a run whose id has been started, or stopped, never starts again. A run has ended only when
// all of its processes have. An effect whose context ends leaves the run as it is, and has no result.

// Run names a run and its task.
type Run struct {
	Task events.TaskID
	ID   events.RunID
}

// forLong is the limit of an effect that only waits. It is started again after that.
const forLong = 24 * time.Hour

// endWithin is far longer than it takes to kill a run's processes.
const endWithin = 2 * time.Minute

func workerKey(id events.TaskID) events.EffectKey { return events.EffectKey("worker " + id) }
func taskKey(id events.TaskID) events.EffectKey   { return events.EffectKey("task " + id) }

// StartWorker starts a worker. Its result is [WorkerStarted] once the session's id is known, or [RunEnded].
type StartWorker struct {
	Run
	Name, Repo, Dir string
	Agent           events.AgentName
	// Path is the PATH of whoever added the task.
	Path string
	// Session and Resume are as in adapters.Job.
	Session events.SessionID
	Resume  bool
}

// Terms implements [Effect].
func (e StartWorker) Terms() events.EffectStarted {
	return terms(workerKey(e.Task), events.Repeat, forLong, "start worker %s", e.ID)
}

// WorkerStarted is a result of [StartWorker].
type WorkerStarted struct {
	Run
	Session events.SessionID
	// InTerminal means that a person can attach to it. CannotCommit is as in adapters.Hosted.
	InTerminal, CannotCommit bool
}

// AwaitWorker waits for a worker's end, and then has its session's files read. Its result is [RunEnded].
type AwaitWorker struct {
	Run
	Session events.SessionID
}

// Terms implements [Effect].
func (e AwaitWorker) Terms() events.EffectStarted {
	return terms(workerKey(e.Task), events.Repeat, forLong, "await worker %s", e.ID)
}

// StopRun ends a run and all of its processes, or sees to it that the run never starts. It then has the files of Session
// read, if that is set. Its result is [RunEnded], and it has none while a process of the run may be alive.
type StopRun struct {
	Run
	Session events.SessionID
	key     events.EffectKey
}

// Terms implements [Effect].
func (e StopRun) Terms() events.EffectStarted {
	return terms(e.key, events.Repeat, endWithin, "stop %s", e.ID)
}

// RunCommand runs a shell command of the user's, and waits for its end. Its result is [RunEnded].
type RunCommand struct {
	Run
	Shell, Dir, Path string
	// Env has KEY=VALUE pairs that the command gets beside a worker's ordinary variables.
	Env []string
	// Timeout is kept by the supervisor, so it holds while no daemon runs.
	Timeout time.Duration
}

// Terms implements [Effect].
func (e RunCommand) Terms() events.EffectStarted {
	return terms(taskKey(e.Task), events.Repeat, min(e.Timeout, 365*forLong)+endWithin, "run command %s", e.ID)
}

// RunLingers is the result of a [StopRun] or a [RunCommand] that has reached its time limit. The effect is then started again.
type RunLingers struct{ Run }

// RunEnded says that no process of a run is left.
type RunEnded struct {
	Run
	How events.RunEnd
	// Cause says in a clause what went wrong, such as "it exited with status 2". It is empty after a success.
	Cause string
	// Output is the last [events.MaxOutput] bytes of a command's output, or a worker's last words. It has no secret of the environment.
	Output string
}
