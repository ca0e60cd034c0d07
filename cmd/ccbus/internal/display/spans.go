package display

import (
	"os"
	"slices"
	"strings"
)

// Text returns a string of any type as a span in the plain style.
func Text[S ~string](text S) Span { return Plain.Of(string(text)) }

// Labelled returns a field with a value in the plain style.
func Labelled[S ~string](label string, value S) Field {
	return Field{Label: label, Value: Text(value)}
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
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
