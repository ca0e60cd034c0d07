// Package wire names the verbs, subjects, streams and headers that the client and the
// daemon share. It is not a stable Go API, though the names are a stable contract.
package wire

import (
	"github.com/ccbus/ccbus/events"
)

// APIPrefix begins the subject of each verb.
const APIPrefix = "ccbus.api.v1."

// The streams, and the subjects that they keep.
const (
	LogStream   = "CCBUS_LOG"
	ViewsStream = "CCBUS_VIEWS"

	LogPrefix     = "ccbus.log."
	SessionPrefix = "ccbus.session."
	ReceiptPrefix = "ccbus.receipt."
	TaskPrefix    = "ccbus.task."
)

// Headers.
const (
	// ProgressHeader on a request asks for interim answers, and marks each of them.
	ProgressHeader = "Ccbus-Progress"
	// RequestHeader on a request gives a key that is the same for each repeat of the request.
	RequestHeader = "Ccbus-Request"
	// StoppingHeader marks the error with which a daemon that is stopping ends a request.
	StoppingHeader = "Ccbus-Stopping"
	// LogSeqHeader on a view gives the position in the log up to which views are published.
	LogSeqHeader = "Ccbus-Log-Seq"
)

// SessionSubject is where a session's view is published.
func SessionSubject(machine events.Machine, id events.SessionID) string {
	return SessionPrefix + string(machine) + "." + string(id)
}

// ReceiptSubject is where a receipt is published.
func ReceiptSubject(machine events.Machine, session events.SessionID, id events.MessageID) string {
	return ReceiptPrefix + string(machine) + "." + string(session) + "." + string(id)
}

// TaskSubject is where a task's view is published.
func TaskSubject(machine events.Machine, id events.TaskID) string {
	return TaskPrefix + string(machine) + "." + string(id)
}
