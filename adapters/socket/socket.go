// Package socket connects to and listens on a client's local sockets: Unix
// sockets, and on Windows named pipes too.
//
// It is not a stable API.
package socket

import "strings"

// IsPipe reports whether a path is that of a Windows named pipe.
func IsPipe(path string) bool { return strings.HasPrefix(path, `\\.\pipe\`) }
