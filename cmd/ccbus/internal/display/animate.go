package display

import (
	"strings"
	"time"
)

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
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	type picture struct {
		text          string
		width, height int
	}
	for shown := (picture{}); ; {
		var text strings.Builder
		canvas := *s
		canvas.Raw = &text
		draw(&canvas)
		next := picture{text: text.String()}
		if next.width, next.height = s.Size(); next != shown {
			shown = next
			s.write("\x1b[H\x1b[K" + strings.ReplaceAll(next.text, "\n", "\n\x1b[K") + "\x1b[J")
		}
		select {
		case <-ticker.C:
		case <-done:
			return
		}
	}
}
