package codex

import (
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Measure implements [adapters.Measurer]. A subagent has a rollout of its own, and holds its lock while it works.
func (a *Adapter) Measure(id events.SessionID, stored events.Cursor) events.Growth {
	c, _ := driver.Decode[cursor](stored) // Observe has just encoded it.
	paths := []string{c.Path}
	for _, h := range a.homesOf(id, c.Home) {
		h.locked(func() {
			for thread := range h.index.locks {
				if thread != id && h.ownerOf(thread) == id {
					for _, file := range h.index.filesOf(thread) {
						paths = append(paths, file.path)
					}
				}
			}
		})
	}
	return tail.Measure(paths...)
}
