package setup

import (
	"slices"
	"strings"
)

const (
	blank = " \t\r"
	space = blank + "\n"
)

// span is a part of a text, by its offsets.
type span struct{ start, end int }

func (s span) of(text string) string { return text[s.start:s.end] }

// list is a part of a text that has items between brackets: an object or an array of JSON, or an inline table of TOML.
type list struct {
	text string
	span
	items []listItem
}

type listItem struct {
	span
	// comma is the offset of the comma after the item, or zero.
	comma int
}

func (l list) isOneLine() bool { return !strings.Contains(l.of(l.text), "\n") }

// indent is the indentation for a new item, given the text's step of indentation.
func (l list) indent(step string) string {
	if len(l.items) == 0 {
		return indentAt(l.text, l.start) + step
	}
	return indentAt(l.text, l.items[len(l.items)-1].start)
}

// with returns the text with a last item, after any comment that ends the list. gap is the white space before the item.
func (l list) with(gap, item string) string {
	at := len(strings.TrimRight(l.text[:l.end-1], space))
	before, after := l.text[:at], l.text[at:]
	switch n := len(l.items); {
	case n > 0 && l.items[n-1].comma > 0:
		after = "," + after
	case n > 0:
		before = before[:l.items[n-1].end] + "," + before[l.items[n-1].end:]
	case !l.isOneLine():
	case strings.Contains(gap, "\n"):
		after = "\n" + indentAt(l.text, l.start) + l.text[l.end-1:]
	default:
		after = gap + l.text[l.end-1:]
	}
	return before + gap + item + after
}

// without returns the text with the given comments in place of the item that begins at an offset.
func (l list) without(start int, comments []string) string {
	i := slices.IndexFunc(l.items, func(item listItem) bool { return item.start == start })
	item := l.items[i]
	before, after := l.text[:item.start], l.text[item.end:]
	if item.comma > 0 {
		after = l.text[item.end:item.comma] + l.text[item.comma+1:]
	} else if i > 0 {
		comma := l.items[i-1].comma
		before = before[:comma] + before[comma+1:]
	}
	trimmed, next := strings.TrimRight(before, space), strings.TrimLeft(after, space)
	ownLine := strings.Contains(before[len(trimmed):], "\n")
	switch {
	case len(comments) > 0:
		return before + commentLines(comments, indentAt(l.text, item.start), after) + after
	case len(l.items) == 1 && len(trimmed) == l.start+1 && next == l.text[l.end-1:]:
		return trimmed + next // Only white space is left between the brackets.
	case ownLine && !endsLine(after):
		return before + strings.TrimLeft(after, blank)
	case len(trimmed) == l.start+1 && !ownLine && !endsLine(after):
		return before + next
	}
	return trimmed + after
}

// commentLines joins comments, so that the text after them can follow.
func commentLines(comments []string, indent, after string) string {
	lines := strings.Join(comments, "\n"+indent)
	if len(comments) > 0 && !endsLine(after) {
		lines += "\n" + indent
	}
	return lines
}

// endsLine reports whether the first line of a text is blank.
func endsLine(text string) bool {
	text = strings.TrimLeft(text, blank)
	return text == "" || text[0] == '\n'
}

func lineStart(text string, offset int) int { return strings.LastIndexByte(text[:offset], '\n') + 1 }

func lineNumber(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func indentAt(text string, offset int) string {
	line := text[lineStart(text, offset):offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}
