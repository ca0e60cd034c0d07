package copilot

import (
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Measure implements [adapters.Measurer]. Subagents write to the session's own transcript.
func (*Adapter) Measure(id events.SessionID, stored events.Cursor) events.Growth {
	c, _ := driver.Decode[cursor](stored) // Observe has just encoded it.
	return tail.Measure((&home{dir: c.Home}).transcript(id))
}
