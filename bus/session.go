package bus

import "github.com/ccbus/ccbus/events"

// ExecutionState says what a session is doing, as far as there is evidence.
type ExecutionState string

// The states of a session.
const (
	// Running: alive, and a turn or a background subagent is at work.
	Running ExecutionState = "running"
	// Waiting: alive, and blocked on a person.
	Waiting ExecutionState = "waiting"
	// Idle: alive, and between turns. This says nothing of how the last turn ended.
	Idle ExecutionState = "idle"
	// Dormant: the session has no process, but its host app can bring it back.
	Dormant ExecutionState = "dormant"
	// Gone: every process known for the session has ended.
	Gone ExecutionState = "gone"
	// Unknown: the evidence does not say. The session may well be alive.
	Unknown ExecutionState = "unknown"
)

// Alive reports whether a process is known to host the session.
func (s ExecutionState) Alive() bool { return s == Running || s == Waiting || s == Idle }

// Attention says why a session needs a person.
type Attention string

// The calls for attention, the most urgent first.
const (
	// AttentionHeld: a message waits for approval.
	AttentionHeld Attention = "held"
	// AttentionWaiting: a prompt, a question or a dialog is open.
	AttentionWaiting Attention = "waiting"
	// AttentionBlocked: the last turn met an error or a limit that no wait will cure.
	AttentionBlocked Attention = "blocked"
	// AttentionStalled: the session works and writes nothing, or mail waits that it will not take without help.
	AttentionStalled Attention = "stalled"
	// AttentionQuestion: the agent has nacked a message with a question, and has had no answer.
	AttentionQuestion Attention = "question"
	// AttentionUnanswered: a message was dropped.
	AttentionUnanswered Attention = "unanswered"
)

// MarshalJSON writes the absence of a call for attention as null.
func (a Attention) MarshalJSON() ([]byte, error) { return events.NullIfEmpty(a) }

// WaitingFor describes what a waiting session wants from a person.
type WaitingFor struct {
	Kind WaitKind `json:"kind"`
	// Tool names the tool that a permission prompt is about, with none of its arguments.
	Tool    Text `json:"tool"`
	Preview Text `json:"preview"`
	Since   Time `json:"since"`
}

// StallCause says what has stood still.
type StallCause = events.StallCause

// The causes of a stall.
const (
	// StallTurn: the session is at work, and none of its files grows.
	StallTurn = events.StallTurn
	// StallMail: a bus message waits, and the session will not take it without help.
	StallMail = events.StallMail
)

// Stall describes what has stood still for longer than the setting stallAfter.
type Stall struct {
	Cause StallCause `json:"cause"`
	// Since is when it began to stand still.
	Since Time `json:"since"`
}

// Question is the latest question of an agent that waits for an answer. Any message to the session answers it.
type Question struct {
	// MessageID is the message that was nacked. Its receipt's Detail has the whole question.
	MessageID MessageID `json:"messageId"`
	// Preview is empty for another machine's session, and for a question from before a /clear.
	Preview Text `json:"preview"`
	Since   Time `json:"since"`
}

// Session is the view of one session.
type Session struct {
	SessionID    SessionID  `json:"sessionId"`
	Client       ClientName `json:"client"`
	Machine      Machine    `json:"machine"`
	Name         Text       `json:"name"`
	Title        Text       `json:"title"`
	Aliases      []string   `json:"aliases"`
	SupersededBy SessionID  `json:"supersededBy"`
	// HasPrivateName means that the client may have made the name from a message. Another machine
	// then sees the name only if the session's machine accepts it.
	HasPrivateName bool `json:"hasPrivateName"`

	ExecutionState ExecutionState `json:"executionState"`
	// StateReason is one sentence that names the evidence.
	StateReason     string  `json:"stateReason"`
	LastTurnOutcome Outcome `json:"lastTurnOutcome"`
	LastTurnError   Text    `json:"lastTurnError"`
	ResetsAt        Time    `json:"resetsAt"`
	LastActivityAt  Time    `json:"lastActivityAt"`
	// LastCompletedAt moves only when a turn completes.
	LastCompletedAt Time `json:"lastCompletedAt"`
	// IsRunning and IsProcessing are nil when the state is Unknown.
	IsRunning         *bool       `json:"isRunning"`
	IsProcessing      *bool       `json:"isProcessing"`
	WaitingFor        *WaitingFor `json:"waitingFor"`
	Stall             *Stall      `json:"stall"`
	Question          *Question   `json:"question"`
	Attention         Attention   `json:"attention"`
	BackgroundPending bool        `json:"backgroundPending"`

	// QueuedMessagesCount counts the messages that wait in the bus, and those in the client's own queue.
	QueuedMessagesCount    int       `json:"queuedMessagesCount"`
	QueueIsExact           bool      `json:"queueIsExact"`
	QueueGeneration        uint64    `json:"queueGeneration"`
	DrainedGeneration      uint64    `json:"drainedGeneration"`
	IsDrained              bool      `json:"isDrained"`
	IsSealed               bool      `json:"isSealed"`
	LastProcessedMessageID MessageID `json:"lastProcessedMessageId"`
	UnansweredCount        int       `json:"unansweredCount"`
	// InboxProblem says why a bus message will not get in without help, and how to fix that.
	InboxProblem Text `json:"inboxProblem"`

	// Account names the config folder of the session's present or last process. It is empty if the files do not show that.
	Account       Text `json:"account"`
	PID           *int `json:"pid"`
	Entrypoint    Text `json:"entrypoint"`
	ClientVersion Text `json:"clientVersion"`
	Model         Text `json:"model"`
	Effort        Text `json:"effort"`
	Cwd           Text `json:"cwd"`
	OriginCwd     Text `json:"originCwd"`
	Branch        Text `json:"branch"`
	SourceBranch  Text `json:"sourceBranch"`
	WorktreePath  Text `json:"worktreePath"`
	WorktreeName  Text `json:"worktreeName"`
	CreatedAt     Time `json:"createdAt"`
	IsArchived    bool `json:"isArchived"`
	IsRemote      bool `json:"isRemote"`

	// TaskID is the task for which ccbus started the session, if any.
	TaskID TaskID `json:"taskId"`
	// TaskName is that task's name. Another machine does not see it.
	TaskName Text `json:"taskName"`

	// Tokens is nil until the client has told of a response.
	Tokens *Tokens `json:"tokens"`

	// Revision rises with every change of this view.
	Revision uint64 `json:"revision"`
}

// Address names the session among all machines, for any call that takes a session.
func (v Session) Address() string {
	return events.Address{Machine: v.Machine, Session: v.SessionID}.String()
}
