package display

import (
	"fmt"
	"os"
	"strings"
)

// Style is an SGR parameter. The basic colours follow the user's theme.
type Style string

// The styles.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Dim     Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Magenta Style = "35"
	Cyan    Style = "36"
)

// Span is text in one style.
type Span struct {
	Text  string
	Style Style
}

// Of returns text in this style.
func (s Style) Of(text string) Span { return Span{text, s} }

// Format is Of with a format.
func (s Style) Format(format string, args ...any) Span { return s.Of(fmt.Sprintf(format, args...)) }

// Text returns a string of any type as a span in the plain style.
func Text[S ~string](text S) Span { return Plain.Of(string(text)) }

// Labelled returns a field with a value in the plain style.
func Labelled[S ~string](label string, value S) Field {
	return Field{Label: label, Value: Text(value)}
}

// Join joins the parts that are not empty.
func Join[S ~string](separator string, parts ...S) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, string(part))
		}
	}
	return strings.Join(kept, separator)
}

// ShortPath writes the home folder as ~.
func ShortPath[S ~string](path S) string {
	home, err := os.UserHomeDir()
	if rest, below := strings.CutPrefix(string(path), home); err == nil && below && (rest == "" || os.IsPathSeparator(rest[0])) {
		return "~" + rest
	}
	return string(path)
}

// Spaced puts a gap between the spans that are not empty.
func Spaced(spans ...Span) []Span {
	var line []Span
	for _, span := range spans {
		if span.Text != "" {
			line = append(line, Text("  "), span)
		}
	}
	return line[min(len(line), 1):]
}
