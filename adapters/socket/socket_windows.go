package socket

import (
	"context"
	"net"

	"github.com/Microsoft/go-winio"
)

// Dial connects to the pipe or socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	if !IsPipe(path) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	return winio.DialPipeContext(ctx, path)
}

// Listen listens on a socket, or on a pipe that only the same user can open.
func Listen(path string) (net.Listener, error) {
	if !IsPipe(path) {
		return net.Listen("unix", path)
	}
	return winio.ListenPipe(path, &winio.PipeConfig{SecurityDescriptor: "D:P(A;;GA;;;OW)"})
}
