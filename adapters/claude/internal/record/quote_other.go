//go:build !amd64

package record

import "bytes"

// nextQuote returns the index of the first quote from at on, or -1.
func nextQuote(data []byte, at int) int {
	if n := bytes.IndexByte(data[at:], '"'); n >= 0 {
		return at + n
	}
	return -1
}
