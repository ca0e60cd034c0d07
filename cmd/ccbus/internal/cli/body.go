package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"

	"github.com/ccbus/ccbus/bus"
)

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

// readBody drops a byte-order mark and turns CRLF into LF. It reads no further than
// it takes to know that a text is too large.
func readBody(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, bus.MaxBody+utf8.UTFMax))
	if err == nil && utf8.Valid(data) { // The decoder would replace invalid bytes, which CheckBody is to refuse.
		data, err = unicode.UTF8BOM.NewDecoder().Bytes(data)
	}
	if err != nil {
		return "", fmt.Errorf("read the message: %w", err)
	}
	// LF takes two bytes in JSON, as CRLF did here, so a text that the limit cut off is still too large.
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	return text, bus.CheckBody(text)
}
