package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// ReportRequest asks what has happened.
type ReportRequest struct {
	// Since is how far back to look. Default: a day.
	Since Duration `json:"since,omitempty"`
}

// Report says what became of the work in a period. It covers this machine's sessions and tasks, and the messages and barriers
// that went from here to another machine. Of the other machines it has the tasks, and the sessions that need a person.
// What needs a person or is pending is listed however old it is, and so is a task that has failed.
type Report struct {
	// Machine made the report.
	Machine Machine `json:"machine"`
	// OutOfReach has the members that cannot be heard. Anything there may need a person. Warnings say what else is missing.
	OutOfReach []Absence `json:"outOfReach"`
	Warnings   []string  `json:"warnings"`

	Since Time `json:"since"`
	At    Time `json:"at"`
	// NeedsPerson has the most urgent first. Failed and Pending have the oldest first, and Done the latest.
	NeedsPerson []ReportItem `json:"needsPerson"`
	Failed      []ReportItem `json:"failed"`
	Pending     []ReportItem `json:"pending"`
	Done        []ReportItem `json:"done"`
	// AtRisk has the folders with work that is not pushed or not committed, and then those of which git cannot say.
	AtRisk   []Folder       `json:"atRisk"`
	Accounts []AccountUsage `json:"accounts"`
	// OlderUnanswered counts the unanswered messages from before Since, and MoreDone what Done leaves out past its first 1,000.
	OlderUnanswered int `json:"olderUnanswered"`
	MoreDone        int `json:"moreDone"`
}

// Absence says why a member is not online.
type Absence struct {
	Machine     Machine      `json:"machine"`
	State       MachineState `json:"state"`
	Detail      Text         `json:"detail"`
	LastHeardAt Time         `json:"lastHeardAt"`
}

// ItemKind says what a line of a report is about.
type ItemKind string

// The kinds of line.
const (
	ItemSession ItemKind = "session"
	ItemMessage ItemKind = "message"
	ItemBarrier ItemKind = "barrier"
	ItemTask    ItemKind = "task"
)

// ReportItem is one line of a report. The fields are those of its session, receipt, barrier or task, and are empty where they do not apply.
type ReportItem struct {
	Kind        ItemKind  `json:"kind"`
	SessionID   SessionID `json:"sessionId"`
	Machine     Machine   `json:"machine"`
	SessionName Text      `json:"sessionName"`
	MessageID   MessageID `json:"messageId"`
	TaskID      TaskID    `json:"taskId"`
	TaskName    Text      `json:"taskName"`
	// Key is the id that a message was sent with, or a barrier's id.
	Key Text `json:"key"`
	// State is an ExecutionState, a ReceiptState, a BarrierState or a TaskState, by Kind. Reason is a Reason, a BarrierReason or a TaskReason.
	State     Text      `json:"state"`
	Reason    Text      `json:"reason"`
	Attention Attention `json:"attention"`
	// At is when it came to that state.
	At      Time `json:"at"`
	Preview Text `json:"preview"`
	Detail  Text `json:"detail"`
	// Reply is the start of a message's reply.
	Reply Text `json:"reply"`
	Head  Text `json:"head"`
	// Next is the command that deals with it. A word in capitals there is for the reader to fill in.
	Next string `json:"next"`
}

// Folder is a checkout in which sessions have worked, or a folder in no repository.
type Folder struct {
	Cwd      string      `json:"cwd"`
	Sessions []SessionID `json:"sessions"`
	// The counts are nil if git cannot give them, and Detail then says why.
	UnpushedCommits *int `json:"unpushedCommits"`
	DirtyFiles      *int `json:"dirtyFiles"`
	Detail          Text `json:"detail"`
	// Next is the command that shows more.
	Next string `json:"next"`
}

var reportVerb = wire.Declare[ReportRequest, Report]("report", "The [report](unattended.md#the-report)")

// Report returns what needs a person, what has failed, what is pending and what is done.
func (c *Client) Report(ctx context.Context, request ReportRequest) (Report, error) {
	return call(ctx, c, reportVerb, request)
}
