package display

import (
	"strings"
	"unicode"

	"github.com/clipperhouse/displaywidth"
)

// Inert returns text as one line that a terminal shows and does not obey. Line
// ends and tabs become spaces, and other controls visible symbols, such as ␛.
func Inert(text string) string { return asSpaces.Replace(InertLines(text)) }

var asSpaces = strings.NewReplacer("\n", " ", "\t", " ")

// InertLines is Inert, but keeps line ends and tabs.
func InertLines(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || !Acts(r):
			return r
		case r < ' ':
			return '␀' + r
		}
		return unicode.ReplacementChar
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Acts reports whether a terminal may do something other than show r: move the
// cursor, begin an escape sequence, or reorder the text around it.
func Acts(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func widthOf(text string) int { return displaywidth.String(text) }

// fit cuts text to width columns. A width below 1 is no limit.
func fit(text string, width int) string {
	if width < 1 {
		return text
	}
	return displaywidth.TruncateString(text, width, "…")
}

// fitEnd is fit, but keeps the end.
func fitEnd(text string, width int) string {
	excess := widthOf(text) - width
	if excess <= 0 {
		return text
	}
	for clusters := displaywidth.StringGraphemes(text); excess >= 0 && clusters.Next(); {
		text, excess = text[len(clusters.Value()):], excess-clusters.Width()
	}
	return "…" + text
}

// wrap breaks text at spaces into lines of width columns. A longer word, such
// as a path, stays whole so that it can be copied. A width below 1 is no limit.
func wrap(text string, width int) []string {
	if width < 1 || widthOf(text) <= width {
		return []string{text}
	}
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && widthOf(lines[last])+1+widthOf(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
