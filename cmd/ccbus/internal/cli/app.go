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

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// App is one run of ccbus. Results go to Stdout, and all else to Stderr.
type App struct {
	Stdin          *os.File
	Stdout, Stderr *display.Screen
	Build          Build
	// JSON is the flag --json.
	JSON bool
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
		return exitDone
	}
	if !wellFormed {
		// Parsing may have stopped before it came to --json.
		if dash := slices.Index(args, "--"); dash >= 0 {
			args = args[:dash]
		}
		a.JSON = slices.Contains(args, "--json")
		err = BadCall("%v\nSee `%s --help`.", err, cmd.CommandPath())
	}
	return a.fail(err)
}
