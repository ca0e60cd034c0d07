package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// DeriveArgs gives cmd, or else each command below it, the argument check that its Use
// describes, unless it has one. A first argument SESSION completes to sessions, and only
// an argument that ends in "..." is completed more than once.
func DeriveArgs(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		DeriveArgs(sub)
	}
	if cmd.Args != nil || cmd.HasSubCommands() {
		return
	}
	names := strings.Fields(cmd.Use)[1:]
	if flags := slices.IndexFunc(names, func(word string) bool { return word == "[flags]" || strings.Contains(word, "--") }); flags >= 0 {
		names = names[:flags]
	}
	if cmd.Args = Takes(names...); strings.HasSuffix(cmd.Use, "[-- COMMAND...]") {
		cmd.Args = thenCommand(cmd.Args)
	}
	if len(names) > 0 && strings.Trim(names[0], "[]") == "SESSION" {
		cmd.ValidArgsFunction = completeSessions
	}
	if cmd.ValidArgsFunction != nil && !repeats(names) {
		cmd.ValidArgsFunction = firstArgOnly(cmd.ValidArgsFunction)
	}
}

func repeats(names []string) bool {
	return len(names) > 0 && strings.HasSuffix(strings.TrimSuffix(names[len(names)-1], "]"), "...")
}

// CommaSeparated returns the words of lists such as "a,b".
func CommaSeparated[S ~string](lists ...string) (words []S) {
	for _, word := range strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		words = append(words, S(word))
	}
	return words
}

// Takes checks arguments against their names. A name in brackets may be left
// out, and a last name that ends in "..." may be repeated.
func Takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch count := len(args); {
		case count < len(names) && !strings.HasPrefix(names[count], "["):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[count], "..."))
		case count <= len(names), repeats(names):
			return nil
		case slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "TEXT") }):
			return fmt.Errorf("unexpected argument %.40q; put the text in quotes", args[len(names)])
		}
		return fmt.Errorf("unexpected argument %.40q", args[len(names)])
	}
}

// thenCommand lets a command line follow the arguments, after --.
func thenCommand(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash == len(args) {
			return errors.New("COMMAND is missing after --")
		} else if dash >= 0 {
			args = args[:dash]
		}
		return check(cmd, args)
	}
}

// OnlyWith returns a PreRunE that refuses each of flags unless the flag needed is given too.
func OnlyWith(needed string, flags ...string) RunE {
	return func(cmd *cobra.Command, _ []string) error {
		for _, flag := range flags {
			if cmd.Flags().Changed(flag) && !cmd.Flags().Changed(needed) {
				return BadCall("--%s needs --%s", flag, needed)
			}
		}
		return nil
	}
}

// UserCommand returns the command line after --, if there is one, and checks that it can be run.
// A mistyped name then fails at once, and not after a long wait.
func UserCommand(cmd *cobra.Command, args []string) ([]string, error) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 {
		return nil, nil
	}
	_, err := exec.LookPath(args[dash])
	return args[dash:], err
}

// Child prepares a user's command, which no shell sees. Package process runs it.
func (a *App) Child(command []string) *exec.Cmd {
	a.Stderr.ClearStatus()
	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // Package process ends it, with all that it has started.
	cmd.Stdout, cmd.Stderr = a.Stdout.Raw, a.Stderr.Raw
	return cmd
}
