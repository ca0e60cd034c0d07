package record

import (
	"iter"
	"regexp"
)

// opening is how the records begin that are worth finding in the middle of a line.
var opening = regexp.MustCompile(`\{"parentUuid":|\{"type":"queue-operation"`)

// maxCuts bounds the work on a line of noise.
const maxCuts = 16

// First is Parse for the first record of a line that may hold several.
func (r *Record) First(line []byte) bool { return r.parse(line) > 0 }

// All puts each record of a line in r, and yields where in the line it starts. A line
// holds several when a writer left out a newline. whole is false for one that was cut.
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
