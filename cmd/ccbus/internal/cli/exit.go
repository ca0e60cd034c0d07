package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
	"github.com/ccbus/ccbus/config"
)

// BadCall returns an error that exits 2.
func BadCall(format string, args ...any) error {
	return bus.Errorf(bus.CodeBadRequest, format, args...)
}

const (
	exitDone        = 0
	exitFailed      = 1
	exitBadCall     = 2
	exitNacked      = 3
	exitPending     = 4
	exitRefused     = 5
	exitBarrier     = 6
	exitInterrupted = 130
)

// CodeInterrupted says that a signal ended the command. The daemon never gives it.
const CodeInterrupted bus.Code = "interrupted"

// ExitCodes gives the exit code for each error code.
var ExitCodes = map[bus.Code]int{
	bus.CodeFailed:           exitFailed,
	bus.CodeUnavailable:      exitFailed,
	bus.CodeDiskFull:         exitFailed,
	bus.CodeBadRequest:       exitBadCall,
	bus.CodeUnknownSession:   exitBadCall,
	bus.CodeAmbiguousSession: exitBadCall,
	bus.CodeUnknownMessage:   exitBadCall,
	bus.CodeNacked:           exitNacked,
	bus.CodeTimeout:          exitPending,
	bus.CodeNeedsPerson:      exitPending,
	bus.CodeSealed:           exitRefused,
	bus.CodeClaimed:          exitRefused,
	bus.CodeInboxFull:        exitRefused,
	bus.CodeDeadlock:         exitRefused,
	bus.CodeConflict:         exitRefused,
	bus.CodeBarrierFailed:    exitBarrier,
	CodeInterrupted:          exitInterrupted,
}

// coded is bus.ErrorOf with codes for the command line's own errors.
func coded(err error) *bus.Error {
	failure := bus.ErrorOf(err)
	switch {
	case failure.Code != bus.CodeFailed:
	case errors.Is(err, config.ErrInvalid):
		failure.Code = bus.CodeBadRequest
	case errors.Is(err, context.Canceled):
		failure.Code = CodeInterrupted
		failure.Message = strings.Replace(failure.Message, context.Canceled.Error(), "interrupted", 1)
	}
	return failure
}

// errorDocument is how --json prints an error. The API's errors have the same shape.
type errorDocument struct {
	Error *bus.Error `json:"error"`
}

// fail reports err and returns its exit code.
func (a *App) fail(err error) int {
	failure := coded(err)
	a.Report(failure)
	if code, known := ExitCodes[failure.Code]; known {
		return code
	}
	return exitFailed
}

// Report writes an error to stderr, as JSON with --json.
func (a *App) Report(failure *bus.Error) {
	if a.JSON {
		_ = writeJSON(a.Stderr, errorDocument{failure}) // There is nowhere to report a failure to write.
		return
	}
	a.Stderr.Printf("ccbus: %s\n", failure.Message)
	render.Candidates(a.Stderr, failure.Candidates)
}
