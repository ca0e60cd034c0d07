package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
)

// ErrCut marks a write after which the peer has only a part of a line.
var ErrCut = errors.New("the process does not read its socket, and may be stopped")

// WriteLines writes JSON values that each end in a newline. The error wraps [ErrCut] if the last
// value is incomplete. A peer may take a value that lacks only its newline.
func WriteLines(conn net.Conn, lines []byte) error {
	n, err := conn.Write(lines)
	if n < len(lines)-len("\n") {
		return fmt.Errorf("%w: %w", ErrCut, err)
	}
	return err
}

// Knock connects to a listener, sends no message, and waits for the listener to hang up. The system accepts
// a connection for a process that is stopped, but only a process that runs can close one.
func Knock(ctx context.Context, path string) error {
	conn, err := Dial(ctx, path)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// Either step fails if the listener has hung up already.
	if half, can := conn.(interface{ CloseWrite() error }); can {
		_ = half.CloseWrite()
	} else {
		// A named pipe cannot be half closed. Its listener hangs up on a first line that has no token.
		_, _ = io.WriteString(conn, "{}\n")
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}
