package track

import (
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// A program that hosts the client, such as an editor, may give it a prompt as a list of
// blocks. That joins the queue with no text, so only its place shows which prompt it is.
// And the client makes one prompt of all that one sender has queued during a turn,
// unless it runs in a terminal.

// unrecordedText is the preview of a prompt that was lost before any record had its text.
const unrecordedText = "[not recorded]"

// firstBlank returns the place in the queue of the oldest input that has no text, or -1.
func (t *Tracker) firstBlank() int {
	return slices.IndexFunc(t.Queue, func(q queued) bool { return q.Blank })
}

// unqueuePrompt is unqueue for a prompt that may be several inputs. It makes in the first, and returns the others.
func (t *Tracker) unqueuePrompt(r *record.Record, in *events.Message) (queuedAt events.Time, others []events.Message) {
	left := t.Batch
	if t.Batch = 0; left < 2 || in.Source == events.FromClient || in.Attempt == 0 && t.findQueued(*in) >= 0 {
		return t.unqueue(in), nil
	}
	lines := "\n" + r.Message.Prose() + "\n"
	var parts []queued
	t.Queue = slices.DeleteFunc(t.Queue, func(q queued) bool {
		if len(parts) == left || q.Absorbed || (!q.Blank || in.Source != events.FromUser) && !t.standsIn(lines, q.Input) {
			return false
		}
		// Only the prompt shows that a text with no wrapper is a peer's.
		if in.Source == events.FromPeer && q.Input.Source == events.FromUser {
			q.Input.Source = events.FromPeer
		}
		if q.Input.Source == events.FromPeer {
			q.Input.From = in.From
		}
		parts = append(parts, q)
		return true
	})
	if len(parts) == 0 {
		return t.unqueue(in), nil
	}
	t.Dequeued -= len(parts)
	// Those with no text of their own have one receipt between them, which is the whole prompt's.
	first := max(slices.IndexFunc(parts, func(q queued) bool { return q.Blank }), 0)
	switch part := parts[first]; {
	case part.Blank:
		in.Was = part.Input.ID
	case in.Attempt > 0 && same(part.Input, *in) && len(parts) == 1:
		// A terminal gives each a record of its own.
	case part.Input.Attempt > 0 || in.Attempt > 0:
		*in = part.Input
	default:
		// The record has the id of the first.
		part.Input.ID, part.Input.Was = in.ID, part.Input.ID
		*in = part.Input
	}
	queuedAt = parts[0].Input.At
	for _, q := range slices.Delete(parts, first, first+1) {
		others = append(others, q.Input)
	}
	return queuedAt, others
}

// standsIn reports whether a queued input's text is some of the given lines.
func (t *Tracker) standsIn(lines string, in events.Message) bool {
	r := t.World.Record(in.Offset)
	if r == nil || in.Source == events.FromClient {
		return false
	}
	text := r.Content.Prose()
	// Anybody can write a mark. It counts inside the bus's own wrapper.
	if _, wrapped := envelope.Open(text); in.Source == events.FromBus && !wrapped {
		return false
	}
	return same(Describe(text), in) && strings.Contains(lines, "\n"+text+"\n")
}
