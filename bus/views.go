package bus

import (
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// The views, which have one JSON shape everywhere.
type (
	// Session is the view of one session.
	Session = projections.Session
	// Receipt is the view of one input.
	Receipt = projections.Receipt
	// Claim is the view of a named lock.
	Claim = projections.Claim
	// Change is one step in a receipt's history.
	Change = projections.Change
	// Sender is who sent a message.
	Sender = projections.Sender
	// WaitingFor describes what a waiting session wants from a person.
	WaitingFor = projections.WaitingFor
	// Damage counts the faults of one file.
	Damage = events.Damage
)

// The types of the views' fields.
type (
	// SessionID is the client's own id of a session.
	SessionID = events.SessionID
	// MessageID identifies an input and its receipt.
	MessageID = events.MessageID
	// BarrierID identifies one run of a barrier.
	BarrierID = events.BarrierID
	// ClaimName names a lock.
	ClaimName = events.ClaimName
	// Machine names one member of a bus.
	Machine = events.Machine
	// ClientName names a coding-agent product.
	ClientName = events.Client
	// ExecutionState says what a session is doing.
	ExecutionState = projections.ExecutionState
	// Outcome is how a turn ended.
	Outcome = events.Outcome
	// Attention says why a session needs a person.
	Attention = projections.Attention
	// WaitKind says what a waiting session wants.
	WaitKind = events.WaitKind
	// ReceiptState says how far a message has come.
	ReceiptState = projections.ReceiptState
	// Reason says why an attempt or a message failed.
	Reason = events.Reason
	// Source says where an input came from.
	Source = events.Source
	// Text is a string that is null in JSON when it is empty.
	Text = projections.Text
	// Time is a time that is null in JSON when it is zero.
	Time = projections.Time
)

// The clients.
const (
	Claude  = events.Claude
	Copilot = events.Copilot
	Codex   = events.Codex
)

// The states of a session. Only Gone means that no process hosts it.
const (
	Running = projections.Running
	Waiting = projections.Waiting
	Idle    = projections.Idle
	Dormant = projections.Dormant
	Gone    = projections.Gone
	Unknown = projections.Unknown
)

// The outcomes of a turn.
const (
	Completed    = events.Completed
	Interrupted  = events.Interrupted
	UsageLimited = events.UsageLimited
	RateLimited  = events.RateLimited
	Errored      = events.Errored
)

// The calls for attention.
const (
	AttentionHeld       = projections.AttentionHeld
	AttentionWaiting    = projections.AttentionWaiting
	AttentionBlocked    = projections.AttentionBlocked
	AttentionUnanswered = projections.AttentionUnanswered
)

// The things that a session waits for.
const (
	WaitPermission  = events.WaitPermission
	WaitQuestion    = events.WaitQuestion
	WaitHeldMessage = events.WaitHeldMessage
	WaitLimitMenu   = events.WaitLimitMenu
	WaitDialog      = events.WaitDialog
)

// The states of a message. Acked and Nacked are final.
const (
	Stored     = projections.Stored
	Held       = projections.Held
	Queued     = projections.Queued
	Processing = projections.Processing
	Retrying   = projections.Retrying
	Acked      = projections.Acked
	Nacked     = projections.Nacked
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
)

// The sources of input.
const (
	FromBus  = events.FromBus
	FromPeer = events.FromPeer
	FromUser = events.FromUser
)

// Self stands for the session that the calling process runs in.
const Self = "self"

// MaxBody is the most bytes that a body may have once it is JSON-encoded.
const MaxBody = events.MaxBody
