package track

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// rewound forgets the turns' offsets, which are those of a file that has been replaced.
func (t *Tracker) rewound() {
	for _, open := range t.turns() {
		open.Spans, open.LastMessageAt, open.ReplyAt = nil, 0, 0
	}
	if t.LastOwner = 0; t.Restartable != nil {
		t.Restartable.Spans = nil
	}
}

// relocate keeps the open turns' tips and offsets true when the current record has been read before.
func (t *Tracker) relocate(r *record.Record) {
	self, rereading := linkOf(r.UUID), t.RereadUntil != 0
	if self == 0 {
		return
	}
	if rereading {
		t.LastOwner = 0
	}
	for _, open := range t.turns() {
		switch {
		case self == open.Tip, linkOf(r.Parent) != open.Tip:
		case t.hasNewParent(r), rereading && t.ruleFor(r) == nil:
			// A compaction writes older records again, and the turn goes on from the last of them.
			// It also goes on through a record that says nothing about turns.
			open.Tip = self
		default:
			// The record was not counted for the turn: it was read before its parent or never, or it began another turn.
			open.Uncertain = true
		}
		if rereading && (self == open.Tip || self == open.LastCall || events.TurnKey(self) == open.Key) {
			t.regain(open, r)
		}
	}
}

// regain finds the offsets of a turn's records in a replaced file, from the current record back through its parents.
// The lines between them may be another terminal's.
func (t *Tracker) regain(open *turn, r *record.Record) {
	if _, repeats := t.Lookup.Where(r.UUID, t.offset); repeats {
		return
	}
	var branch []int64
	for at := t.offset; r != nil && len(branch) < maxSpans && !open.holds(at); r = t.Lookup.Record(at) {
		if stamp := events.At(r.Timestamp.Time()); stamp != 0 && stamp < open.Start {
			break
		}
		if branch = append(branch, at); r.Type.Is("assistant") {
			open.LastMessageAt = max(open.LastMessageAt, at)
			if hasText(r) && !isSynthetic(r) {
				open.ReplyAt = max(open.ReplyAt, at)
			}
		}
		var found bool
		if at, found = t.Lookup.Where(r.Parent, at); !found || events.TurnKey(linkOf(r.UUID)) == open.Key {
			break
		}
	}
	for _, at := range slices.Backward(branch) {
		open.Spans, t.LastOwner = appendBounded(open.Spans, maxSpans, span{at, at}), open.Key
	}
}

// hasNewParent reports whether a record also occurs earlier in the file, with a different parent.
func (t *Tracker) hasNewParent(r *record.Record) bool {
	at, found := t.Lookup.Where(r.UUID, t.offset)
	if !found {
		return false
	}
	first := t.Lookup.Record(at)
	return first != nil && linkOf(first.Parent) != linkOf(r.Parent)
}
