package events

// The events of this file are about tasks, and are logged on BusSession.

// TaskEvent is an event about one task.
type TaskEvent interface {
	Event
	About() TaskID
}

// OfTask names the task of an event.
type OfTask struct {
	Task TaskID `msgpack:"task" json:"task"`
}

// About implements [TaskEvent].
func (e OfTask) About() TaskID { return e.Task }

// TaskPhase says what a task does next. Package projections names the phases.
type TaskPhase string

// TaskAdded stores a task.
type TaskAdded struct {
	OfTask   `msgpack:",inline"`
	TaskName string    `msgpack:"n" json:"name"`
	Body     string    `msgpack:"b,omitempty" json:"prompt"`
	Digest   Digest    `msgpack:"d" json:"-"`
	Terms    TaskTerms `msgpack:"t" json:"terms"`
	By       Party     `msgpack:"by,omitempty" json:"by"`
	// Notify asks for a notice to By when the task is final.
	Notify bool `msgpack:"nt,omitempty" json:"notify,omitempty"`
	// Path is the PATH of its workers and commands.
	Path     string `msgpack:"pa,omitempty" json:"path,omitempty"`
	Worktree string `msgpack:"w" json:"worktree"`
	// Outside has those of Terms.After that this machine's log may lack.
	Outside []Prerequisite `msgpack:"o,omitempty" json:"outside,omitempty"`
}

// TaskMoved takes a task to a phase. The results of its earlier effects no longer count.
type TaskMoved struct {
	OfTask `msgpack:",inline"`
	Phase  TaskPhase `msgpack:"p" json:"phase"`
	// Detail is what the phase waits for, if it is a person.
	Detail string `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// TaskNoted adds an entry to a task's log, with the end of a command's output if there is one.
type TaskNoted struct {
	OfTask `msgpack:",inline"`
	Text   string `msgpack:"t,omitempty" json:"text"`
	Output string `msgpack:"o,omitempty" json:"output,omitempty"`
}

// TaskLocated gives a task from another machine its repository, and this machine's name for the remote.
type TaskLocated struct {
	OfTask `msgpack:",inline"`
	Repo   string `msgpack:"r" json:"repo"`
	Remote string `msgpack:"p" json:"remote"`
	// Machine is this one, by the name that the task's merge will have.
	Machine Machine `msgpack:"m" json:"machine"`
	// IsClone means that ccbus has cloned the repository, and no person has named it.
	IsClone bool `msgpack:"c,omitempty" json:"isClone,omitempty"`
}

// TaskAssigned gives a task one of a profile's places for a worker.
type TaskAssigned struct {
	OfTask `msgpack:",inline"`
	Agent  Agent `msgpack:"a" json:"agent"`
	// Resume means that the worker goes on with the task's last session.
	Resume bool `msgpack:"r,omitempty" json:"resume,omitempty"`
}

// TaskPrepared says that a task's branch and worktree exist.
type TaskPrepared struct {
	OfTask `msgpack:",inline"`
	// Tip is the base's commit that the branch starts from, and Start is the branch's first. They are logged again after a rebase.
	Tip   Commit `msgpack:"t" json:"tip"`
	Start Commit `msgpack:"s" json:"start"`
	// Remade means that the worktree had gone.
	Remade bool `msgpack:"r,omitempty" json:"remade,omitempty"`
}

// TaskRunBegan is logged before a worker or a command is started. A worker's has the Session that it is asked to host.
type TaskRunBegan struct {
	OfTask  `msgpack:",inline"`
	Run     RunID     `msgpack:"r" json:"run"`
	Session SessionID `msgpack:"s,omitempty" json:"session,omitempty"`
}

// TaskWorkerSeen says which session a task's worker hosts.
type TaskWorkerSeen struct {
	OfTask       `msgpack:",inline"`
	Session      SessionID `msgpack:"s" json:"session"`
	InTerminal   bool      `msgpack:"t,omitempty" json:"inTerminal,omitempty"`
	CannotCommit bool      `msgpack:"c,omitempty" json:"cannotCommit,omitempty"`
}

// TaskWorkerDismissed says that a task's worker is to be stopped.
type TaskWorkerDismissed struct {
	OfTask `msgpack:",inline"`
}

// TaskRunEnded says that no process of a run is left.
type TaskRunEnded struct {
	OfTask `msgpack:",inline"`
	Run    RunID  `msgpack:"r" json:"run"`
	How    RunEnd `msgpack:"h" json:"how"`
}

// TaskRunLingers says that a run which should have ended still has a process.
type TaskRunLingers struct {
	OfTask `msgpack:",inline"`
	Run    RunID `msgpack:"r" json:"run"`
}

// TaskMishap says that a worker has died, or has failed to answer.
type TaskMishap struct {
	OfTask `msgpack:",inline"`
	Detail string `msgpack:"d,omitempty" json:"detail"`
	// Pause is how long the next try waits. Retell means that it begins with a new message.
	Pause  Millis `msgpack:"p,omitempty" json:"pauseMs,omitempty"`
	Retell bool   `msgpack:"t,omitempty" json:"retell,omitempty"`
	// Replace gives the session up, and Hopeless its profile too.
	Replace  bool `msgpack:"r,omitempty" json:"replace,omitempty"`
	Hopeless bool `msgpack:"h,omitempty" json:"hopeless,omitempty"`
}

// TaskInstructed names the bus message whose receipt a task waits for. Without one, a new message is due.
type TaskInstructed struct {
	OfTask  `msgpack:",inline"`
	Message MessageID `msgpack:"m,omitempty" json:"message"`
}

// TaskAcked says that a task's last message was acked, or that the answer to its question was.
type TaskAcked struct {
	OfTask `msgpack:",inline"`
	Reply  string `msgpack:"r,omitempty" json:"reply"`
}

// TaskExamined gives the last commit of a task's branch.
type TaskExamined struct {
	OfTask  `msgpack:",inline"`
	Head    Commit `msgpack:"h" json:"head"`
	HasWork bool   `msgpack:"w,omitempty" json:"hasWork,omitempty"`
}

// TaskStaged says which commit is to be checked and delivered, and onto which tip of the base it was merged.
type TaskStaged struct {
	OfTask `msgpack:",inline"`
	Onto   Commit `msgpack:"o,omitempty" json:"onto"`
	Commit Commit `msgpack:"c" json:"commit"`
}

// TaskCheckFailed holds a failed check's fault while the base alone is tried.
type TaskCheckFailed struct {
	OfTask `msgpack:",inline"`
	Reason TaskReason `msgpack:"r" json:"reason"`
	Detail string     `msgpack:"d,omitempty" json:"detail"`
	Output string     `msgpack:"o,omitempty" json:"output,omitempty"`
}

// TaskBaseTried says how a task's check has gone on the base alone.
type TaskBaseTried struct {
	OfTask `msgpack:",inline"`
	Commit Commit `msgpack:"c" json:"commit"`
	Broken bool   `msgpack:"b,omitempty" json:"broken,omitempty"`
}

// TaskFaulted spends a round, and has Text sent to the worker.
type TaskFaulted struct {
	OfTask `msgpack:",inline"`
	Text   string `msgpack:"t,omitempty" json:"text"`
}

// TaskDelayed has a task's step tried again later, since it has failed for a cause that may pass.
type TaskDelayed struct {
	OfTask `msgpack:",inline"`
	Detail string `msgpack:"d,omitempty" json:"detail"`
	// Outage means that the cause is a remote that is out of reach, or busy.
	Outage bool `msgpack:"o,omitempty" json:"outage,omitempty"`
}

// TaskLandingBegan is logged before the base is moved. Until git has answered, the base may have the work.
type TaskLandingBegan struct {
	OfTask `msgpack:",inline"`
}

// TaskLanded is git's answer: the commit by which the base has the work, or none.
type TaskLanded struct {
	OfTask `msgpack:",inline"`
	As     Commit `msgpack:"a,omitempty" json:"as"`
	// Yielded means that another task has landed first.
	Yielded bool `msgpack:"y,omitempty" json:"yielded,omitempty"`
}

// TaskEnding says in which state a task will settle, once its processes have ended.
type TaskEnding struct {
	OfTask `msgpack:",inline"`
	State  TaskState  `msgpack:"s" json:"state"`
	Reason TaskReason `msgpack:"r,omitempty" json:"reason"`
	Detail string     `msgpack:"d,omitempty" json:"detail,omitempty"`
}

// TaskOverdue says that a task has waited too long for what it began to wait for at Since.
type TaskOverdue struct {
	OfTask `msgpack:",inline"`
	Since  Time `msgpack:"s" json:"since"`
}

// TaskPaused pauses or resumes a task.
type TaskPaused struct {
	OfTask `msgpack:",inline"`
	Paused bool `msgpack:"p,omitempty" json:"paused"`
}

// TaskRetried gives a task its rounds and budgets anew. Path replaces its PATH, unless it is empty.
type TaskRetried struct {
	OfTask `msgpack:",inline"`
	Path   string `msgpack:"pa,omitempty" json:"path,omitempty"`
}

// TaskForgotten takes from a task what may quote its messages, its workers or its commands, and perhaps its prompt.
type TaskForgotten struct {
	OfTask `msgpack:",inline"`
	Prompt bool `msgpack:"p,omitempty" json:"prompt,omitempty"`
}

// TaskRemoved forgets a task.
type TaskRemoved struct {
	OfTask `msgpack:",inline"`
}

func (TaskAdded) kind() Kind           { return "task_added" }
func (TaskMoved) kind() Kind           { return "task_moved" }
func (TaskNoted) kind() Kind           { return "task_noted" }
func (TaskLocated) kind() Kind         { return "task_located" }
func (TaskAssigned) kind() Kind        { return "task_assigned" }
func (TaskPrepared) kind() Kind        { return "task_prepared" }
func (TaskRunBegan) kind() Kind        { return "task_run_began" }
func (TaskWorkerSeen) kind() Kind      { return "task_worker_seen" }
func (TaskWorkerDismissed) kind() Kind { return "task_worker_dismissed" }
func (TaskRunEnded) kind() Kind        { return "task_run_ended" }
func (TaskRunLingers) kind() Kind      { return "task_run_lingers" }
func (TaskMishap) kind() Kind          { return "task_mishap" }
func (TaskInstructed) kind() Kind      { return "task_instructed" }
func (TaskAcked) kind() Kind           { return "task_acked" }
func (TaskExamined) kind() Kind        { return "task_examined" }
func (TaskStaged) kind() Kind          { return "task_staged" }
func (TaskCheckFailed) kind() Kind     { return "task_check_failed" }
func (TaskBaseTried) kind() Kind       { return "task_base_tried" }
func (TaskFaulted) kind() Kind         { return "task_faulted" }
func (TaskDelayed) kind() Kind         { return "task_delayed" }
func (TaskLandingBegan) kind() Kind    { return "task_landing_began" }
func (TaskLanded) kind() Kind          { return "task_landed" }
func (TaskEnding) kind() Kind          { return "task_ending" }
func (TaskOverdue) kind() Kind         { return "task_overdue" }
func (TaskPaused) kind() Kind          { return "task_paused" }
func (TaskRetried) kind() Kind         { return "task_retried" }
func (TaskForgotten) kind() Kind       { return "task_forgotten" }
func (TaskRemoved) kind() Kind         { return "task_removed" }

func init() {
	register(TaskAdded{}, TaskMoved{}, TaskNoted{}, TaskLocated{}, TaskAssigned{}, TaskPrepared{}, TaskRunBegan{}, TaskWorkerSeen{}, TaskWorkerDismissed{},
		TaskRunEnded{}, TaskRunLingers{}, TaskMishap{}, TaskInstructed{}, TaskAcked{}, TaskExamined{}, TaskStaged{}, TaskCheckFailed{}, TaskBaseTried{},
		TaskFaulted{}, TaskDelayed{}, TaskLandingBegan{}, TaskLanded{}, TaskEnding{}, TaskOverdue{}, TaskPaused{}, TaskRetried{}, TaskForgotten{}, TaskRemoved{})
}
