package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// CommaSeparated returns the words of lists such as "a,b".
func CommaSeparated[S ~string](lists ...string) (words []S) {
	for _, word := range strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		words = append(words, S(word))
	}
	return words
}

// Takes checks arguments against their names. A name in brackets may be left
// out, and a last one that ends in "..." repeated.
func Takes(names ...string) cobra.PositionalArgs {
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

// ThenCommand lets a command line follow the arguments, after --.
func ThenCommand(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		own, command := SplitAtDash(cmd, args)
		if cmd.ArgsLenAtDash() >= 0 && len(command) == 0 {
			return errors.New("COMMAND is missing after --")
		}
		return check(cmd, own)
	}
}

func SplitAtDash(cmd *cobra.Command, args []string) (own, command []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// OnlyWith returns a PreRunE that refuses flags which would do nothing without another.
func OnlyWith(needed string, flags ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		for _, flag := range flags {
			if cmd.Flags().Changed(flag) && !cmd.Flags().Changed(needed) {
				return BadCall("--%s needs --%s", flag, needed)
			}
		}
		return nil
	}
}
