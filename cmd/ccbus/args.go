package main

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

// takes checks arguments against their names. A name in brackets may be left
// out, and a last one that ends in "..." repeated.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch count := len(args); {
		case count < len(names) && !strings.HasPrefix(names[count], "["):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[count], "..."))
		case count <= len(names), len(names) > 0 && strings.HasSuffix(names[len(names)-1], "..."):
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
		own, command := splitAtDash(cmd, args)
		if cmd.ArgsLenAtDash() >= 0 && len(command) == 0 {
			return errors.New("COMMAND is missing after --")
		}
		return check(cmd, own)
	}
}

func splitAtDash(cmd *cobra.Command, args []string) (own, command []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// onlyWith returns a PreRunE that refuses flags which would do nothing without another.
func onlyWith(needed string, flags ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		for _, flag := range flags {
			if cmd.Flags().Changed(flag) && !cmd.Flags().Changed(needed) {
				return badCall("--%s needs --%s", flag, needed)
			}
		}
		return nil
	}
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

// durationFlag takes days too. Zero is refused, since to the bus it means no limit.
func durationFlag(cmd *cobra.Command, into *bus.Duration, name, usage string) {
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

// choiceFlag takes one of a few words, which its help and completion list.
func choiceFlag[S ~string](cmd *cobra.Command, into *S, name, usage string, choices ...S) {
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

// repoFlag gives the folder in full, since the daemon runs elsewhere.
func repoFlag(cmd *cobra.Command, into *string) {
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

func timeoutFlag(cmd *cobra.Command, into *bus.Duration) {
	durationFlag(cmd, into, "timeout", "stop waiting, with exit 4, after this long")
}

// textFlag refuses an empty text, which is most often a variable that was not
// set, and bytes that JSON would silently change.
func textFlag(cmd *cobra.Command, into *string, name, usage string) {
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

// sessionFlag names the session that holds a claim.
func sessionFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "session", "", "the `session` that holds it (default: the one this runs in)")
	completeFlag(cmd, "session", completeSessions)
}
