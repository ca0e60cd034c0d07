package projections

import (
	"fmt"
	"time"

	"github.com/ccbus/ccbus/events"
)

// Entity is something for which steps fall due: a session, a barrier, a remote message.
// Entities are comparable.
type Entity interface {
	// Key is held while a step is taken, so that an entity takes one step at a time.
	Key() events.EffectKey
	// Session is the session whose files must be read before each step, or "".
	Session() events.SessionID
	// plan offers the agenda each step that is due now or later, the most urgent first.
	plan(a *agenda)
}

// Effect is something for the daemon to do outside its log. Its result comes back as a Command.
type Effect interface {
	// Terms give the effect's id, its key, its rule for a crash and its time limit.
	Terms() events.EffectStarted
}

func terms(key events.EffectKey, rule events.CrashRule, limit time.Duration, format string, args ...any) events.EffectStarted {
	return events.EffectStarted{ID: events.EffectID(fmt.Sprintf(format, args...)), Key: key, AfterCrash: rule, Limit: events.MillisOf(limit)}
}

// Wants reports whether an effect that is running should go on.
func (st *State) Wants(e Effect) bool {
	lasting, ok := e.(interface{ wanted(*State) bool })
	return !ok || lasting.wanted(st)
}

// KeepsResultAtStop reports whether an effect's result holds even if a stop of the daemon may have cut the effect short.
func KeepsResultAtStop(e Effect, result Command) bool {
	if sent, ok := result.(AlertSent); ok {
		return sent.Failure == ""
	}
	retracted, ok := result.(Retracted)
	return e.Terms().AfterCrash != events.Repeat || ok && retracted.Failure == nil
}

// Step is one thing that is due. Its frames are logged first, and then its Effect, if it has one, is run.
type Step struct {
	Frames []events.Frame
	Effect Effect
	// SkipsReading marks a step that holds whatever the session's files say, so they need not be read first.
	SkipsReading bool
}

// EffectID returns the id of the step's effect, or "" if it has none.
func (s *Step) EffectID() events.EffectID {
	if s.Effect == nil {
		return ""
	}
	return s.Effect.Terms().ID
}

// Due returns the step that is due for an entity at now. If none is, next is when one
// will be, or zero if that takes a change.
func (st *State) Due(e Entity, now events.Time) (step *Step, next events.Time) {
	a := agenda{decision: decision{State: st, now: now}}
	if e.plan(&a); a.taken {
		return &Step{a.frames, a.effect, a.skipsReading}, 0
	}
	return nil, a.next
}

// TakeStep logs the frames of the step that is due for an entity, if that is still the
// kind of step that the dispatcher has prepared for.
type TakeStep struct {
	Entity       Entity
	Effect       events.EffectID
	SkipsReading bool
}

func (c TakeStep) decide(d *decision) error {
	if step, _ := d.Due(c.Entity, d.now); step != nil && step.EffectID() == c.Effect && step.SkipsReading == c.SkipsReading {
		d.frames = step.Frames
	}
	return nil
}

// Unreadable says that an entity's step was not taken, because its session's files
// cannot be read. It ends what a request is waiting for; all else is tried again later.
type Unreadable struct {
	Entity Entity
	Cause  error
}

func (c Unreadable) decide(d *decision) error {
	if e, ok := c.Entity.(interface{ unreadable(*decision, error) }); ok {
		e.unreadable(d, c.Cause)
	}
	return nil
}

// agenda keeps the first step that is due, and the earliest time of those that are not.
type agenda struct {
	decision
	effect              Effect
	taken, skipsReading bool
	next                events.Time
}

// reached reports whether a time has come. If it has not, the entity is looked at again then.
func (a *agenda) reached(at events.Time) bool {
	if at > a.now {
		a.next = a.next.Sooner(at)
	}
	return at <= a.now
}

// takeIfDue offers a step that falls due at a time. If it returns true, that step is the one
// to take, and the caller goes on to log its events.
func (a *agenda) takeIfDue(at events.Time) bool {
	if !a.reached(at) || a.taken {
		return false
	}
	a.taken = true
	return true
}

// logAt offers a step that only logs an event.
func (a *agenda) logAt(at events.Time, session events.SessionID, e events.Event) {
	if a.takeIfDue(at) {
		a.log(session, e)
	}
}

// start gives the step its effect, and logs the effect's start. Other events come after that,
// because Rescanned is applied differently when it is the last event of its frame.
func (a *agenda) start(session events.SessionID, e Effect, also ...events.Event) {
	a.effect = e
	a.log(session, append([]events.Event{e.Terms()}, also...)...)
}

// clockSlack is how far the clock may step back before a session's timers are set anew.
const clockSlack = 5 * time.Second

// followClock offers to set a session's timers anew, if a step waits for a time that was
// worked out before the clock was set back.
func (a *agenda) followClock(s *session) {
	if a.next != 0 && s.LoggedAt.Sub(a.now) > clockSlack {
		a.logAt(a.now, s.id, events.ClockSetBack{})
	}
}
