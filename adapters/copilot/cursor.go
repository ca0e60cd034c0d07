package copilot

import (
	"cmp"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// cursor is all that is remembered of a session between two observations. Its msgpack keys are stored format.
type cursor struct {
	hostState `msgpack:",inline"`
	Position  tail.Position   `msgpack:"at,omitempty"`
	Track     tracker         `msgpack:"t,omitempty"`
	Reported  driver.Reported `msgpack:"r,omitempty"`
	Damage    events.Damage   `msgpack:"d,omitempty"`
	// Home is the config folder in which the session was last found.
	Home string `msgpack:"hm,omitempty"`
	// Account is the config folder that the session is in, which is not known if it has no process and several folders share it.
	Account events.Stay `msgpack:"acct,omitempty"`
	// QuotaAt is the time of the last quota that was reported.
	QuotaAt events.Time `msgpack:"qa,omitempty"`
	// Missing: the transcript had been read before, and was not there at the last visit.
	Missing bool `msgpack:"mi,omitempty"`
	// NoRecords: the transcript has lines, and none of them is a record.
	NoRecords bool `msgpack:"no,omitempty"`
	// Grew: the conversation has grown since liveness was last judged.
	Grew bool `msgpack:"gr,omitempty"`
}

// profile prefers the records to the workspace file, since only they follow a change of folder.
func (c *cursor) profile(w workspace) events.Profile {
	t := &c.Track
	// The client names a session after the start of its first prompt. For a bus message that is only ccbus's mark.
	if _, marked := adapters.ReadMark(w.Name); marked {
		w.Name = ""
	}
	p := events.Profile{
		Title: cmp.Or(events.Preview(w.Name), events.Preview(w.Summary), t.FirstPrompt), Entrypoint: events.Preview(strings.TrimPrefix(w.Client, "github/")),
		Version: t.Version, Model: t.Model, Effort: t.Effort,
		Cwd: cmp.Or(t.Cwd, w.Cwd), Branch: cmp.Or(t.Branch, w.Branch), CreatedAt: events.At(w.CreatedAt), Account: c.Account,
	}
	if w.UserNamed {
		p.Name, p.NameIsPublic = events.Preview(w.Name), true
	}
	return p
}

// Rewind implements [adapters.Rewinder]. It keeps the account, which only a process may have shown.
func (*Adapter) Rewind(stored events.Cursor) events.Cursor {
	return driver.Rewind(stored, func(c *cursor) { *c = cursor{Account: c.Account} })
}
