package events

// The events of this file are about tasks that are added on one machine, their sender, and run on another, their owner.

// OrderCount orders what a sender tells the owners of one task. Start rises when the task is placed anew, and Revision with every change.
type OrderCount struct {
	Start    uint64 `msgpack:"s,omitempty" json:"start"`
	Revision uint64 `msgpack:"v,omitempty" json:"revision"`
}

// Prerequisite is what is known of a task that another comes after, and that some other machine may own.
type Prerequisite struct {
	Task     TaskID    `msgpack:"id" json:"task"`
	TaskName string    `msgpack:"n" json:"name"`
	Owner    Machine   `msgpack:"m" json:"owner"`
	State    TaskState `msgpack:"s" json:"state"`
	Blocked  bool      `msgpack:"b,omitempty" json:"blocked,omitempty"`
	LandedAs Commit    `msgpack:"l,omitempty" json:"landedAs,omitempty"`
	// Revision is that of the last view that was heard. Removed means that no other will come from Owner.
	Revision uint64 `msgpack:"v,omitempty" json:"revision,omitempty"`
	Removed  bool   `msgpack:"r,omitempty" json:"removed,omitempty"`
}

// TaskPrerequisiteHeard replaces what a task knows of one that it comes after.
type TaskPrerequisiteHeard struct {
	OfTask       `msgpack:",inline"`
	Prerequisite Prerequisite `msgpack:"p" json:"prerequisite"`
}

// TaskPlaced gives a task that was added here to a machine, and withdraws it from the one that had it.
type TaskPlaced struct {
	OfTask `msgpack:",inline"`
	// To is empty for this machine. Key is that machine's public key, since its name may pass to another.
	To  Machine `msgpack:"m,omitempty" json:"to,omitempty"`
	Key string  `msgpack:"k,omitempty" json:"key,omitempty"`
	// Here is this machine's name, if To is empty. The task's merge names it.
	Here Machine `msgpack:"h,omitempty" json:"here,omitempty"`
}

// TaskOrderConfirmed says that a machine has a revision of a task's order on disk, or need not be told any more.
type TaskOrderConfirmed struct {
	Task     TaskID  `msgpack:"task" json:"task"`
	By       Machine `msgpack:"m" json:"by"`
	Revision uint64  `msgpack:"v" json:"revision"`
}

// TaskReported is the owner's view of a task that was sent from here, with the fields of bus.Task. Its times are by the owner's clock.
type TaskReported struct {
	OfTask      `msgpack:",inline"`
	Revision    uint64     `msgpack:"v,omitempty" json:"revision"`
	Repo        string     `msgpack:"rp,omitempty" json:"repo,omitempty"`
	Worktree    string     `msgpack:"w,omitempty" json:"worktree,omitempty"`
	State       TaskState  `msgpack:"s,omitempty" json:"state"`
	Reason      TaskReason `msgpack:"r,omitempty" json:"reason"`
	Detail      string     `msgpack:"d,omitempty" json:"detail,omitempty"`
	NeedsPerson bool       `msgpack:"np,omitempty" json:"needsPerson,omitempty"`
	Paused      bool       `msgpack:"p,omitempty" json:"isPaused,omitempty"`
	Blocked     bool       `msgpack:"b,omitempty" json:"isBlocked,omitempty"`
	Agent       AgentName  `msgpack:"a,omitempty" json:"agent,omitempty"`
	Session     SessionID  `msgpack:"se,omitempty" json:"sessionId"`
	Attempts    int        `msgpack:"n,omitempty" json:"attempts,omitempty"`
	Rounds      int        `msgpack:"ro,omitempty" json:"rounds,omitempty"`
	Head        Commit     `msgpack:"h,omitempty" json:"head"`
	LandedAs    Commit     `msgpack:"l,omitempty" json:"landedAs"`
	Reply       string     `msgpack:"re,omitempty" json:"reply,omitempty"`
	Tokens      Tokens     `msgpack:"tk,omitempty" json:"tokens,omitzero"`
	SettledAt   Time       `msgpack:"at,omitempty" json:"settledAt,omitempty"`
	History     []Step     `msgpack:"hi,omitempty" json:"history,omitempty"`
}

// TaskOrderTaken records, on an owner, the latest order for a task, so that none takes effect twice.
type TaskOrderTaken struct {
	Task TaskID `msgpack:"task" json:"task"`
	// From is empty once the sender has been revoked.
	From  Machine    `msgpack:"m" json:"from"`
	Count OrderCount `msgpack:"c" json:"count"`
	// Refusal says why the task was not added. It quotes none of the order's text.
	Refusal string `msgpack:"r,omitempty" json:"refusal,omitempty"`
}

// TaskWithdrawn says that a task's sender has given it to another machine.
type TaskWithdrawn struct {
	OfTask `msgpack:",inline"`
	To     Machine `msgpack:"m" json:"to"`
}

// TaskRecounted raises a task's revision above one that its sender has heard, and that this log has lost.
type TaskRecounted struct {
	OfTask   `msgpack:",inline"`
	Revision uint64 `msgpack:"v" json:"revision"`
}

func (TaskRecounted) kind() Kind         { return "task_recounted" }
func (TaskPrerequisiteHeard) kind() Kind { return "task_prerequisite_heard" }
func (TaskPlaced) kind() Kind            { return "task_placed" }
func (TaskOrderConfirmed) kind() Kind    { return "task_order_confirmed" }
func (TaskReported) kind() Kind          { return "task_reported" }
func (TaskOrderTaken) kind() Kind        { return "task_order_taken" }
func (TaskWithdrawn) kind() Kind         { return "task_withdrawn" }

func init() {
	register(TaskPrerequisiteHeard{}, TaskPlaced{}, TaskOrderConfirmed{}, TaskReported{}, TaskOrderTaken{}, TaskWithdrawn{}, TaskRecounted{})
}
