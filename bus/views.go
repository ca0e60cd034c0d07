package bus

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/ccbus/ccbus/config/duration"
	"github.com/ccbus/ccbus/events"
)

// The types of the views' fields.
type (
	// SessionID is the client's own id of a session.
	SessionID = events.SessionID
	// MessageID identifies a message and its receipt.
	MessageID = events.MessageID
	// BarrierID identifies one run of a barrier.
	BarrierID = events.BarrierID
	// ClaimName names a lock.
	ClaimName = events.ClaimName
	// Machine names one member of a bus.
	Machine = events.Machine
	// ClientName names a coding-agent product.
	ClientName = events.Client
	// Outcome is how a turn ended.
	Outcome = events.Outcome
	// WaitKind says what a waiting session wants.
	WaitKind = events.WaitKind
	// Reason says why an attempt or a message failed.
	Reason = events.Reason
	// Source says where a message came from.
	Source = events.Source
)

// The clients.
const (
	Claude  = events.Claude
	Copilot = events.Copilot
	Codex   = events.Codex
)

// The outcomes of a turn.
const (
	Completed    = events.Completed
	Interrupted  = events.Interrupted
	UsageLimited = events.UsageLimited
	RateLimited  = events.RateLimited
	Errored      = events.Errored
)

// The things that a session waits for.
const (
	WaitPermission  = events.WaitPermission
	WaitQuestion    = events.WaitQuestion
	WaitHeldMessage = events.WaitHeldMessage
	WaitLimitMenu   = events.WaitLimitMenu
	WaitDialog      = events.WaitDialog
)

// The reasons for a retry or a nack.
const (
	ReasonUsageLimited  = events.ReasonUsageLimited
	ReasonRateLimited   = events.ReasonRateLimited
	ReasonError         = events.ReasonError
	ReasonSessionExited = events.ReasonSessionExited
	ReasonDropped       = events.ReasonDropped
	ReasonInterrupted   = events.ReasonInterrupted
	ReasonRefused       = events.ReasonRefused
	ReasonDeclined      = events.ReasonDeclined
	ReasonNeedsInput    = events.ReasonNeedsInput
	ReasonUnconfirmed   = events.ReasonUnconfirmed
	ReasonExpired       = events.ReasonExpired
	ReasonCancelled     = events.ReasonCancelled
	ReasonSealed        = events.ReasonSealed
	ReasonSuperseded    = events.ReasonSuperseded
	ReasonMoved         = events.ReasonMoved
)

// The sources of a message.
const (
	FromBus  = events.FromBus
	FromPeer = events.FromPeer
	FromUser = events.FromUser
)

// Self stands for the session that the calling process runs in.
const Self = "self"

// MaxBody is the most bytes that a body may have once it is JSON-encoded.
const MaxBody = events.MaxBody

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

// Duration is a time.Duration that is a string in JSON, such as "90s" or "8d".
type Duration time.Duration

// MarshalJSON writes the duration as time.Duration prints it.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON reads what time.ParseDuration does, with the units d for 24 hours
// and w for 7 days too, in either letter case. It refuses a negative duration.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text := "0s"
	notText := json.Unmarshal(data, &text)
	parsed, err := duration.Parse(text)
	if err != nil {
		return err
	}
	if notText != nil || parsed < 0 {
		return fmt.Errorf(`%.40s is no duration: write one like "90s", "2h" or "8d"`, data)
	}
	*d = Duration(parsed)
	return nil
}
