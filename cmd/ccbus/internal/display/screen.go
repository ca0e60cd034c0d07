// Package display writes for people: tables that fit, colour on a terminal, and
// times as they are spoken. Users and models wrote much of the text, so all of
// it passes through [Inert] on its way out.
package display

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Screen is a stream that may be a terminal. A width or height of zero means no limit.
type Screen struct {
	// Raw takes bytes as they are: JSON, and replies that are piped.
	Raw io.Writer
	// Terminal says that the stream is a terminal, and so that a person reads it.
	Terminal bool
	// Controls says that the terminal obeys escape sequences, such as those that move the cursor.
	Controls bool
	Colour   bool
	// Size gives the columns and rows as they are now. It is nil off a terminal.
	Size func() (width, height int)

	// status says that a line from Status is showing.
	status bool
}

// Open returns the Screen for file. It sends the terminal no query, so it never waits.
func Open(file *os.File) *Screen {
	fd := int(file.Fd())
	s := &Screen{Raw: file, Terminal: term.IsTerminal(fd)}
	if s.Terminal {
		s.Controls = os.Getenv("TERM") != "dumb" && enableControls(file)
		s.Colour = s.Controls && os.Getenv("NO_COLOR") == ""
		s.Size = func() (int, int) {
			width, height, _ := term.GetSize(fd)
			return width, height
		}
	}
	return s
}

// Width is the number of columns, or 0 for no limit.
func (s *Screen) Width() int {
	if s.Size == nil {
		return 0
	}
	width, _ := s.Size()
	return width
}

// Printf writes plain text, which may have several lines.
func (s *Screen) Printf(format string, args ...any) {
	s.write(InertLines(fmt.Sprintf(format, args...)))
}

// Line writes spans as one line, however long.
func (s *Screen) Line(spans ...Span) {
	var line strings.Builder
	for _, span := range spans {
		line.WriteString(s.paint(span.Style, Inert(span.Text)))
	}
	s.write(line.String() + "\n")
}

// Status shows a line that the next output replaces. Off a terminal it does nothing.
func (s *Screen) Status(text string) {
	if s.Controls {
		s.write(fit(Inert(text), s.Width()-1))
		s.status = true
	}
}

// ClearStatus removes the line of Status.
func (s *Screen) ClearStatus() {
	if s.status {
		s.write("")
	}
}

func (s *Screen) write(text string) {
	if s.status {
		text, s.status = "\r\x1b[K"+text, false
	}
	_, _ = io.WriteString(s.Raw, text) // There is nowhere to report a failure to write.
}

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

func (s *Screen) paint(style Style, text string) string {
	if !s.Colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
