package record

import (
	"iter"
	"regexp"
)

// opening matches the start of the records that are worth finding in the middle of a line.
var opening = regexp.MustCompile(`\{"parentUuid":|\{"type":"queue-operation"`)

// maxCuts bounds the work on a line of noise.
const maxCuts = 16

// All puts each record of a line in r in turn, and yields where in the line it starts. A line holds several records
// when a writer left out a newline. whole is false for a record that was cut short.
func (r *Record) All(line []byte) iter.Seq2[int, bool] {
	return func(yield func(at int, whole bool) bool) {
		for at, cuts := 0, 0; at < len(line) && cuts < maxCuts; {
			if n := r.parse(line[at:]); n > 0 {
				if !yield(at, true) {
					return
				}
				at += n
				continue
			}
			if cuts++; !yield(at, false) {
				return
			}
			next := opening.FindIndex(line[at+1:])
			if next == nil {
				return
			}
			at += 1 + next[0]
		}
	}
}
