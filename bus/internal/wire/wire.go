// Package wire names the subjects, streams and headers that the client and the
// daemon share. It is not a stable Go API, though the names are a stable contract.
package wire

import (
	"github.com/ccbus/ccbus/events"
)

// Verb is the last token of an API subject.
type Verb string

// The verbs of the API.
const (
	List       Verb = "ls"
	Show       Verb = "show"
	Log        Verb = "log"
	Wait       Verb = "wait"
	Send       Verb = "send"
	Broadcast  Verb = "broadcast"
	Receipt    Verb = "receipt"
	Receipts   Verb = "receipts"
	Unanswered Verb = "unanswered"
	Resend     Verb = "resend"
	Dismiss    Verb = "dismiss"
	Cancel     Verb = "cancel"
	Ack        Verb = "ack"
	Nack       Verb = "nack"
	Seal       Verb = "seal"
	Unseal     Verb = "unseal"
	Barrier    Verb = "barrier"
	Conclude   Verb = "conclude"
	Admit      Verb = "admit"
	Claim      Verb = "claim"
	Release    Verb = "release"
	Claims     Verb = "claims"
	Env        Verb = "env"
	Status     Verb = "status"
	Stop       Verb = "stop"
	Rebuild    Verb = "rebuild"
	Join       Verb = "join"
	Leave      Verb = "leave"
	Accept     Verb = "accept"
	Machines   Verb = "machines"
)

// Subject returns the subject of v.
func (v Verb) Subject() string { return "ccbus.api.v1." + string(v) }

// The streams, and the subjects that they keep.
const (
	LogStream   = "CCBUS_LOG"
	ViewsStream = "CCBUS_VIEWS"

	LogPrefix     = "ccbus.log."
	SessionPrefix = "ccbus.session."
	ReceiptPrefix = "ccbus.receipt."
)

// Headers.
const (
	// ProgressHeader on a request asks for interim answers, and marks each of them.
	ProgressHeader = "Ccbus-Progress"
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
