package events

import (
	"hash/fnv"
	"strings"
	"unicode/utf8"
)

// The most text that the log keeps.
const (
	// MaxPreview is in characters.
	MaxPreview = 200
	// MaxReply is in bytes.
	MaxReply = 64 << 10
	// MaxBody is in bytes, once the body is JSON-encoded.
	MaxBody = 256 << 10
)

// ReplyCutMark ends a reply that was longer than MaxReply.
const ReplyCutMark = "\n[ccbus: reply cut at 64 KiB]"

// Preview returns the start of text. It is a copy, so that the whole text can be garbage-collected.
func Preview(text string) string {
	text = strings.TrimSpace(text)
	count := 0
	for i := range text {
		if count == MaxPreview {
			text = text[:i]
			break
		}
		count++
	}
	return strings.Clone(text)
}

// CutReply returns text within MaxReply, marked if it was cut.
func CutReply(text string) string {
	if len(text) <= MaxReply {
		return text
	}
	end := MaxReply - len(ReplyCutMark)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ReplyCutMark
}

// Digest recognises a text that turns up again without an id.
type Digest uint64

// DigestOf digests text without the white space around it, which clients trim.
func DigestOf(text string) Digest { return DigestOfBytes([]byte(strings.TrimSpace(text))) }

// DigestOfBytes digests data as it is.
func DigestOfBytes(data []byte) Digest {
	h := fnv.New64a()
	h.Write(data)
	return Digest(h.Sum64())
}
