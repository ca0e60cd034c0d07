package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// The types of an alert's fields.
type (
	// AlertID identifies an alert. A repeat has the same id.
	AlertID = events.AlertID
	// AlertKind says what an alert is about.
	AlertKind = events.AlertKind
)

// The kinds of alert.
const (
	// AlertAttention: a session or a task needs a person.
	AlertAttention = events.AlertAttention
	// AlertLimit: an account is at a usage limit.
	AlertLimit = events.AlertLimit
	// AlertTaskFailed: a task has failed.
	AlertTaskFailed = events.AlertTaskFailed
	// AlertTaskDone: a task is done.
	AlertTaskDone = events.AlertTaskDone
	// AlertDigest stands for several alerts that came close together.
	AlertDigest = events.AlertDigest
	// AlertTest is sent by TestAlert.
	AlertTest = events.AlertTest
)

// Alert is what a command or a webhook gets.
type Alert struct {
	AlertID AlertID   `json:"alertId"`
	Kind    AlertKind `json:"kind"`
	// Text is one line: who, what, and the command that deals with it.
	Text string `json:"text"`
	// Attention is this alert's own cause. The session's may be a more urgent one.
	Attention Attention `json:"attention"`
	// MessageID is the message that is held, was dropped, or has the question.
	MessageID MessageID `json:"messageId"`
	// Session is the view as it is when the alert is sent or listed. It is nil for a task that has had no worker.
	Session *Session `json:"session"`
	// Task is the view of the task that the alert is about, or that its session works for.
	Task *Task `json:"task"`
	At   Time  `json:"at"`
	// Alerts are those that a digest stands for.
	Alerts []Alert `json:"alerts,omitempty"`
}

// AlertState says how far an alert has come on its way to one target.
type AlertState string

// The states of an alert. All but the first are final.
const (
	// AlertPending: it has not arrived yet, and will be tried.
	AlertPending AlertState = "pending"
	// AlertArrived: the service accepted it, the desktop took it, or the command exited 0.
	AlertArrived AlertState = "arrived"
	// AlertPassed: its cause passed before it arrived.
	AlertPassed AlertState = "passed"
	// AlertFailed: it did not arrive, and was a test or its target no longer takes it.
	AlertFailed AlertState = "failed"
)

// AlertDelivery is an alert's way to one target.
type AlertDelivery struct {
	// Target is a URL's service, "desktop" or a command's program, with a number if several are alike.
	Target   string     `json:"target"`
	State    AlertState `json:"state"`
	Attempts int        `json:"attempts"`
	// Error says why the last attempt failed.
	Error Text `json:"error"`
	// Output is the end of what a command wrote to stderr when it failed a test.
	Output    Text `json:"output"`
	RetryAt   Time `json:"retryAt"`
	ArrivedAt Time `json:"arrivedAt"`
	// DigestID is the id of the digest that carries the alert, if one does.
	DigestID Text `json:"digestId"`
}

// SentAlert is an alert, and what has become of it.
type SentAlert struct {
	Alert
	Deliveries []AlertDelivery `json:"deliveries"`
}

// AlertTarget describes an entry of the setting alerts.
type AlertTarget struct {
	// Target is as in AlertDelivery.
	Target string      `json:"target"`
	On     []AlertKind `json:"on"`
	// Error says why the last attempt failed, if it did. FailingSince is when the failures began.
	Error         Text `json:"error"`
	FailingSince  Time `json:"failingSince"`
	LastArrivedAt Time `json:"lastArrivedAt"`
}

// AlertsRequest asks for recent alerts.
type AlertsRequest struct {
	// Limit is how many to give. Default: 20.
	Limit int `json:"limit,omitempty"`
}

var alertsVerb = wire.Declare[AlertsRequest, []SentAlert]("alerts", "Alerts, each with its `deliveries`")

// Alerts returns this machine's latest alerts, the newest first.
func (c *Client) Alerts(ctx context.Context, request AlertsRequest) ([]SentAlert, error) {
	return call(ctx, c, alertsVerb, request)
}

var testAlertVerb = wire.Declare[struct{}, SentAlert]("testalert", "The alert, with its `deliveries`")

// TestAlert tries once to send an alert to each target, and returns when every attempt has ended.
// With no target, the alert has no deliveries.
func (c *Client) TestAlert(ctx context.Context) (SentAlert, error) {
	return call(ctx, c, testAlertVerb, struct{}{})
}
