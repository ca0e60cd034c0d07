package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// misnamed refuses a file beside config.yaml that looks like the settings, and would be passed over.
// One of another format counts only if there is no config.yaml, since the folder may have other uses.
func misnamed(path string, exists bool) error {
	others := []string{"config.yml", "config.yaml.txt"}
	if !exists {
		others = append(others, "config.toml", "config.json")
	}
	for _, name := range others {
		other := filepath.Join(filepath.Dir(path), name)
		if _, err := os.Stat(other); err == nil {
			return invalid{other, "ccbus reads only config.yaml; move the settings to a file of that name, in the same folder"}
		}
	}
	return nil
}

var (
	tabInIndentation = regexp.MustCompile(`(?m)^ *\t[ \t]*`)
	// noBreakSpace matches one where YAML needs a space: before a key, or after its colon or a dash.
	noBreakSpace = regexp.MustCompile(`^ *(-|[\w.-]+:)?\x{A0}`)
	// bareVariable matches %NAME% at the start of a value, and that or ${NAME} in a list in brackets.
	bareVariable = regexp.MustCompile(`^[^#'"]*([:-] +%\w+%|\[[^#'"]*(%\w+%|\$\{))`)
	// quotedWindowsPath matches one in double quotes whose backslashes are not doubled.
	quotedWindowsPath = regexp.MustCompile(`^[^#']*"([A-Za-z]:|~|%\w+%)\\[^\\]`)
)

const hasNoBreakSpace = "the line has a no-break space, as text that is copied from a page may; type a plain space"

// malformed explains the parser's error, which names no cause for characters that cannot be seen or that YAML reserves.
func (f *file) malformed(err error) error {
	// A tab is to blame only if the error changes without it.
	without := yaml.Unmarshal(tabInIndentation.ReplaceAll(f.text, []byte("  ")), new(yaml.Node))
	tabs := without == nil || without.Error() != err.Error()
	for i, line := range bytes.Split(f.text, []byte("\n")) {
		switch place := fmt.Sprintf("%s:%d", f.path, i+1); {
		case bytes.ContainsRune(line, 0):
			return invalid{place, "the line has a NUL, as UTF-16 without a byte-order mark does; save the file as UTF-8"}
		case !utf8.Valid(line):
			return invalid{place, "the line is not UTF-8; save the file as UTF-8"}
		case bytes.HasPrefix(line, []byte("```")):
			return invalid{place, "the line is a Markdown fence; remove it"}
		case noBreakSpace.Match(line):
			return invalid{place, hasNoBreakSpace}
		case tabs && tabInIndentation.Match(line):
			return invalid{place, "the line is indented with a tab, which YAML does not allow; use spaces"}
		case bareVariable.Match(line):
			return invalid{place, "YAML gives % and { a meaning there; put the path between single quotes"}
		case quotedWindowsPath.Match(line):
			return invalid{place, `YAML takes a \ between double quotes for an escape; put the path between single quotes`}
		}
	}
	return invalid{f.path, "not valid YAML: " + strings.TrimPrefix(err.Error(), "yaml: ")}
}

// strayWord finds what YAML takes for an unknown key with no value in {args: a, b}. It may be a secret.
func strayWord(object *yaml.Node, fields keySet, prefix string) *yaml.Node {
	for _, e := range entriesOf(object, prefix) {
		if _, err := fields.find(e.name, ""); err != nil && object.Style == yaml.FlowStyle && isNull(e.value) {
			return e.key
		}
	}
	return nil
}
