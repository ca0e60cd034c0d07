// Package render writes the views of package bus as text for people.
package render

import (
	"slices"
	"strconv"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// shortID is the length of an id on a terminal, unless more is needed to tell ids apart.
const shortID = 8

func when(t bus.Time) string { return display.When(t.Time, time.Now()) }

// onlyIf returns value if it applies, and else a blank, which tables, fields and joins leave out.
func onlyIf[T any](applies bool, value T) (blank T) {
	if applies {
		return value
	}
	return blank
}

// countText leaves a zero blank.
func countText(n int) string { return onlyIf(n != 0, strconv.Itoa(n)) }

// abbreviator returns a function that cuts the ids of items to the least length
// that tells them apart. Off a terminal ids stay whole.
func abbreviator[T any, ID ~string](out *display.Screen, items []T, idOf func(T) ID) func(ID) string {
	if !out.Terminal {
		return func(id ID) string { return string(id) }
	}
	ids := make([]ID, len(items))
	for i, item := range items {
		ids[i] = idOf(item)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	length := shortID
	cut := func(id ID) string { return string(id[:min(len(id), length)]) }
	for i := 1; i < len(ids); i++ {
		for cut(ids[i-1]) == cut(ids[i]) {
			length++
		}
	}
	return cut
}
