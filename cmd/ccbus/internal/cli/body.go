package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"golang.org/x/term"

	"github.com/ccbus/ccbus/bus"
)

const byteOrderMark = "\uFEFF"

// Body returns the text to send: the argument, or stdin if that is "-" or left out.
func (a *App) Body(ctx context.Context, args []string) (string, error) {
	if len(args) > 0 && args[0] != "-" {
		return args[0], bus.CheckBody(args[0])
	}
	if len(args) == 0 && term.IsTerminal(int(a.Stdin.Fd())) {
		return "", BadCall("TEXT is missing: give it as an argument, pipe it in, or use - to type it")
	}
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = readBody(a.Stdin)
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// readBody reads no further than it takes to know that a text is too large. How
// an editor saved it makes no difference.
func readBody(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(len(byteOrderMark)+bus.MaxBody+1)))
	if err != nil {
		return "", fmt.Errorf("read the message: %w", err)
	}
	// A line end takes two bytes in JSON, so a text that was cut off is still too large.
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), byteOrderMark), "\r\n", "\n")
	return text, bus.CheckBody(text)
}
