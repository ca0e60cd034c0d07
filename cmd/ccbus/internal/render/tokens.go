package render

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/ccbus/ccbus/bus"
)

// TokensText describes a count of tokens in one line, which is empty for nil.
func TokensText(t *bus.Tokens) string {
	if t == nil {
		return ""
	}
	return fmt.Sprintf("%s input, %s output, %s cache read, %s cache write",
		humanize.Comma(t.Input), humanize.Comma(t.Output), humanize.Comma(t.CacheRead), humanize.Comma(t.CacheWrite))
}
