package bus

import (
	"errors"
	"fmt"
)

// Code is the stable name of a kind of failure.
type Code string

// The codes of the API.
const (
	CodeFailed           Code = "failed"
	CodeUnavailable      Code = "unavailable"
	CodeDiskFull         Code = "disk_full"
	CodeBadRequest       Code = "bad_request"
	CodeUnknownSession   Code = "unknown_session"
	CodeAmbiguousSession Code = "ambiguous_session"
	CodeUnknownMessage   Code = "unknown_message"
	CodeUnknownTask      Code = "unknown_task"
	CodeTaskFailed       Code = "task_failed"
	CodeStaleCursor      Code = "stale_cursor"
	CodeNacked           Code = "nacked"
	CodeTimeout          Code = "timeout"
	CodeNeedsPerson      Code = "needs_person"
	CodeSealed           Code = "sealed"
	CodeClaimed          Code = "claimed"
	CodeInboxFull        Code = "inbox_full"
	CodeDeadlock         Code = "deadlock"
	CodeConflict         Code = "conflict"
	CodeBarrierFailed    Code = "barrier_failed"
)

// Errors for errors.Is. Each matches every [Error] with its code.
var (
	// ErrUnavailable: no daemon could be reached or started, or the owning machine is out of reach.
	ErrUnavailable = &Error{Code: CodeUnavailable, Message: "unavailable"}
	// ErrDiskFull: the message was not stored.
	ErrDiskFull = &Error{Code: CodeDiskFull, Message: "the disk is full"}
	// ErrBadRequest: the request is invalid, and changed nothing.
	ErrBadRequest = &Error{Code: CodeBadRequest, Message: "bad request"}
	// ErrUnknownSession: no session matches.
	ErrUnknownSession = &Error{Code: CodeUnknownSession, Message: "unknown session"}
	// ErrAmbiguousSession: several sessions match; Error.Candidates has them.
	ErrAmbiguousSession = &Error{Code: CodeAmbiguousSession, Message: "ambiguous session"}
	// ErrUnknownMessage: no receipt matches.
	ErrUnknownMessage = &Error{Code: CodeUnknownMessage, Message: "unknown message"}
	// ErrUnknownTask: no task matches.
	ErrUnknownTask = &Error{Code: CodeUnknownTask, Message: "unknown task"}
	// ErrTaskFailed: the awaited tasks are all final, and one is not done.
	ErrTaskFailed = &Error{Code: CodeTaskFailed, Message: "a task is not done"}
	// ErrStaleCursor: a watch cannot go on from its cursor without a gap.
	ErrStaleCursor = &Error{Code: CodeStaleCursor, Message: "stale cursor"}
	// ErrNacked: an awaited message ended nacked; its receipt has the reason.
	ErrNacked = &Error{Code: CodeNacked, Message: "nacked"}
	// ErrTimeout: the request's Timeout passed. A message is still pending.
	ErrTimeout = &Error{Code: CodeTimeout, Message: "timed out"}
	// ErrNeedsPerson: with ReturnOnWaiting, the message waits on a person. It is still pending.
	ErrNeedsPerson = &Error{Code: CodeNeedsPerson, Message: "a person is needed"}
	// ErrSealed: the inbox is sealed, and the message was not stored.
	ErrSealed = &Error{Code: CodeSealed, Message: "sealed"}
	// ErrClaimed: another session holds the claim.
	ErrClaimed = &Error{Code: CodeClaimed, Message: "claimed"}
	// ErrInboxFull: the session has too many pending messages.
	ErrInboxFull = &Error{Code: CodeInboxFull, Message: "inbox full"}
	// ErrDeadlock: the wait could never end.
	ErrDeadlock = &Error{Code: CodeDeadlock, Message: "the wait could never end"}
	// ErrConflict: the present state of the message or session does not allow the request.
	ErrConflict = &Error{Code: CodeConflict, Message: "conflict"}
	// ErrBarrierFailed: the barrier failed or was breached; its result has the reason.
	ErrBarrierFailed = &Error{Code: CodeBarrierFailed, Message: "the barrier failed"}
)

// Error is a failure with a stable code.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Candidates are the sessions that the caller may have meant.
	Candidates []Candidate `json:"candidates,omitempty"`
}

// Candidate is a session that a name may mean.
type Candidate struct {
	SessionID      SessionID      `json:"sessionId"`
	Machine        Machine        `json:"machine"`
	Name           Text           `json:"name"`
	ExecutionState ExecutionState `json:"executionState"`
	Cwd            Text           `json:"cwd"`
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ErrorOf returns any error as an Error that has its whole text. The code and the candidates are those
// of the Error that err wraps. If err wraps none, the code is CodeFailed.
func ErrorOf(err error) *Error {
	coded := &Error{Code: CodeFailed, Message: err.Error()}
	if inner, ok := errors.AsType[*Error](err); ok {
		coded.Code, coded.Candidates = inner.Code, inner.Candidates
	}
	return coded
}

func (e *Error) Error() string { return e.Message }

// Is matches errors by their code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}
