package projections

import (
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A session stands still while it works and writes nothing, or while mail waits that it will not take without help.
// Once that has lasted for the setting stallAfter, it has stalled. That calls for a person, and changes no state.

const (
	// A stall that is found more than stallLate after its time fell due while the daemon was down or the machine slept.
	// The client may have slept too, so it gets up to stallGrace to go on.
	stallLate, stallGrace = time.Minute, 5 * time.Minute
)

// stallWatch is what a session keeps for finding its stalls.
type stallWatch struct {
	// Growth is the last measure of the session's files. Its time is never later than the measuring.
	Growth events.Growth `msgpack:"growth,omitempty"`
	// Watched means that ccbus has seen the session write, and does not know it from history alone.
	Watched     bool        `msgpack:"watched,omitempty"`
	PutOffUntil events.Time `msgpack:"putOff,omitempty"`
	// Since is when the last stall began. The stall lasts until the session does something later than Before.
	Since  events.Time `msgpack:"since,omitempty"`
	Before events.Time `msgpack:"before,omitempty"`
}

// standstill is what stands still in a session, and since when. The zero value means that nothing does.
type standstill struct {
	cause events.StallCause
	since events.Time
}

var stallKind = kind{
	apply: func(f *fold, s *session, e events.Event) {
		switch w := &s.Stall; e := e.(type) {
		case events.Active:
			w.Watched = w.Watched || !f.history && !s.Rescan.covers(e.At)
		case events.Grew:
			w.Growth = events.Growth{Bytes: e.Growth.Bytes, At: max(w.Growth.At, min(e.Growth.At, f.now))}
		case events.StallPutOff:
			w.PutOffUntil = e.Until
		case events.Stalled:
			w.Since, w.Before = e.Since, f.now.Add(-e.After.Std())
		case events.ClockSetBack:
			*w = stallWatch{Watched: w.Watched}
		}
	},
	applyToBus: func(f *fold, e events.Event) {
		if _, ok := e.(events.Configured); ok {
			f.touched = append(f.touched, f.stallEntities()...)
		}
	},
	finish: func(f *fold, changes *Changes) {
		for _, s := range f.sessions {
			if s.standstill().cause != "" {
				changes.Touched = append(changes.Touched, stallEntity(s.id))
			}
		}
	},
	entities: (*State).stallEntities,
}

func (st *State) stallEntities() (all []Entity) {
	for _, s := range st.Sessions {
		if s.standstill().cause != "" {
			all = append(all, stallEntity(s.id))
		}
	}
	return all
}

// standstill returns what will stall the session, or has, unless the session does something.
func (s *session) standstill() standstill {
	if s.atWork() {
		return standstill{events.StallTurn, max(s.ChangedAt, s.Stall.Growth.At)}
	}
	m := firstOf(s.Pending, s.strands)
	switch {
	case m == nil:
		return standstill{}
	case s.Unread != nil:
		return standstill{events.StallMail, max(m.SentAt, s.ChangedAt, s.Unread.Since)}
	}
	return standstill{events.StallMail, max(m.SentAt, s.ChangedAt)}
}

// atWork reports whether the session's files should be growing.
func (s *session) atWork() bool {
	state := s.executionState()
	seen := s.Presence.Liveness == events.Alive || s.Stall.Watched && s.Unread == nil
	return state == bus.Running || state == bus.Unknown && s.turnOpen() && seen
}

// strands reports whether m is mail that no turn has, and that nothing known will bring to a turn.
func (s *session) strands(m *message) bool {
	switch p := &s.Presence; {
	case m.Bus == nil || m.isNotice() || m.State == bus.Processing || s.wakes() || s.hasNoProcess() && s.task != nil && !s.task.isOver():
		return false
	case p.Liveness != events.Alive:
		return true
	default:
		return p.Activity != events.Blocked && (s.unresponsive() || m.inBus() && (p.Inbox.Obstacle != "" || p.Activity == events.Unreported || m.FailedWrites > 2))
	}
}

// stalled returns the session's stall, or the zero value. Its since stays the same for as long as the stall lasts.
func (s *session) stalled() standstill {
	if s.Stall.Since == 0 {
		return standstill{}
	}
	if still := s.standstill(); still.cause != "" && still.since <= s.Stall.Before {
		return standstill{still.cause, s.Stall.Since}
	}
	return standstill{}
}

// stallsAt returns when a standstill becomes a stall, or zero for never.
func (st *State) stallsAt(s *session, still standstill) events.Time {
	if still.cause == "" || st.Settings.StallAfter == 0 {
		return 0
	}
	return max(still.since.Add(st.Settings.StallAfter.Std()), s.Stall.PutOffUntil)
}

// NeedsGrowth reports whether a reading must measure a session's files, since by its events alone the session has stalled.
// last is the measure that the log has.
func (st *State) NeedsGrowth(id events.SessionID, now events.Time) (last events.Growth, needs bool) {
	s := st.Sessions[id]
	if s == nil || !s.atWork() {
		return last, false
	}
	at := st.stallsAt(s, s.standstill())
	return s.Stall.Growth, at != 0 && at <= now || s.stalled().cause != ""
}

// stallEntity finds a session's stalls. It is not the session's entity, so that the reading before its step is
// never one that began for another step, before the files had to be measured.
type stallEntity events.SessionID

func (id stallEntity) Key() events.EffectKey     { return events.EffectKey("stall " + id) }
func (id stallEntity) Session() events.SessionID { return events.SessionID(id) }

func (id stallEntity) plan(a *agenda) {
	s := a.Sessions[id.Session()]
	still, after := s.standstill(), a.Settings.StallAfter
	switch at := a.stallsAt(s, still); {
	case at == 0 || s.stalled().cause != "":
	case !a.takeIfDue(at):
		a.followClock(s)
	case still.cause == events.StallTurn && a.now.Sub(at) > stallLate:
		a.log(s.id, events.StallPutOff{Until: a.now.Add(min(stallGrace, after.Std()))})
	default:
		a.skipsReading = s.Unread != nil
		a.log(s.id, events.Stalled{Since: still.since, After: after})
	}
}
