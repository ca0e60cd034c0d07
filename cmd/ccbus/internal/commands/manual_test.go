package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
)

const manualPath = "../../../../docs/commands.md"

func readAll(t *testing.T, pattern string) string {
	t.Helper()
	names, _ := filepath.Glob(pattern)
	var all strings.Builder
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all.WriteString(strings.ReplaceAll(string(data), "\r\n", "\n"))
	}
	if all.Len() == 0 {
		t.Fatalf("nothing in %s", pattern)
	}
	return all.String()
}

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	if !cmd.Hidden {
		visit(cmd)
		for _, sub := range cmd.Commands() {
			eachCommand(sub, visit)
		}
	}
}

func TestEveryCommandHasAnExampleWithRealFlags(t *testing.T) {
	root := Root(&cli.App{})
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s needs a Short, and an Example of itself", cmd.CommandPath())
		}
		for _, call := range submatches(`ccbus ([^\n|)]*)`, cmd.Example) {
			call, _, _ = strings.Cut(call, " -- ")
			called, _, err := root.Find(strings.Fields(call))
			if err != nil {
				t.Errorf("ccbus %s: %v", call, err)
			}
			for _, name := range submatches(` --([a-z-]+)`, call) {
				if called.Flag(name) == nil {
					t.Errorf("ccbus %s: there is no --%s", call, name)
				}
			}
		}
	})
}

// A command's section names each of its subcommands and flags, and no other flag in its synopsis.
func TestManualFollowsTheCommandTree(t *testing.T) {
	sections := map[string]string{}
	for _, section := range strings.Split(readAll(t, manualPath), "\n### ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		sections[name], _, _ = strings.Cut(text, "\n## ")
	}
	for _, top := range Root(&cli.App{}).Commands() {
		text := sections[top.Name()]
		delete(sections, top.Name())
		flags := map[string]bool{"json": true}
		eachCommand(top, func(cmd *cobra.Command) {
			if !strings.Contains(text, cmd.CommandPath()) {
				t.Errorf("%s: the section %q lacks %q", manualPath, top.Name(), cmd.CommandPath())
			}
			cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
				if flags[flag.Name] = true; !flag.Hidden && !regexp.MustCompile(`--`+flag.Name+`[^a-z-]`).MatchString(text) {
					t.Errorf("%s: the section %q lacks --%s", manualPath, top.Name(), flag.Name)
				}
			})
		})
		synopsis, _, _ := strings.Cut(text, "\n```\n\n")
		for _, name := range submatches(`--([a-z][a-z-]*)`, synopsis) {
			if !flags[name] {
				t.Errorf("%s: %s has no --%s", manualPath, top.Name(), name)
			}
		}
	}
	for name := range sections {
		t.Errorf("%s: there is no command %q", manualPath, name)
	}
}

func TestManualHasEveryCode(t *testing.T) {
	manual := readAll(t, manualPath)
	for _, code := range append(submatches(` Code = "(\w+)"`, readAll(t, "../../../../bus/*.go")), string(cli.CodeInterrupted)) {
		exit, known := cli.ExitCodes[bus.Code(code)]
		if !known || !regexp.MustCompile(fmt.Sprintf("(?m)^\\| %d \\|.*`%s`", exit, code)).MatchString(manual) {
			t.Errorf("the error code %s needs an exit code, and a place in its row of %s", code, manualPath)
		}
	}
	doctor := readAll(t, "../doctor/*.go")
	findings := submatches(`\.add\(severity\w+, "(\w+)"`, doctor)
	if calls := strings.Count(doctor, ".add("); calls == 0 || len(findings) != calls {
		t.Errorf("found the codes of %d of doctor's %d findings", len(findings), calls)
	}
	for _, code := range findings {
		if !strings.Contains(manual, "| `"+code+"` |") {
			t.Errorf("%s lacks the finding %s", manualPath, code)
		}
	}
}
