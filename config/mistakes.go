package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"unicode"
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
	noBreakSpace = regexp.MustCompile(`^ *(-|(- +)?[\w.-]+:)?\x{A0}`)
	// bareVariable matches %NAME% at the start of a value, and that or ${NAME} in a list in brackets.
	bareVariable = regexp.MustCompile(`^[^#'"]*([:-] +%\w+%|\[[^#'"]*(%\w+%|\$\{))`)
	// quotedWindowsPath matches one in double quotes whose backslashes are not doubled.
	quotedWindowsPath = regexp.MustCompile(`^[^#']*"([A-Za-z]:|~|%\w+%)\\[^\\]`)
	// unquotedText matches a key whose value has a colon, begins with a reserved mark, or goes on after its quotes or brackets.
	unquotedText = regexp.MustCompile(`^( *(?:- +)?\w+: +)(?:[^'"\[{|> ].*:(?: .*)?|[@*\x60].*|(?:"[^"\\]*"|'[^']*'|\[[^\]]*\]) *[^ #'].*)$`)
)

const hasNoBreakSpace = "the line has a no-break space, as text that is copied from a page may; type a plain space"

// maxSuspects is how many lines, up to the one on which the parser fails, may be to blame.
const maxSuspects = 10

// malformed explains the parser's error, which names no cause for characters that cannot be seen or that YAML reserves.
func malformed(path string, text []byte, err error) error {
	lines := bytes.Split(text, []byte("\n"))
	failsAlike := func(lines [][]byte) bool {
		decoder, other := yaml.NewDecoder(bytes.NewReader(bytes.Join(lines, []byte("\n")))), error(nil)
		for other == nil {
			other = decoder.Decode(new(yaml.Node))
		}
		return other.Error() == err.Error()
	}
	// The parser may name the line on which the enclosing list began. The fault shows on the last line that it takes to fail.
	last := sort.Search(len(lines)-1, func(i int) bool { return failsAlike(append(lines[:i+1:i+1], nil)) })
	for i, line := range lines {
		// A text of several lines may hold anything, so what looks wrong is to blame only if the error changes without it.
		blamed := func(pattern *regexp.Regexp, mended []byte) bool {
			return i <= last && i > last-maxSuspects && pattern.Match(line) && !failsAlike(slices.Concat(lines[:i], [][]byte{mended}, lines[i+1:]))
		}
		switch place := fmt.Sprintf("%s:%d", path, i+1); {
		case bytes.ContainsRune(line, 0):
			return invalid{place, "the line has a NUL, as UTF-16 without a byte-order mark does; save the file as UTF-8"}
		case !utf8.Valid(line):
			return invalid{place, "the line is not UTF-8; save the file as UTF-8"}
		case bytes.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }):
			return invalid{place, "the line has a control character, as text that is copied from a terminal may; remove it"}
		case bytes.HasPrefix(line, []byte("```")):
			return invalid{place, "the line is a Markdown fence; remove it"}
		case blamed(noBreakSpace, bytes.ReplaceAll(line, []byte("\u00a0"), []byte(" "))):
			return invalid{place, hasNoBreakSpace}
		case blamed(tabInIndentation, bytes.ReplaceAll(line, []byte("\t"), []byte("  "))):
			return invalid{place, "the line is indented with a tab, which YAML does not allow; use spaces"}
		case blamed(bareVariable, nil):
			return invalid{place, "YAML gives % and { a meaning there; put the path between single quotes"}
		case blamed(quotedWindowsPath, nil):
			return invalid{place, `YAML takes a \ between double quotes for an escape; put the path between single quotes`}
		case blamed(unquotedText, unquotedText.ReplaceAll(line, []byte("${1}x"))):
			return invalid{place, `YAML gives a meaning to ": " in a value, and to a mark at its start; put the whole value between single quotes, or on the lines below a |`}
		}
	}
	return invalid{fmt.Sprintf("%s:%d", path, last+1), "not valid YAML: " + regexp.MustCompile(`^yaml: (line \d+: )?`).ReplaceAllString(err.Error(), "")}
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

// lostMarks refuses each value below a node that would lose its first word or its !, and so perhaps mean its opposite.
func lostMarks(path string, marks Marks, node *yaml.Node) (problems error) {
	if node.Kind == yaml.ScalarNode && marks.LostBy(node) {
		return invalid{at(path, node), "YAML would drop the ! at the start of a value; put the whole value between single quotes"}
	}
	for _, child := range node.Content {
		problems = errors.Join(problems, lostMarks(path, marks, child))
	}
	return problems
}
