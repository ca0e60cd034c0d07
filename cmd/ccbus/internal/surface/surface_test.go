// Package surface has tests only. They hold the rules for imports, and all that
// a release offers to its users.
package surface

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

var (
	release = flag.Bool("release", false, "rewrite each list in testdata that still holds, with what has been added since")
	module  = flag.String("module", "../../../..", "the `folder` of the source to test")
)

// A list has a line for each thing that users can rely on: its name, then perhaps
// a tab and a fact about it, such as its type.
type list map[string]bool

func (l list) add(name string, fact ...string) {
	l[strings.TrimSpace(name+"\t"+strings.Join(fact, " "))] = true
}

func TestTheReleasedSurfaceStays(t *testing.T) {
	changelog := livetest.Read(t, "../../../../CHANGELOG.md")
	code, program := loadPackages(t), build(t)
	for name, collect := range map[string]func(*testing.T, list){
		"go":       code.declarations,
		"json":     func(t *testing.T, l list) { code.jsonFields(t, l); program.jsonFields(t, l) },
		"nats":     func(t *testing.T, l list) { code.natsNames(t, l); program.natsNames(t, l) },
		"commands": program.commands,
		"mcp":      program.tools,
		"config":   program.configKeys,
		"exits":    exitCodes,
	} {
		t.Run(name, func(t *testing.T) {
			path, offered := filepath.Join("testdata", name+".txt"), list{}
			collect(t, offered)
			for _, line := range withdrawn(livetest.Read(t, path), offered, changelog) {
				name, _, _ := strings.Cut(line, "\t")
				t.Errorf("%s has %q, which is no longer offered. Keep it, or end an upgrade step in CHANGELOG.md with \"Withdrawn: `%s`\"", path, line, name)
			}
			if *release && !t.Failed() {
				livetest.Must(t, os.WriteFile(path, []byte(strings.Join(slices.Sorted(maps.Keys(offered)), "\n")+"\n"), 0o644))
			}
		})
	}
}

// withdrawn returns the released lines that are not offered any more, and that no upgrade step
// of the coming release names. A step that names a command or a type also covers its flags or fields.
func withdrawn(released string, offered list, changelog string) (lines []string) {
	steps := section(section(changelog, "## Unreleased"), "### Steps to take on an upgrade")
	var excused []string
	for _, names := range submatches("Withdrawn:((?:\\s+`[^`]+`,?)+)", steps) {
		excused = append(excused, submatches("`([^`]+)`", names)...)
	}
	for line := range strings.SplitSeq(released, "\n") {
		name, _, _ := strings.Cut(line, "\t")
		covers := func(step string) bool {
			return name == step || strings.HasPrefix(name, step+" ") || strings.HasPrefix(name, step+".")
		}
		if line != "" && !offered[line] && !slices.ContainsFunc(excused, covers) {
			lines = append(lines, line)
		}
	}
	return lines
}

// section returns the Markdown below a heading, up to the next heading of the same level.
func section(markdown, heading string) string {
	level, _, _ := strings.Cut(heading, " ")
	_, text, _ := strings.Cut(markdown, "\n"+heading+"\n")
	text, _, _ = strings.Cut(text, "\n"+level+" ")
	return text
}

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// exitCodes reads the manual's table, which TestManualHasEveryCode holds to the code.
func exitCodes(t *testing.T, l list) {
	table := section(livetest.Read(t, filepath.Join(*module, "docs", "commands.md")), "## Exit codes")
	for _, row := range submatches(`(?m)^\| (\d+ \|.*)\|$`, table) {
		cells := strings.Split(row, "|")
		for _, code := range submatches("`(\\w+)`", cells[len(cells)-1]) {
			l.add(code, "exits", strings.TrimSpace(cells[0]))
		}
	}
}

func TestANameLeavesOnlyWithAnUpgradeStep(t *testing.T) {
	const (
		released = "ccbus seal\nccbus send\nccbus send --ttl\ttakes a value\nccbus sender\n"
		steps    = "# Changelog\n\n## Unreleased\n\n### Steps to take on an upgrade\n\n"
	)
	lost := []string{"ccbus send", "ccbus send --ttl\ttakes a value", "ccbus sender"}
	offered := list{"ccbus seal": true, "ccbus send --ttl": true, "ccbus added": true}
	for name, c := range map[string]struct {
		changelog string
		want      []string
	}{
		"no step":                      {steps, lost},
		"a step that mentions it":      {steps + "- Run `ccbus send` again.\n", lost},
		"a note that is no step":       {steps + "### Fixed\n\n- Withdrawn: `ccbus send`\n", lost},
		"a step of an earlier release": {"# Changelog\n\n## Unreleased\n\n## 1.0\n\n### Steps to take on an upgrade\n\n- Withdrawn: `ccbus send`\n", lost},
		"a step for the flag":          {steps + "- Set `ttl`. Withdrawn: `ccbus send --ttl`.\n", []string{"ccbus send", "ccbus sender"}},
		"a step for one command":       {steps + "- Withdrawn: `ccbus send`. Use `ccbus sender`.\n", []string{"ccbus sender"}},
		"a step for both":              {steps + "- Withdrawn: `ccbus send`,\n  `ccbus sender`\n", nil},
	} {
		if got := withdrawn(released, offered, c.changelog); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
