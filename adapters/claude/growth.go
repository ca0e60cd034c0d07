package claude

import (
	"strings"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Measure implements [adapters.Measurer]. The subagents' transcripts are in a folder that has the transcript's name.
func (*Adapter) Measure(_ events.SessionID, stored events.Cursor) events.Growth {
	c, _ := driver.Decode[cursor](stored) // Observe has just encoded it.
	return tail.Measure(c.Path, strings.TrimSuffix(c.Path, transcriptSuffix))
}
