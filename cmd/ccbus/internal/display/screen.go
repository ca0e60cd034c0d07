// Package display writes for people: tables that fit, colour on a terminal, and
// times as they are spoken. Users and models wrote much of the text, so all of
// it passes through [Inert] on its way out.
package display

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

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

func (s *Screen) paint(style Style, text string) string {
	if !s.Colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

const (
	// takeOver switches to the alternate screen, hides the cursor and stops wrapping. giveBack undoes that.
	takeOver = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	giveBack = "\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// Animate takes over a terminal, and shows what draw writes until done is
// closed. The text is written again only if it or the terminal's size has changed.
func (s *Screen) Animate(done <-chan struct{}, every time.Duration, draw func(*Screen)) {
	s.write(takeOver)
	defer s.write(giveBack)
	ticks := time.Tick(every)
	for shown := ""; ; {
		var text strings.Builder
		canvas := *s
		canvas.Raw = &text
		draw(&canvas)
		if picture := fmt.Sprintln(s.Size()) + text.String(); picture != shown {
			shown = picture
			s.write("\x1b[H\x1b[K" + strings.ReplaceAll(text.String(), "\n", "\n\x1b[K") + "\x1b[J")
		}
		select {
		case <-ticks:
		case <-done:
			return
		}
	}
}
