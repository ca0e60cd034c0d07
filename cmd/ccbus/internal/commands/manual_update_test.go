package commands

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
)

var update = flag.Bool("update", false, "write the commands' sections of docs/commands.md")

// generatedBelow divides the manual's written part from the part that follows from the commands.
const generatedBelow = "<!-- The rest is written from the commands' declarations by: go test ./cmd/ccbus/internal/commands -run UpToDate -update -->\n"

func TestManualIsUpToDate(t *testing.T) {
	written, got, found := strings.Cut(readAll(t, manualPath), generatedBelow)
	if !found {
		t.Fatalf("%s lacks the line %s", manualPath, generatedBelow)
	}
	want := manualOf(Root(&cli.App{}))
	if *update {
		if err := os.WriteFile(manualPath, []byte(written+generatedBelow+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if got != want {
		t.Errorf("%s is behind the commands; run go test ./cmd/ccbus/internal/commands -run UpToDate -update", manualPath)
	}
}

func manualOf(root *cobra.Command) string {
	var manual strings.Builder
	for _, group := range append(root.Groups(), &cobra.Group{Title: "Run by programs"}) {
		fmt.Fprintf(&manual, "\n## %s\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				writeSection(&manual, cmd, "###")
			}
		}
	}
	return manual.String()
}

func writeSection(manual *strings.Builder, cmd *cobra.Command, level string) {
	fmt.Fprintf(manual, "\n%s %s\n", level, strings.TrimPrefix(cmd.CommandPath(), "ccbus "))
	if cmd.Runnable() {
		cmd.DisableFlagsInUseLine = !cmd.HasAvailableLocalFlags()
		fmt.Fprintf(manual, "\n```\n%s\n```\n", cmd.UseLine())
	}
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		if strings.HasPrefix(paragraph, "  ") {
			fmt.Fprintf(manual, "\n%s\n", fenced(paragraph))
		} else {
			fmt.Fprintf(manual, "\n%s\n", markdown(paragraph))
		}
	}
	if cmd.HasAvailableLocalFlags() {
		manual.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := "`" + strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(value)) + "`"
		if f.Shorthand != "" {
			name += ", `-" + f.Shorthand + "`"
		}
		fmt.Fprintf(manual, "| %s | %s |\n", name, markdown(strings.ToUpper(usage[:1])+usage[1:]))
	})
	if cmd.Example != "" {
		fmt.Fprintf(manual, "\n%s\n", strings.Replace(fenced(cmd.Example), "```", "```sh", 1))
	}
	for _, sub := range cmd.Commands() {
		writeSection(manual, sub, level+"#")
	}
}

// fenced turns lines that the help indents into a block of code.
func fenced(lines string) string {
	return "```" + strings.ReplaceAll("\n"+lines, "\n  ", "\n") + "\n```"
}

var markup = regexp.MustCompile("`[^`]*`" + `|"[^"]*"|\{[^}]*\}|--[a-z][a-z-]*|docs/\w+\.md|\b(?:SESSION|ID|TEXT|COMMAND|PATH|CCBUS_\w+)\b`)

// markdown turns the quoted words, flags, arguments and JSON fields of help text into code, and its pages into links.
func markdown(help string) string {
	return markup.ReplaceAllStringFunc(help, func(match string) string {
		if page, isPage := strings.CutPrefix(match, "docs/"); isPage {
			return "[" + page + "](" + page + ")"
		}
		return "`" + strings.Trim(match, "\"`") + "`"
	})
}
