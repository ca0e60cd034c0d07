//go:build unix

package socket

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// maxPath is the longest path that a socket can be bound to on every Unix.
const maxPath = 103

// writeBuffer has room for the largest message, so that a write ends even if the peer is stopped.
const writeBuffer = 1 << 20

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if unix, ok := conn.(*net.UnixConn); ok {
		_ = unix.SetWriteBuffer(writeBuffer) // With a smaller buffer, a long write waits for the peer.
	}
	return conn, err
}

// Listen listens at path, replacing any socket that a killed daemon left. The folder must
// be private. The path may be of any length if the folder has room for a name of one byte:
// the socket is bound to a short name, and then renamed.
func Listen(path string) (net.Listener, error) {
	bound, err := bindIn(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if err := os.Rename(bound.Addr().String(), path); err != nil {
		return nil, errors.Join(err, bound.Close())
	}
	bound.SetUnlinkOnClose(false)
	return renamed{bound, path}, nil
}

// bindIn listens on a name that is free in dir.
func bindIn(dir string) (listener *net.UnixListener, err error) {
	const longestName, tries = 8, 32
	room := min(maxPath-len(dir)-len("/"), longestName)
	if room < 1 {
		return nil, &os.PathError{Op: "listen in", Path: dir, Err: syscall.ENAMETOOLONG}
	}
	for range tries {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, rand.Text()[:room])})
		if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return listener, err
}

// renamed is a listener that removes its socket under the name that it has now.
type renamed struct {
	net.Listener
	path string
}

func (r renamed) Close() error {
	_ = os.Remove(r.path) // A cleaner of temporary files may have been first.
	return r.Listener.Close()
}
