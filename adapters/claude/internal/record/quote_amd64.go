package record

// nextQuote returns the index of the first quote from at on, or -1. It may pass over one
// that has exactly one backslash before it. Source code in a tool's output has such a quote
// every few dozen bytes, and stopping at each takes a tenth of a first scan.
//
//go:noescape
func nextQuote(data []byte, at int) int
