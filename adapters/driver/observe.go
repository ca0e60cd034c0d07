package driver

import (
	"bytes"
	"errors"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Visitor is a client's side of one Observe call. [Observe] calls its methods in the
// order in which they are listed. That order is why a session is never called gone
// while a record of it is unread, or because of a process that was only just starting.
//
// Every read goes through [Visit.Look]. Once that has a failure, the visit ends with Abandon and concludes nothing.
type Visitor interface {
	// FindProcesses looks at the session's processes. It comes before the records are
	// read, so a process that it finds ended has no more to write. False means that
	// there is no such session, or none yet.
	FindProcesses() bool
	// ReadRecords reads what is new, and reports whether the budget ran out. An error fails the visit if the
	// read has [tail.Failed]. Any other but [ErrNoSession] becomes [Visit.Unreadable], and the visit goes on.
	ReadRecords() (more bool, err error)
	// Recheck looks at the processes again, once nothing is left to read. If they have
	// changed so that the records must be read again, it calls [Visit.LookAgain] and returns false.
	Recheck() bool
	// Judge returns the session's presence. It is called only after Recheck has returned true.
	Judge() events.Presence
	// Summarize returns the visit's events, and whether a transcript is there. It adds the
	// profile, the damage and the presence with [Reported]. presence is nil if Judge was not called.
	Summarize(presence *events.Presence) (list []events.Event, found bool)
	// Remember notes what the next survey needs, and what to follow and watch until then.
	// It is called even if there is no such session, and then seen has no cursor.
	Remember(seen adapters.Observation)
	// Abandon is called in place of the remaining steps after a failure. It puts back whatever the visit
	// has taken for itself, and returns as much of the profile as it has, or nil if this may be no session.
	Abandon() *events.Profile
}

// ErrNoSession is returned by ReadRecords when the files turn out to be no session's, or none's yet.
var ErrNoSession = errors.New("no such session")

// Visit is the state of one Observe call that every client has. A Visitor embeds it.
type Visit struct {
	ID  events.SessionID
	Now events.Time
	// First: the log has no cursor for the session.
	First bool
	// From is the cursor that the visit goes on from. It may be ahead of the log's.
	From events.Cursor
	// Look keeps the reads that failed.
	Look *tail.Look
	// Unreadable says what in the transcript's content kept it from being read to its end.
	Unreadable error

	driver *Driver
	logged events.Cursor
	again  events.Time
}

// Begin starts a visit, given the arguments of [adapters.Adapter.Observe].
func (d *Driver) Begin(id events.SessionID, logged events.Cursor, now events.Time) Visit {
	v := Visit{ID: id, Now: now, First: logged == nil, From: logged, Look: new(tail.Look), driver: d, logged: logged}
	if kept := d.unlogged.Get(id); kept.latest != nil && bytes.Equal(kept.logged, logged) {
		v.From = kept.latest
	}
	return v
}

// LookAgain asks for another visit by a time, even if no file changes. Zero asks for nothing.
func (v *Visit) LookAgain(at events.Time) { v.again = v.again.Sooner(at) }

// LookAgainIn is LookAgain for a time after the start of this visit.
func (v *Visit) LookAgainIn(wait time.Duration) { v.LookAgain(v.Now.Add(wait)) }

// UnreadablePresence is the presence of a session whose transcript cannot be read.
// It asks for another visit after retry, since the repair may cause no file event.
func (v *Visit) UnreadablePresence(retry time.Duration) events.Presence {
	v.LookAgainIn(retry)
	return events.Presence{Evidence: "its transcript cannot be read: " + v.Unreadable.Error()}
}

// Observe implements [adapters.Adapter.Observe]. It decodes the visit's cursor into
// *cursor, takes the visitor through its steps, and encodes the cursor as they left it.
func Observe[C any](v *Visit, cursor *C, visitor Visitor) (seen adapters.Observation, err error) {
	if *cursor, err = Decode[C](v.From); err != nil {
		return seen, err
	}
	seen, isSession := v.run(visitor)
	if err := v.Look.Err(); err != nil {
		seen = adapters.Observation{}
		if profile := visitor.Abandon(); profile != nil && isSession && v.First {
			seen.Events = []events.Event{events.Described{Profile: *profile}}
		}
		return seen, err
	}
	seen.Again = v.again
	switch {
	case !isSession:
	case v.driver.opts.Reread && len(seen.Events) == 0 && !seen.More:
		seen.Cursor = v.logged
	default:
		if seen.Cursor, err = events.Marshal(cursor); err != nil {
			return adapters.Observation{}, err
		}
	}
	unlogged := isSession && !v.First && len(seen.Events) == 0 && !bytes.Equal(v.logged, seen.Cursor)
	v.driver.unlogged.SetIf(unlogged && !v.driver.opts.Reread, v.ID, unloggedCursor{v.logged, seen.Cursor})
	visitor.Remember(seen)
	seen.Again = v.again // Remember may have asked for a visit too.
	return seen, nil
}

func (v *Visit) run(visitor Visitor) (seen adapters.Observation, isSession bool) {
	if !visitor.FindProcesses() {
		return seen, false
	}
	if v.Look.Err() != nil {
		return seen, true
	}
	more, err := visitor.ReadRecords()
	if errors.Is(err, ErrNoSession) {
		return seen, false
	}
	if v.Look.Note(err); v.Look.Err() != nil {
		return seen, true
	}
	v.Unreadable, seen.More = err, more && err == nil
	var presence *events.Presence
	if !seen.More && visitor.Recheck() && v.Look.Err() == nil {
		presence = new(visitor.Judge())
	}
	if v.Look.Err() != nil {
		return seen, true
	}
	seen.Events, seen.Found = visitor.Summarize(presence)
	seen.Found = seen.Found && err == nil
	return seen, true
}
