package claude

import (
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// cursor is all that outlives an observation. Its tags are stored format.
type cursor struct {
	Path     string        `msgpack:"f,omitempty"`
	Position tail.Position `msgpack:"p,omitempty"`
	// Stamp is the file's, if it was read to its end.
	Stamp  tail.Stamp    `msgpack:"s,omitempty"`
	Damage events.Damage `msgpack:"d,omitempty"`
	Track  track.State   `msgpack:"t,omitempty"`

	// Hosts are the processes that are not known to have ended, the oldest first.
	Hosts []entry `msgpack:"h,omitempty"`
	// Departure says how the last of them went, at DepartedAt.
	Departure  string      `msgpack:"w,omitempty"`
	DepartedAt events.Time `msgpack:"wa,omitempty"`
	// Unhosted: the transcript has grown with no process on record.
	Unhosted bool `msgpack:"u,omitempty"`
	// Cleared: its card has said that /clear replaced it.
	Cleared bool `msgpack:"c,omitempty"`
	// ClearedAt is when /clear began it.
	ClearedAt events.Time `msgpack:"ca,omitempty"`
	// MovedTo is the session that its last process turned to, other than by /clear.
	MovedTo events.SessionID `msgpack:"m,omitempty"`
	// Adopted names the background tasks that its process has brought from another session.
	Adopted []string `msgpack:"ad,omitempty"`
	// ParkedAs is the background session that it has been handed on to.
	ParkedAs events.SessionID `msgpack:"pa,omitempty"`
	// Supervised: its last process was a supervisor's. DiedBusy: that one was at work when it ended.
	Supervised bool `msgpack:"sv,omitempty"`
	DiedBusy   bool `msgpack:"db,omitempty"`
	// LostAt is when records were last found to be missing. Deleted: the file has not come back since.
	LostAt  events.Time `msgpack:"l,omitempty"`
	Deleted bool        `msgpack:"x,omitempty"`
	// Began is when its first process started. Name and Alias are the last that the registry gave.
	Began events.Time `msgpack:"b,omitempty"`
	Name  string      `msgpack:"n,omitempty"`
	Alias string      `msgpack:"a,omitempty"`

	Reported driver.Reported `msgpack:"r,omitempty"`
}

// Rewind implements [adapters.Rewinder]. It keeps what the registry has said.
func (*Adapter) Rewind(stored events.Cursor) events.Cursor {
	return driver.Rewind(stored, func(c *cursor) {
		c.Position, c.Stamp, c.Damage, c.Track, c.Reported = tail.Position{}, tail.Stamp{}, events.Damage{}, track.State{Facts: c.Track.Facts}, driver.Reported{}
		c.ParkedAs, c.Track.Facts.Title, c.Track.Facts.Retitled = "", "", false
	})
}
