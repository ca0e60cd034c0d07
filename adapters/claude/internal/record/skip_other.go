//go:build !amd64

package record

// skipEscaped is a short cut that only amd64 has.
func skipEscaped(_ []byte, at int) int { return at }
