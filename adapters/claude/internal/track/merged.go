package track

import (
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// A program that hosts the client, such as an editor, may give it a prompt as a list of blocks. Such a prompt is
// enqueued with no text, so only its place in the queue identifies it. Outside a terminal, the client also merges all
// the messages that one sender has queued during a turn into one prompt.

// unrecordedText is the preview of a prompt that was lost before any record had its text.
const unrecordedText = "[not recorded]"

// firstBlank returns the index of the oldest queued message that has no text, or -1.
func (t *Tracker) firstBlank() int {
	return slices.IndexFunc(t.Queue, func(q queued) bool { return q.Blank })
}

// unqueuePrompt is unqueue for a prompt that may merge several messages. It sets msg to one, and returns the others.
func (t *Tracker) unqueuePrompt(r *record.Record, msg *events.Message) (queuedAt events.Time, others []events.Message) {
	left := t.Batch
	if t.Batch = 0; left < 2 || msg.Source == events.FromClient || msg.Attempt == 0 && t.findQueued(*msg) >= 0 {
		return t.unqueue(msg), nil
	}
	lines := "\n" + r.Message.Prose() + "\n"
	var parts []queued
	t.Queue = slices.DeleteFunc(t.Queue, func(q queued) bool {
		if len(parts) == left || q.Absorbed || (!q.Blank || msg.Source != events.FromUser) && !t.isPartOf(lines, q.Message) {
			return false
		}
		// Only the prompt shows that a text with no wrapper is a peer's.
		if msg.Source == events.FromPeer && q.Message.Source == events.FromUser {
			q.Message.Source = events.FromPeer
		}
		if q.Message.Source == events.FromPeer {
			q.Message.From = msg.From
		}
		parts = append(parts, q)
		return true
	})
	if len(parts) == 0 {
		return t.unqueue(msg), nil
	}
	t.Dequeued -= len(parts)
	// Messages with no text share one receipt, which is that of the whole prompt.
	first := max(slices.IndexFunc(parts, func(q queued) bool { return q.Blank }), 0)
	switch part := parts[first]; {
	case part.Blank:
		msg.Was = part.Message.ID
	case msg.Attempt > 0 && same(part.Message, *msg) && len(parts) == 1:
		// A terminal does not merge messages, so msg is right as it is.
	case part.Message.Attempt > 0 || msg.Attempt > 0:
		*msg = part.Message
	default:
		// The merged record has the id of its first message.
		part.Message.ID, part.Message.Was = msg.ID, part.Message.ID
		*msg = part.Message
	}
	queuedAt = parts[0].Message.At
	for _, q := range slices.Delete(parts, first, first+1) {
		others = append(others, q.Message)
	}
	return queuedAt, others
}

// isPartOf reports whether a queued message's text occurs in a prompt as whole lines.
func (t *Tracker) isPartOf(lines string, msg events.Message) bool {
	r := t.Lookup.Record(msg.Offset)
	if r == nil || msg.Source == events.FromClient {
		return false
	}
	text := r.Content.Prose()
	// Anybody can write ccbus's mark. It counts only inside a wrapper.
	if _, wrapped := envelope.Open(text); msg.Source == events.FromBus && !wrapped {
		return false
	}
	return same(Describe(text), msg) && strings.Contains(lines, "\n"+text+"\n")
}
