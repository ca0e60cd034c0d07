package copilot

import (
	"cmp"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// cursor is all that is remembered about a session.
type cursor struct {
	hostState `msgpack:",inline"`
	Position  tail.Position   `msgpack:"at,omitempty"`
	Track     tracker         `msgpack:"t,omitempty"`
	Reported  driver.Reported `msgpack:"r,omitempty"`
	Damage    events.Damage   `msgpack:"d,omitempty"`
	// Missing: the transcript that Position is in was not there at the last look.
	Missing bool `msgpack:"mi,omitempty"`
	// NoRecords: it has lines, and none of them is a record.
	NoRecords bool `msgpack:"no,omitempty"`
	// Grew: the conversation has grown since liveness was last judged.
	Grew bool `msgpack:"gr,omitempty"`
}

// profile prefers the records, which follow a change of folder.
func (c *cursor) profile(w workspace) events.Profile {
	t := &c.Track
	// A session that nobody has named is called after the start of its first prompt, mark and all.
	if _, marked := adapters.ReadMark(w.Name); marked {
		w.Name = ""
	}
	p := events.Profile{
		Title: cmp.Or(events.Preview(w.Name), events.Preview(w.Summary), t.FirstPrompt), Entrypoint: events.Preview(strings.TrimPrefix(w.Client, "github/")),
		Version: t.Version, Model: t.Model, Effort: t.Effort,
		Cwd: cmp.Or(t.Cwd, w.Cwd), Branch: cmp.Or(t.Branch, w.Branch), CreatedAt: events.At(w.CreatedAt),
	}
	if w.UserNamed {
		p.Name = events.Preview(w.Name)
	}
	return p
}
