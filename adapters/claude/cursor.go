package claude

import (
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// cursor is all that is remembered of a session between two observations. Its msgpack keys are stored format.
type cursor struct {
	Path     string        `msgpack:"f,omitempty"`
	Position tail.Position `msgpack:"p,omitempty"`
	// Stamp is the transcript's stamp if it was read to its end, and otherwise zero.
	Stamp  tail.Stamp    `msgpack:"s,omitempty"`
	Damage events.Damage `msgpack:"d,omitempty"`
	Track  track.State   `msgpack:"t,omitempty"`
	// Subagents says how far the tokens in the subagents' transcripts have been counted.
	Subagents *driver.Subagents[track.Responses] `msgpack:"sa,omitempty"`

	// Hosts are the processes that are not known to have ended, the oldest first.
	Hosts []entry `msgpack:"h,omitempty"`
	// Departure says how the last of those processes left the session, at DepartedAt.
	Departure  string      `msgpack:"w,omitempty"`
	DepartedAt events.Time `msgpack:"wa,omitempty"`
	// Unhosted: the transcript has grown with no process on record.
	Unhosted bool `msgpack:"u,omitempty"`
	// Cleared: the session has been reported as superseded, by /clear in the desktop app or by the original of its file.
	Cleared bool `msgpack:"c,omitempty"`
	// ClearedAt is when /clear began the session.
	ClearedAt events.Time `msgpack:"ca,omitempty"`
	// MovedTo is the session that the last process turned to by /resume or /branch.
	MovedTo events.SessionID `msgpack:"m,omitempty"`
	// Adopted names the background tasks that the process has brought from another session.
	Adopted []string `msgpack:"ad,omitempty"`
	// ParkedAs is the background session that has taken over the conversation.
	ParkedAs events.SessionID `msgpack:"pa,omitempty"`
	// Supervised: a supervisor started the last process. DiedBusy: that process was busy when it ended.
	Supervised bool `msgpack:"sv,omitempty"`
	DiedBusy   bool `msgpack:"db,omitempty"`
	// LostAt is when records were last found to be missing. Deleted: the file has not come back since.
	LostAt  events.Time `msgpack:"l,omitempty"`
	Deleted bool        `msgpack:"x,omitempty"`
	// Began is when the first process started. Name, NameSource and Alias are the last that the registry gave.
	Began      events.Time `msgpack:"b,omitempty"`
	Name       string      `msgpack:"n,omitempty"`
	NameSource nameSource  `msgpack:"nsrc,omitempty"`
	Alias      string      `msgpack:"a,omitempty"`
	// Account is the config folder that the session is in.
	Account events.Stay `msgpack:"ac,omitempty"`
	// QuotaAt is the time of the last quota that was reported.
	QuotaAt events.Time `msgpack:"qa,omitempty"`

	Reported driver.Reported `msgpack:"r,omitempty"`
}

// Rewind implements [adapters.Rewinder]. It keeps what the registry has said.
func (*Adapter) Rewind(stored events.Cursor) events.Cursor {
	return driver.Rewind(stored, func(c *cursor) {
		c.Position, c.Stamp, c.Damage, c.Track, c.Reported = tail.Position{}, tail.Stamp{}, events.Damage{}, track.State{Facts: c.Track.Facts}, driver.Reported{}
		c.ParkedAs, c.Track.Facts.Title, c.Track.Facts.Retitled, c.Subagents, c.QuotaAt = "", "", false, nil, 0
	})
}
