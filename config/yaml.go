package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// PlainText returns a file's content as UTF-8 with LF line ends and no byte-order mark, and says whether it had CRLF.
// The YAML parser takes CRLF, but then puts comments in the wrong places.
func PlainText(data []byte) (text []byte, crlf bool, err error) {
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	text = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	return text, len(text) != len(data), err
}

// ParseYAML returns the one document of a [PlainText], which holds a mapping, or nil if it holds nothing. An error
// matches [ErrInvalid], and begins with path. example is a line that would be right at the top of the file.
func ParseYAML(path string, text []byte, example string) (only *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return only, nil
		} else if err != nil {
			return nil, malformed(path, text, err)
		}
		switch root := document.Content[0]; {
		case isNull(root):
		case only != nil:
			return nil, invalid{at(path, root), "a second YAML document starts here; remove the --- above it"}
		case root.Kind != yaml.MappingNode:
			return nil, invalid{at(path, root), `expected lines of "key: value", such as "` + example + `"`}
		default:
			only = &document
		}
	}
}

// Marks holds the line and column of each ! in a text, or of the anchor in front of it, as the YAML parser counts them.
type Marks map[[2]int]bool

// MarksIn returns the Marks of a [PlainText].
func MarksIn(text []byte) Marks {
	marks, mark := Marks{}, regexp.MustCompile(`(&[\w-]+[ \t]+)?!`)
	for i, line := range regexp.MustCompile(`[\n\r\x{85}\x{2028}\x{2029}]`).Split(string(text), -1) {
		column, counted := 1, 0
		for _, at := range mark.FindAllStringIndex(line, -1) {
			column, counted = column+utf8.RuneCountInString(line[counted:at[0]]), at[0]
			marks[[2]int{i + 1, column}] = true
		}
	}
	return marks
}

// LostBy reports whether a value begins with what YAML takes for a tag, as the command "! grep TODO" does. The tree does not show a lone !.
func (m Marks) LostBy(value *yaml.Node) bool {
	if value.Style&yaml.TaggedStyle != 0 {
		return value.Tag != "!!str"
	}
	return m[[2]int{value.Line, value.Column}]
}
