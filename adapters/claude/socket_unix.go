//go:build unix

package claude

import (
	"context"
	"net"
	"os"
)

func dial(ctx context.Context, socket string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// listen replaces the socket that a killed daemon left. Its folder is the user's alone.
func listen(socket string) (net.Listener, error) {
	_ = os.Remove(socket)
	return net.Listen("unix", socket)
}
