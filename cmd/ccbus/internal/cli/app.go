// Package cli is what all commands share: the streams, the connection to the
// daemon, argument and flag types, completion, printing and exit codes.
package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
	"github.com/ccbus/ccbus/config"
)

// App is one run of ccbus. Results go to Stdout, and all else to Stderr.
type App struct {
	Stdin          *os.File
	Stdout, Stderr *display.Screen
	Build          Build
	// JSON is the flag --json.
	JSON bool
	// daemonEnv is the environment in which the daemon's start is asked for. Nil is this process's.
	daemonEnv []string
}

// Build describes this binary.
type Build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// New returns an App on the process's own streams. An empty version stands for
// the version that Go derived from git.
func New(version string) *App {
	if version == "" {
		if info, ok := debug.ReadBuildInfo(); ok {
			version = info.Main.Version
		}
	}
	return &App{
		Stdin: os.Stdin, Stdout: display.Open(os.Stdout), Stderr: display.Open(os.Stderr),
		Build: Build{cmp.Or(version, "(devel)"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH},
	}
}

// Run carries out a command line, reports its error if any, and returns the exit code.
func (a *App) Run(ctx context.Context, root *cobra.Command, args []string) int {
	// Until the command line is known to be well formed, any error is a bad call.
	wellFormed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		wellFormed = err == nil
		return err
	}
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	a.Stderr.ClearStatus()
	if err == nil {
		return 0
	}
	if !wellFormed {
		// Parsing may have stopped before it came to --json.
		if dash := slices.Index(args, "--"); dash >= 0 {
			args = args[:dash]
		}
		a.JSON = slices.Contains(args, "--json")
		err = BadCall("%v\nSee `%s --help`.", err, cmd.CommandPath())
	}
	failure := Coded(err)
	a.Report(failure)
	return cmp.Or(ExitCodes[failure.Code], ExitCodes[bus.CodeFailed])
}

// BadCall returns an error that exits 2.
func BadCall(format string, args ...any) error {
	return bus.Errorf(bus.CodeBadRequest, format, args...)
}

// CodeInterrupted says that a signal ended the command. The daemon never gives it.
const CodeInterrupted bus.Code = "interrupted"

// ExitCodes gives the exit code for each error code. docs/commands.md says what each means.
var ExitCodes = map[bus.Code]int{
	bus.CodeFailed:           1,
	bus.CodeUnavailable:      1,
	bus.CodeDiskFull:         1,
	bus.CodeBadRequest:       2,
	bus.CodeUnknownSession:   2,
	bus.CodeAmbiguousSession: 2,
	bus.CodeUnknownMessage:   2,
	bus.CodeStaleCursor:      2,
	bus.CodeUnknownTask:      2,
	bus.CodeNacked:           3,
	bus.CodeTaskFailed:       3,
	bus.CodeTimeout:          4,
	bus.CodeNeedsPerson:      4,
	bus.CodeSealed:           5,
	bus.CodeClaimed:          5,
	bus.CodeInboxFull:        5,
	bus.CodeDeadlock:         5,
	bus.CodeConflict:         5,
	bus.CodeBarrierFailed:    6,
	CodeInterrupted:          130,
}

// Coded is bus.ErrorOf with codes for the command line's own errors.
func Coded(err error) *bus.Error {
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

// Report writes an error to stderr, with --json in the shape of the API's errors.
func (a *App) Report(failure *bus.Error) {
	if a.JSON {
		_ = writeJSON(a.Stderr, map[string]*bus.Error{"error": failure}) // There is nowhere to report a failure to write.
		return
	}
	a.Stderr.Printf("ccbus: %s\n", failure.Message)
	render.Candidates(a.Stderr, failure.Candidates)
}
