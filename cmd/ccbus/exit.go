package main

import (
	"context"
	"errors"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config"
)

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

// codeInterrupted is the command line's own: a signal ended the command.
const codeInterrupted bus.Code = "interrupted"

var exitCodes = map[bus.Code]int{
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
	codeInterrupted:          exitInterrupted,
}

// coded is bus.ErrorOf with codes for the command line's own errors.
func coded(err error) *bus.Error {
	failure := bus.ErrorOf(err)
	switch {
	case failure.Code != bus.CodeFailed:
	case errors.Is(err, config.ErrInvalid):
		failure.Code = bus.CodeBadRequest
	case errors.Is(err, context.Canceled):
		failure.Code = codeInterrupted
		failure.Message = strings.Replace(failure.Message, context.Canceled.Error(), "interrupted", 1)
	}
	return failure
}

// errorDocument is an error under --json. The API's errors have the same shape.
type errorDocument struct {
	Error *bus.Error `json:"error"`
}

// fail reports err and returns its exit code.
func (a *app) fail(err error) int {
	failure := coded(err)
	a.report(failure)
	if code, known := exitCodes[failure.Code]; known {
		return code
	}
	return exitFailed
}

func (a *app) report(failure *bus.Error) {
	if a.json {
		_ = writeJSON(a.stderr, errorDocument{failure}) // There is nowhere left to report it.
		return
	}
	a.stderr.Printf("ccbus: %s\n", failure.Message)
	listCandidates(a.stderr, failure.Candidates)
}

func listCandidates(screen *display.Screen, candidates []bus.Candidate) {
	if len(candidates) == 0 {
		return
	}
	var rows [][]display.Span
	for _, c := range candidates {
		rows = append(rows, []display.Span{
			plain(c.SessionID), plain(c.Name), stateSpan(c.ExecutionState), plain(c.Machine), plain(shortPath(c.Cwd)),
		})
	}
	screen.Table([]display.Column{
		{Title: "ID"}, {Title: "NAME", Min: 12}, {Title: "STATE"}, {Title: "MACHINE", Spare: 1}, {Title: "FOLDER", Min: 12, Spare: 2, KeepEnd: true},
	}, rows)
}
