package projections

import (
	"time"

	"github.com/ccbus/ccbus/events"
)

// Text is a string that is null in JSON when it is empty.
type Text string

// MarshalJSON writes the empty text as null.
func (t Text) MarshalJSON() ([]byte, error) { return events.NullIfEmpty(t) }

// Time is a time that is null in JSON when it is zero.
type Time struct{ time.Time }

// MarshalJSON writes RFC 3339, or null.
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return t.Time.MarshalJSON()
}

// TimeOf converts a logged time.
func TimeOf(t events.Time) Time { return Time{t.Std()} }

// ExecutionState says what a session is doing, as far as there is evidence.
type ExecutionState string

// The states of a session.
const (
	// Running: alive, and a turn or a background subagent is at work.
	Running ExecutionState = "running"
	// Waiting: alive, and blocked on a person.
	Waiting ExecutionState = "waiting"
	// Idle: alive, between turns. It says nothing of how the last one ended.
	Idle ExecutionState = "idle"
	// Dormant: no process, but its host app can bring it back.
	Dormant ExecutionState = "dormant"
	// Gone: every process known for it has ended.
	Gone ExecutionState = "gone"
	// Unknown: the evidence does not say. It may well be alive.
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
	// AttentionBlocked: an error or a limit that no wait will cure.
	AttentionBlocked Attention = "blocked"
	// AttentionUnanswered: an instruction was dropped.
	AttentionUnanswered Attention = "unanswered"
)

// MarshalJSON writes the absence of a call for attention as null.
func (a Attention) MarshalJSON() ([]byte, error) { return events.NullIfEmpty(a) }

// WaitingFor describes what a waiting session wants from a person.
type WaitingFor struct {
	Kind    events.WaitKind `json:"kind"`
	Preview Text            `json:"preview"`
	Since   Time            `json:"since"`
}

// Session is the view of one session.
type Session struct {
	SessionID    events.SessionID `json:"sessionId"`
	Client       events.Client    `json:"client"`
	Machine      events.Machine   `json:"machine"`
	Name         Text             `json:"name"`
	Title        Text             `json:"title"`
	Aliases      []string         `json:"aliases"`
	SupersededBy events.SessionID `json:"supersededBy"`

	ExecutionState ExecutionState `json:"executionState"`
	// StateReason is one sentence that names the evidence.
	StateReason     string         `json:"stateReason"`
	LastTurnOutcome events.Outcome `json:"lastTurnOutcome"`
	LastTurnError   Text           `json:"lastTurnError"`
	ResetsAt        Time           `json:"resetsAt"`
	LastActivityAt  Time           `json:"lastActivityAt"`
	// LastCompletedAt moves only when a turn completes.
	LastCompletedAt Time `json:"lastCompletedAt"`
	// IsRunning and IsProcessing are nil when the state is Unknown.
	IsRunning         *bool       `json:"isRunning"`
	IsProcessing      *bool       `json:"isProcessing"`
	WaitingFor        *WaitingFor `json:"waitingFor"`
	Attention         Attention   `json:"attention"`
	BackgroundPending bool        `json:"backgroundPending"`

	// QueuedMessagesCount is mail in the bus plus the live process's own queue.
	QueuedMessagesCount    int              `json:"queuedMessagesCount"`
	QueueIsExact           bool             `json:"queueIsExact"`
	QueueGeneration        uint64           `json:"queueGeneration"`
	DrainedGeneration      uint64           `json:"drainedGeneration"`
	IsDrained              bool             `json:"isDrained"`
	IsSealed               bool             `json:"isSealed"`
	LastProcessedMessageID events.MessageID `json:"lastProcessedMessageId"`
	UnansweredCount        int              `json:"unansweredCount"`
	// InboxProblem says why mail will not get in by itself, and the fix.
	InboxProblem Text `json:"inboxProblem"`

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

	// Revision rises with every change of this view.
	Revision uint64 `json:"revision"`
}

// Address names the session among all machines, for any call that takes a session.
func (v Session) Address() string {
	return events.Address{Machine: v.Machine, Session: v.SessionID}.String()
}

// ReceiptState says how far a message has come.
type ReceiptState string

// The states of a message.
const (
	// Stored: on disk in the bus. The session may not have seen it.
	Stored ReceiptState = "stored"
	// Held: the receiver wants a person to approve it.
	Held ReceiptState = "held"
	// Queued: the session itself shows it in its queue.
	Queued ReceiptState = "queued"
	// Processing: a turn has taken it up.
	Processing ReceiptState = "processing"
	// Retrying: an attempt failed, and it will go again.
	Retrying ReceiptState = "retrying"
	// Acked is final: the turn that carried it completed. That does not prove
	// that the work is right, or finished.
	Acked ReceiptState = "acked"
	// Nacked is final, with a reason. Part of the work may have been done.
	Nacked ReceiptState = "nacked"
)

// Final reports whether the state can no longer change.
func (s ReceiptState) Final() bool { return s == Acked || s == Nacked }

// Sender is who sent a message.
type Sender struct {
	Name      Text             `json:"name"`
	SessionID events.SessionID `json:"sessionId"`
	Machine   events.Machine   `json:"machine"`
}

// SenderOf converts a logged party.
func SenderOf(p events.Party) Sender { return Sender{Text(p.Name), p.Session, p.Machine} }

// Change is one step in a receipt's history.
type Change struct {
	At     Time          `json:"at"`
	State  ReceiptState  `json:"state"`
	Reason events.Reason `json:"reason"`
}

// Receipt is the view of one input.
type Receipt struct {
	MessageID events.MessageID `json:"messageId"`
	// FormerID is the id it had until the client revealed its own.
	FormerID  events.MessageID `json:"formerId,omitempty"`
	SessionID events.SessionID `json:"sessionId"`
	Machine   events.Machine   `json:"machine"`
	Source    events.Source    `json:"source"`
	From      Sender           `json:"from"`
	Preview   Text             `json:"preview"`

	State  ReceiptState  `json:"state"`
	Reason events.Reason `json:"reason"`
	// Detail says what it waits for, or why it failed.
	Detail Text `json:"detail"`
	// NeedsPerson: it cannot go on until a person acts.
	NeedsPerson bool   `json:"needsPerson"`
	Attempts    int    `json:"attempts"`
	RetryAt     Time   `json:"retryAt"`
	Generation  uint64 `json:"generation"`
	// Reply is the last text of the turn that acked bus mail.
	Reply Text `json:"reply"`
	// Replies are what the agent sent to the sender with its client's own tool.
	Replies           []string `json:"replies,omitempty"`
	BackgroundPending bool     `json:"backgroundPending"`
	// IsUnanswered: nacked by nobody's choice, and neither resent nor dismissed.
	IsUnanswered bool             `json:"isUnanswered"`
	ResentAs     events.MessageID `json:"resentAs,omitempty"`

	SentAt    Time     `json:"sentAt"`
	SettledAt Time     `json:"settledAt"`
	History   []Change `json:"history"`
	Revision  uint64   `json:"revision"`
}

// Address is that of the receipt's session.
func (r Receipt) Address() string {
	return events.Address{Machine: r.Machine, Session: r.SessionID}.String()
}

// Claim is the view of a named lock.
type Claim struct {
	Name events.ClaimName `json:"name"`
	// Token is higher than that of every earlier holder.
	Token     uint64           `json:"token"`
	SessionID events.SessionID `json:"sessionId"`
	Holder    Text             `json:"holder"`
	// ExecutionState and StateReason are the holder's. Only Gone lets the claim pass on.
	ExecutionState ExecutionState `json:"executionState"`
	StateReason    string         `json:"stateReason"`
	ClaimedAt      Time           `json:"claimedAt"`
}
