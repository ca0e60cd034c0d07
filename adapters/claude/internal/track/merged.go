package track

import (
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// A program that hosts the client, such as an editor, may give it a prompt as a list of
// blocks. That joins the queue with no text, so only its place shows which prompt it is.
// And the client makes one prompt of all that such a host has queued during a turn.

// unrecordedText is the preview of a prompt that was lost before any record had its text.
const unrecordedText = "[not recorded]"

// firstBlank returns the place in the queue of the oldest input that has no text, or -1.
func (t *Tracker) firstBlank() int {
	return slices.IndexFunc(t.Queue, func(q queued) bool { return q.Blank })
}

// unqueuePrompt is unqueue for a prompt that may be several inputs. It makes in the first, and returns the others.
func (t *Tracker) unqueuePrompt(r *record.Record, in *events.Input) (queuedAt events.Time, others []events.Input) {
	left := t.Batch
	if t.Batch = 0; left < 2 || in.Source != events.FromUser || t.findQueued(*in) >= 0 {
		return t.unqueue(in), nil
	}
	lines := "\n" + r.Message.Prose() + "\n"
	var parts []queued
	t.Queue = slices.DeleteFunc(t.Queue, func(q queued) bool {
		if len(parts) == left || q.Absorbed || !q.Blank && !t.standsIn(lines, q.Input) {
			return false
		}
		parts = append(parts, q)
		return true
	})
	if len(parts) == 0 {
		return 0, nil
	}
	t.Dequeued -= len(parts)
	// Those with no text of their own have one receipt between them, which is the whole prompt's.
	first := max(slices.IndexFunc(parts, func(q queued) bool { return q.Blank }), 0)
	if parts[first].Blank {
		in.Was = parts[first].Input.ID
	} else {
		*in = parts[first].Input
	}
	queuedAt = parts[0].Input.At
	for _, q := range slices.Delete(parts, first, first+1) {
		others = append(others, q.Input)
	}
	return queuedAt, others
}

// standsIn reports whether a queued prompt's text is some of the given lines.
func (t *Tracker) standsIn(lines string, in events.Input) bool {
	if in.Source != events.FromUser {
		return false
	}
	r := t.World.Record(in.Offset)
	if r == nil {
		return false
	}
	text := r.Content.Prose()
	return same(Describe(text), in) && strings.Contains(lines, "\n"+text+"\n")
}
