package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/config/duration"
	"github.com/ccbus/ccbus/config/paths"
)

// parsedFlag is a flag whose text is checked as it is parsed. The help shows its kind.
type parsedFlag struct {
	kind  string
	parse func(string) error
}

func (f parsedFlag) Type() string          { return f.kind }
func (f parsedFlag) String() string        { return "" }
func (f parsedFlag) Set(text string) error { return f.parse(text) }

func addFlag(cmd *cobra.Command, name, kind, usage string, complete cobra.CompletionFunc, parse func(string) error) {
	cmd.Flags().Var(parsedFlag{kind, parse}, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails only for an unknown flag.
}

// FileFlag adds a flag for a file. The path is made absolute, since the daemon runs in another folder.
func FileFlag(cmd *cobra.Command, into *string, name, usage string) {
	addFlag(cmd, name, "file", usage, nil, func(path string) (err error) {
		*into, err = paths.Abs(path)
		return err
	})
}

// FolderFlag adds a flag for a folder that need not exist.
func FolderFlag(cmd *cobra.Command, into *string, name, usage string) {
	addFlag(cmd, name, "folder", usage, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs), func(path string) (err error) {
		*into, err = paths.Abs(path)
		return err
	})
}

// DurationFlag adds a flag such as 90s or 8d. It refuses zero, which to the bus means no limit.
func DurationFlag(cmd *cobra.Command, into *bus.Duration, name, usage string) {
	addFlag(cmd, name, "duration", usage, cobra.NoFileCompletions, func(text string) error {
		d, err := duration.Parse(text)
		if err == nil && d <= 0 {
			err = errors.New("it must be above zero")
		}
		*into = bus.Duration(d)
		return err
	})
}

// ChoiceFlag adds a flag that takes one of a few words, which its help and completion list.
func ChoiceFlag[S ~string](cmd *cobra.Command, into *S, name, usage string, choices ...S) {
	list := display.Join(", ", choices...)
	complete := cobra.FixedCompletions(CommaSeparated[string](list), cobra.ShellCompDirectiveNoFileComp)
	addFlag(cmd, name, "word", usage+": "+list, complete, func(text string) error {
		if *into = S(strings.ToLower(text)); !slices.Contains(choices, *into) {
			return fmt.Errorf("use one of %s", list)
		}
		return nil
	})
}

// RepoFlag adds --repo. The path is made absolute, since the daemon runs in another folder.
func RepoFlag(cmd *cobra.Command, into *string) {
	const usage = "only sessions in this folder's repository, worktrees included, or below a folder that is in none"
	addFlag(cmd, "repo", "dir", usage, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs), func(dir string) (err error) {
		*into, err = paths.Folder(dir)
		return err
	})
}

// TimeoutFlag adds --timeout. Its help names the wait that it ends.
func TimeoutFlag(cmd *cobra.Command, into *bus.Duration, wait string) {
	DurationFlag(cmd, into, "timeout", "exit 4 if "+wait+" takes longer than this")
}

// TextFlag adds a flag for a text. It refuses an empty text, which is most often
// an unset variable, and invalid UTF-8, which JSON would silently change.
func TextFlag(cmd *cobra.Command, into *string, name, usage string) {
	addFlag(cmd, name, "text", usage, cobra.NoFileCompletions, parseText(into))
}

// OtherSessionFlag is TextFlag for a session.
func OtherSessionFlag(cmd *cobra.Command, into *string, name, usage string) {
	addFlag(cmd, name, "session", usage, completeSessions, parseText(into))
}

func parseText(into *string) func(string) error {
	return func(text string) error {
		switch *into = text; {
		case strings.TrimSpace(text) == "":
			return errors.New("it is empty")
		case !utf8.ValidString(text):
			return errors.New("it is not valid UTF-8")
		}
		return nil
	}
}

// SessionFlag adds --session, for the holder of a claim.
func SessionFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "session", "", "the `session` that holds the lock (default: the one this runs in)")
	_ = cmd.RegisterFlagCompletionFunc("session", completeSessions) // It fails only for an unknown flag.
}

// HomeFlag adds --on, for the machine that keeps a claim. An empty name is refused, since it would mean another lock.
func HomeFlag(cmd *cobra.Command, into *bus.Machine, usage string) {
	addFlag(cmd, "on", "machine", usage, cobra.NoFileCompletions, parseText((*string)(into)))
}

// ListFlag adds a flag that takes a list such as "a,b", and may be repeated.
func ListFlag[S ~string](cmd *cobra.Command, into *[]S, name, usage string) {
	cmd.Flags().Func(name, usage, func(list string) error {
		*into = append(*into, CommaSeparated[S](list)...)
		return nil
	})
}
