package record

// nextQuote returns the index of the first quote from at on, or -1. It may pass over one
// that has exactly one backslash before it. Source code in a tool's output has such a quote
// every few dozen bytes. Stopping at each, as bytes.IndexByte does, adds over a tenth to the
// first scan of one long transcript, and a sixteenth to that of a thousand short ones.
//
//go:noescape
func nextQuote(data []byte, at int) int
