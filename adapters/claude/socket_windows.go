package claude

import (
	"context"
	"net"

	"github.com/Microsoft/go-winio"
)

func dial(ctx context.Context, socket string) (net.Conn, error) {
	if !isPipe(socket) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return winio.DialPipeContext(ctx, socket)
}

// listen opens a pipe to its owner alone.
func listen(socket string) (net.Listener, error) {
	if !isPipe(socket) {
		return net.Listen("unix", socket)
	}
	return winio.ListenPipe(socket, &winio.PipeConfig{SecurityDescriptor: "D:P(A;;GA;;;OW)"})
}
