package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// FileFlag gives the file in full, since the daemon runs elsewhere.
func FileFlag(cmd *cobra.Command, into *string, name, usage string) {
	cmd.Flags().Var(&parsedFlag{kind: "file", parse: func(path string) (err error) {
		*into, err = filepath.Abs(path)
		return err
	}}, name, usage)
}

// parsedFlag is a flag whose text is checked as it is parsed.
type parsedFlag struct {
	kind, text string
	parse      func(string) error
}

func (f *parsedFlag) Type() string   { return f.kind }
func (f *parsedFlag) String() string { return f.text }

func (f *parsedFlag) Set(text string) error {
	f.text = text
	return f.parse(text)
}

// DurationFlag takes days too. Zero is refused, since to the bus it means no limit.
func DurationFlag(cmd *cobra.Command, into *bus.Duration, name, usage string) {
	cmd.Flags().Var(&parsedFlag{kind: "duration", parse: func(text string) error {
		d, err := config.ParseDuration(text)
		if err == nil && d <= 0 {
			err = errors.New("it must be above zero")
		}
		*into = bus.Duration(d)
		return err
	}}, name, usage)
	completeFlag(cmd, name, cobra.NoFileCompletions)
}

// ChoiceFlag takes one of a few words, which its help and completion list.
func ChoiceFlag[S ~string](cmd *cobra.Command, into *S, name, usage string, choices ...S) {
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	list := strings.Join(words, ", ")
	cmd.Flags().Var(&parsedFlag{kind: "word", parse: func(text string) error {
		if *into = S(strings.ToLower(text)); !slices.Contains(choices, *into) {
			return fmt.Errorf("use one of %s", list)
		}
		return nil
	}}, name, usage+": "+list)
	completeFlag(cmd, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// RepoFlag gives the folder in full, since the daemon runs elsewhere.
func RepoFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().Var(&parsedFlag{kind: "dir", parse: func(dir string) error {
		info, err := os.Stat(dir)
		if err != nil {
			return errors.Unwrap(err)
		}
		if !info.IsDir() {
			return errors.New("not a folder")
		}
		*into, err = filepath.Abs(dir)
		return err
	}}, "repo", "only sessions in this folder's repository, worktrees included")
	completeFlag(cmd, "repo", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

func TimeoutFlag(cmd *cobra.Command, into *bus.Duration) {
	DurationFlag(cmd, into, "timeout", "stop waiting, with exit 4, after this long")
}

// TextFlag refuses an empty text, which is most often a variable that was not
// set, and bytes that JSON would silently change.
func TextFlag(cmd *cobra.Command, into *string, name, usage string) {
	cmd.Flags().Var(&parsedFlag{kind: "text", parse: func(text string) error {
		switch *into = text; {
		case strings.TrimSpace(text) == "":
			return errors.New("it is empty")
		case !utf8.ValidString(text):
			return errors.New("it is not valid UTF-8")
		}
		return nil
	}}, name, usage)
	completeFlag(cmd, name, cobra.NoFileCompletions)
}

// SessionFlag names the session that holds a claim.
func SessionFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "session", "", "the `session` that holds it (default: the one this runs in)")
	completeFlag(cmd, "session", CompleteSessions)
}
