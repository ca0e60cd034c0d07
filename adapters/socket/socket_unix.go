//go:build unix

package socket

import (
	"context"
	"net"
	"os"
)

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

// Listen replaces the socket that a killed daemon left. Its folder must be the user's alone.
func Listen(path string) (net.Listener, error) {
	_ = os.Remove(path)
	return net.Listen("unix", path)
}
