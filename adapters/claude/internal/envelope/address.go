package envelope

import (
	"fmt"
	"net/url"
	"strings"
)

// unescaped are the bytes that an address has as they are. The client ignores an address with any other.
const unescaped = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/\`

// Address returns the address of the inbox at a socket's path.
func Address(socket string) string {
	var b strings.Builder
	for _, c := range []byte(socket) {
		if strings.IndexByte(unescaped, c) >= 0 {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return Scheme + b.String()
}

// Socket returns the path that an address names, or "" if it is no inbox's address.
func Socket(address string) string {
	escaped, isInbox := strings.CutPrefix(address, Scheme)
	if !isInbox {
		return ""
	}
	if path, err := url.PathUnescape(escaped); err == nil {
		return path
	}
	return escaped
}
