package events

// The events of this file are logged on BusSession. None has an alert's text, which is made
// from the state when it is needed, so that what a session forgets is in no alert either.

// AlertID identifies an alert. It is derived from the alert's cause.
type AlertID string

// AlertKind says what an alert is about.
type AlertKind string

// The kinds of alert. A target chooses among the first four, and always takes the others.
const (
	AlertAttention  AlertKind = "attention"
	AlertLimit      AlertKind = "limit"
	AlertTaskFailed AlertKind = "task_failed"
	AlertTaskDone   AlertKind = "task_done"
	AlertDigest     AlertKind = "digest"
	AlertTest       AlertKind = "test"
)

// TargetID identifies an entry of the setting alerts, and does not give its URL away.
type TargetID string

// AlertTarget is what the rules know of an entry of the setting alerts.
type AlertTarget struct {
	ID TargetID `msgpack:"id" json:"id"`
	// Label names the target for people.
	Label string      `msgpack:"l" json:"label"`
	On    []AlertKind `msgpack:"on" json:"on"`
}

// AlertCause is what an alert tells of. It is comparable.
type AlertCause struct {
	ID      AlertID   `msgpack:"id" json:"id"`
	Kind    AlertKind `msgpack:"k" json:"kind"`
	Session SessionID `msgpack:"s,omitempty" json:"session"`
	// Attention is the call for attention that the cause makes.
	Attention string     `msgpack:"a,omitempty" json:"attention,omitempty"`
	Message   MessageID  `msgpack:"m,omitempty" json:"message,omitempty"`
	Reason    Reason     `msgpack:"r,omitempty" json:"reason,omitempty"`
	Wait      WaitKind   `msgpack:"w,omitempty" json:"wait,omitempty"`
	Tool      string     `msgpack:"t,omitempty" json:"tool,omitempty"`
	Stall     StallCause `msgpack:"st,omitempty" json:"stall,omitempty"`
	Since     Time       `msgpack:"at,omitempty" json:"since"`
	ResetsAt  Time       `msgpack:"rs,omitempty" json:"resetsAt,omitempty"`
	// Task is set, in place of Session, for a cause that is a task's own. Need says for what it needs a person.
	Task       TaskID     `msgpack:"tk,omitempty" json:"task,omitempty"`
	Need       string     `msgpack:"n,omitempty" json:"need,omitempty"`
	TaskReason TaskReason `msgpack:"tr,omitempty" json:"taskReason,omitempty"`
}

// AlertRaised says that some targets are to be told of a cause.
type AlertRaised struct {
	Cause AlertCause `msgpack:"c" json:"cause"`
	To    []TargetID `msgpack:"to" json:"to"`
}

// Sending is one message to a target. It has the id of its only alert, or is a digest with an id of its own.
type Sending struct {
	ID     AlertID   `msgpack:"id" json:"id"`
	To     TargetID  `msgpack:"to" json:"to"`
	Alerts []AlertID `msgpack:"a" json:"alerts"`
}

// SendingStarted is logged before an attempt to send.
type SendingStarted struct {
	Sending Sending `msgpack:"s" json:"sending"`
}

// SendingEnded gives the result of an attempt.
type SendingEnded struct {
	Sending Sending `msgpack:"s" json:"sending"`
	// Passed lists the alerts that were left out, because their causes had passed.
	Passed []AlertID `msgpack:"p,omitempty" json:"passed,omitempty"`
	// Failure says why the others did not arrive. It quotes neither the target's URL nor its answer.
	Failure string `msgpack:"f,omitempty" json:"failure,omitempty"`
	// Output is the end of what a command wrote to stderr when it failed a test.
	Output string `msgpack:"o,omitempty" json:"output,omitempty"`
}

func (AlertRaised) kind() Kind    { return "alert_raised" }
func (SendingStarted) kind() Kind { return "sending_started" }
func (SendingEnded) kind() Kind   { return "sending_ended" }

func init() { register(AlertRaised{}, SendingStarted{}, SendingEnded{}) }
