package projections

import (
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/events"
)

// A process that is stopped, by Ctrl-Z, a debugger or a frozen container, is alive and looks idle, and runs what lies in
// its socket when it goes on. So the clock alone never ends a silence. The process is pinged through the silence's
// period, and only a process that has answered each time has had that long to act.

const (
	// pingsPerSilence is how many answers end a silence. A process that goes on after a stop answers one at once,
	// and has the rest of the period to show what it has read.
	pingsPerSilence = 5
	// A process that misses pingLimit is reported as not answering. The next ping waits as
	// long as patientPingLimit, since each takes a place in the socket's backlog.
	pingLimit, patientPingLimit = 5 * time.Second, 24 * time.Hour
)

// pings is what a session's process has made of its latest pings.
type pings struct {
	// Answers has the times of the last pingsPerSilence answers, the oldest first.
	Answers []events.Time `msgpack:"answers,omitempty"`
	// Failures counts the pings that have failed since the last answer. FailedAt and Cause are of the latest.
	Failures int         `msgpack:"failures,omitempty"`
	FailedAt events.Time `msgpack:"failedAt,omitempty"`
	Cause    string      `msgpack:"cause,omitempty"`
}

var pingKind = kind{
	apply: func(f *fold, s *session, e events.Event) {
		switch p := &s.Pings; e := e.(type) {
		case events.PingAnswered:
			*p = pings{Answers: append(p.Answers[max(len(p.Answers)+1-pingsPerSilence, 0):], f.now)}
		case events.PingFailed:
			if !s.unresponsive() {
				p.Failures = 0
			}
			// What the process answered before it stopped says nothing of what it has had to do since.
			*p = pings{Failures: p.Failures + 1, FailedAt: f.now, Cause: e.Detail}
		case events.ClockSetBack:
			*p = pings{}
		}
	},
	finish: func(f *fold, changes *Changes) {
		for _, s := range f.sessions {
			if s.takesPings() {
				changes.Touched = append(changes.Touched, pingEntity(s.id))
			}
		}
	},
	entities: func(st *State) (all []Entity) {
		for _, s := range st.Sessions {
			if s.takesPings() {
				all = append(all, pingEntity(s.id))
			}
		}
		return all
	},
}

func (s *session) takesPings() bool {
	return s.Presence.Liveness == events.Alive && s.Presence.Inbox.Obstacle == ""
}

// unresponsive reports whether the session's process has failed its last ping, and has done nothing since.
func (s *session) unresponsive() bool {
	return s.takesPings() && s.Pings.Failures > 0 && s.Pings.FailedAt >= s.ChangedAt
}

// unresponsiveWords says what is known of an unresponsive process.
func (s *session) unresponsiveWords() string {
	if s.Pings.Cause != "" {
		return "the session's process cannot be asked whether it is running: " + s.Pings.Cause
	}
	return fmt.Sprintf("process %d does not answer, and may be stopped (by Ctrl-Z, a debugger or a frozen container)", s.Presence.PID)
}

// ranThrough reports whether the session's process has shown that it was running during a silence, or has no need to.
func (s *session) ranThrough(q silence) bool {
	answers := s.Pings.Answers
	return !s.takesPings() || len(answers) == pingsPerSilence && answers[0] > q.from
}

// nextPing returns when the next ping of a silence is due.
func (s *session) nextPing(q silence) events.Time {
	at := slices.Max(append([]events.Time{q.from}, s.Pings.Answers...)).Add(q.period / pingsPerSilence)
	if s.unresponsive() {
		at = max(at, s.Pings.FailedAt.Add(doubled(firstWriteRetry, lastWriteRetry, s.Pings.Failures)))
	}
	return at
}

// pingEntity takes a session's pings. It is not the session's entity, whose other steps go on while a ping waits.
type pingEntity events.SessionID

func (id pingEntity) Key() events.EffectKey     { return events.EffectKey("ping " + id) }
func (id pingEntity) Session() events.SessionID { return events.SessionID(id) }

func (id pingEntity) plan(a *agenda) {
	s := a.Sessions[id.Session()]
	for q := range a.silences(s) {
		if !s.ranThrough(q) && a.takeIfDue(s.nextPing(q)) {
			a.start(s.id, Ping{Session: s.id, patient: s.unresponsive()})
		}
	}
	a.followClock(s)
}

// Ping is the effect that waits for a session's process to answer on its socket. Its result is [Pinged].
type Ping struct {
	Session events.SessionID
	patient bool
}

// Terms implements [Effect].
func (e Ping) Terms() events.EffectStarted {
	limit := pingLimit
	if e.patient {
		limit = patientPingLimit
	}
	return terms(pingEntity(e.Session).Key(), events.Repeat, limit, "ping %s", e.Session)
}

func (e Ping) wanted(st *State) bool {
	s := st.Sessions[e.Session]
	for q := range st.silences(s) {
		if !s.ranThrough(q) && e.patient == s.unresponsive() {
			return true
		}
	}
	return false
}

// Pinged is the result of a [Ping] that was not called off.
type Pinged struct {
	Session events.SessionID
	// Failure is nil if the process answered. TimedOut means that it failed by being silent.
	Failure  error
	TimedOut bool
}

func (c Pinged) decide(d *decision) error {
	switch {
	case c.Failure == nil:
		d.log(c.Session, events.PingAnswered{})
	case c.TimedOut:
		d.log(c.Session, events.PingFailed{})
	default:
		d.log(c.Session, events.PingFailed{Detail: c.Failure.Error()})
	}
	return nil
}
