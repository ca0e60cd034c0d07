package driver

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Budget is about how many bytes of records one Observe call reads.
const Budget = 16 << 20

// Step is what a client did with a line.
type Step int

const (
	// Taken counts the line against the budget.
	Taken Step = iota
	// Held counts the line too, but the read must not pause after it.
	Held
	// Skipped is for a line that the client had read before. It does not count.
	Skipped
	// Stop ends the read at once. The file's damage is not counted, so it can be read again.
	Stop
)

// Reader reads the transcripts of one visit, which share a budget. The zero value is ready.
type Reader struct {
	// Gap, if set, is called where NULs or an oversize line were passed over, so that
	// records may be missing. atEnd says that no whole line follows yet.
	Gap func(atEnd bool)

	spent int
}

// Read gives the file's lines to take, until the file or the budget ends. It adds the
// file's damage, and a rewrite if the file was replaced, to total.
func (r *Reader) Read(f *tail.File, total *events.Damage, take func(tail.Line) Step) (more bool) {
	var passed tail.Damage
	for !more {
		line, ok := f.Next()
		if f.Damage() != passed && r.Gap != nil {
			r.Gap(!ok)
		}
		if passed = f.Damage(); !ok {
			break
		}
		step := take(line)
		if step == Stop {
			return false
		}
		if step != Skipped {
			r.spent += len(line.Bytes)
		}
		more = step == Taken && r.Spent()
	}
	total.NULs += passed.NULs
	total.Oversize += passed.Oversize
	if f.Restarted() {
		total.Rewrites++
	}
	return more
}

// Spent reports whether the budget has run out.
func (r *Reader) Spent() bool { return r.spent >= Budget }

// maxUnknownTypes keeps a file of noise from filling the log.
const maxUnknownTypes = 16

// NoteUnknownType lists a record type that the adapter has no rule for.
func NoteUnknownType(total *events.Damage, name string) {
	name = events.Preview(name)
	if len(total.UnknownTypes) < maxUnknownTypes && !slices.Contains(total.UnknownTypes, name) {
		total.UnknownTypes = append(total.UnknownTypes, name)
	}
}
