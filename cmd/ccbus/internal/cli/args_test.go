package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestArgumentsAreCheckedAgainstUse(t *testing.T) {
	for _, c := range []struct{ use, args, want string }{
		{"ls", "a", `unexpected argument "a"`},
		{"send SESSION [TEXT]", "", "SESSION is missing"},
		{"send SESSION [TEXT]", "a", "<nil>"},
		{"receipt ID...", "", "ID is missing"},
		{"receipt ID...", "a b c", "<nil>"},
		{"attach [URL...]", "", "<nil>"},
		{"attach [URL...]", "a b", "<nil>"},
		{"accept [NAME,...|all|none]", "a b", `unexpected argument "b"`},
		{"wait SESSION --until alive|idle", "a b", `unexpected argument "b"`},
		{"nack ID (--reason TEXT | --question TEXT)", "a b", `unexpected argument "b"`},
		{"watch [SESSION] [flags] [-- COMMAND...]", "-- a b", "<nil>"},
		{"watch [SESSION] [flags] [-- COMMAND...]", "a b", `unexpected argument "b"`},
		{"watch [SESSION] [flags] [-- COMMAND...]", "a --", "COMMAND is missing after --"},
	} {
		cmd := &cobra.Command{Use: c.use}
		DeriveArgs(cmd)
		if err := cmd.ParseFlags(strings.Fields(c.args)); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(cmd.ValidateArgs(cmd.Flags().Args())); got != c.want {
			t.Errorf("%s with %q: %s, want %s", c.use, c.args, got, c.want)
		}
	}
}

func TestOnlyARepeatedArgumentIsCompletedTwice(t *testing.T) {
	for use, want := range map[string]int{"cancel ID": 0, "receipt ID...": 1} {
		cmd := &cobra.Command{Use: use, ValidArgsFunction: cobra.FixedCompletions([]string{"id"}, cobra.ShellCompDirectiveNoFileComp)}
		DeriveArgs(cmd)
		first, _ := cmd.ValidArgsFunction(cmd, nil, "")
		if second, _ := cmd.ValidArgsFunction(cmd, []string{"id"}, ""); len(first) != 1 || len(second) != want {
			t.Errorf("%s completes %q and then %q", use, first, second)
		}
	}
}
