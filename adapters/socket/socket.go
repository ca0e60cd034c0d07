// Package socket connects to and listens on a client's local sockets: Unix
// sockets, and on Windows named pipes too.
//
// It is not a stable API.
package socket

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// IsPipe reports whether a path is that of a Windows named pipe.
func IsPipe(path string) bool { return strings.HasPrefix(path, `\\.\pipe\`) }

// Vanished reports whether a socket's file has been removed, so that nobody can reach its listener.
func Vanished(path string) bool {
	if IsPipe(path) {
		return false
	}
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
