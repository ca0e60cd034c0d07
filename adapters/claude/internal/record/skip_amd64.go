package record

// skipEscaped returns an index from which to go on looking for the end of a string. From
// at up to there, each quote has exactly one backslash before it. at is 2 or more.
//
// Source code in a tool's output has such a quote every few dozen bytes, and stopping at
// each takes a tenth of a first scan.
//
//go:noescape
func skipEscaped(data []byte, at int) int
