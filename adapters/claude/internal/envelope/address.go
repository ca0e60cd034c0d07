package envelope

import (
	"fmt"
	"net/url"
	"strings"
)

// Scheme begins the address of a socket.
const Scheme = "uds:"

// unescaped lists the bytes that an address need not percent-encode. The client ignores an address with any other.
const unescaped = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/\`

// Address returns the client's address for the socket at a path.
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

// Socket returns the path that an address names, or "" if it is not the address of a socket.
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

// BusMark is in the name of every reply socket of ccbus.
const BusMark = "ccbus-"

// IsBus reports whether an address is that of a reply socket of ccbus.
func IsBus(address string) bool {
	return strings.Contains(address[strings.LastIndexAny(address, `/\`)+1:], BusMark)
}
