package projections

import (
	"github.com/ccbus/ccbus/events"
)

// unread is the state of a session whose files cannot be read. Meanwhile its presence is
// undetermined, so every rule treats it as unknown. The fields after Since are what its presence said before.
type unread struct {
	Cause      string          `msgpack:"cause"`
	Since      events.Time     `msgpack:"since,omitempty"`
	Liveness   events.Liveness `msgpack:"liveness,omitempty"`
	Activity   events.Activity `msgpack:"activity,omitempty"`
	Evidence   string          `msgpack:"evidence,omitempty"`
	QueueExact bool            `msgpack:"exact,omitempty"`
}

// UnreadCause says why a session's files could not be read at the last try, or returns "".
func (st *State) UnreadCause(id events.SessionID) string {
	if s := st.Sessions[id]; s != nil && s.Unread != nil {
		return s.Unread.Cause
	}
	return ""
}

// logFailure logs a reading that failed, unless that is no news. The events of such a
// reading only describe the session, and count only if the log does not have it yet.
func (d *decision) logFailure(r Reading) {
	frame, failed := r.Frame, events.ReadFailed{Cause: r.Failure.Error()}
	switch client, _ := d.Cursor(frame.Session); {
	case client == "" && len(frame.Events) > 0:
		frame.Events, frame.Cursor = append(frame.Events, failed), nil
		d.frames = append(d.frames, frame)
	case client != "" && d.UnreadCause(frame.Session) != failed.Cause:
		d.log(frame.Session, failed)
	}
}

func (s *session) readFailed(e events.ReadFailed, now events.Time) {
	p := &s.Presence
	if s.Unread == nil {
		s.Unread = &unread{Since: now, Liveness: p.Liveness, Activity: p.Activity, Evidence: p.Evidence, QueueExact: p.QueueExact}
	}
	s.Unread.Cause = e.Cause
	p.Liveness, p.Activity, p.Evidence, p.QueueExact = events.Undetermined, events.Unreported, e.Cause, false
}

// readAgain restores the presence, which the rest of the frame brings up to date. The
// quiet period begins again, so that time in which nothing could be seen does not count as silence.
func (f *fold) readAgain(s *session) {
	if was, p := s.Unread, &s.Presence; was != nil {
		p.Liveness, p.Activity, p.Evidence, p.QueueExact = was.Liveness, was.Activity, was.Evidence, was.QueueExact
		s.Unread = nil
		f.restartQuietPeriod(s, 0)
	}
}
