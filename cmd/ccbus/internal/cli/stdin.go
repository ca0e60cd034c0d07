package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/plan"
)

// Interactive reports whether stdin is a terminal.
func (a *App) Interactive() bool { return term.IsTerminal(int(a.Stdin.Fd())) }

// Ask asks a question whose default is no.
func (a *App) Ask(ctx context.Context, question string) (bool, error) {
	a.Stderr.Printf("%s [y/N] ", question)
	word, err := interruptible(ctx, func() (string, error) {
		line, _ := bufio.NewReader(a.Stdin).ReadString('\n') // The end of stdin counts as no.
		return strings.ToLower(strings.TrimSpace(line)), nil
	})
	return word == "y" || word == "yes", err
}

// interruptible runs read, but returns as soon as ctx ends: a read of stdin cannot be cancelled.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var text T
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// Body returns the text to send: the argument, or stdin if that is "-" or left out.
func (a *App) Body(ctx context.Context, args []string) (string, error) {
	if len(args) > 0 && args[0] != "-" {
		return args[0], bus.CheckBody(args[0])
	}
	if len(args) == 0 && a.Interactive() {
		return "", BadCall("TEXT is missing: give it as an argument, pipe it in, or use - to type it")
	}
	return interruptible(ctx, func() (string, error) { return readBody(a.Stdin) })
}

// Plan reads the plan in a file, or on stdin if the path is "-".
func (a *App) Plan(ctx context.Context, path string) ([]bus.TaskSpec, error) {
	if path != "-" {
		return plan.ReadFile(path)
	}
	return interruptible(ctx, func() ([]bus.TaskSpec, error) { return plan.Read(a.Stdin, "stdin", ".") })
}

// readBody reads UTF-8, or what a byte-order mark says, and turns CRLF into LF. It reads no
// further than it takes to know that a text is too large.
func readBody(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), bus.MaxBody+1))
	if err != nil {
		return "", fmt.Errorf("read the message: %w", err)
	}
	// LF takes two bytes in JSON, as CRLF did here, so a text that the limit cut off is still too large.
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	return text, bus.CheckBody(text)
}
