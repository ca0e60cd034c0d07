package projections

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// revocations is what the log keeps of the hub's revocations. It has at most one key for each entry of a hub's roster.
type revocations struct {
	Keys map[string]bool `msgpack:"keys,omitempty"`
	// AwaitedUntil is as in events.RosterAwaited.
	AwaitedUntil events.Time `msgpack:"awaited,omitempty"`
}

// MemberRevoked ends all that a revoked machine has asked of this one, once for each Key. The log knows a machine by its
// name, so the link commits this before it takes anything from a machine that has been given the same name since.
type MemberRevoked struct {
	Machine bus.Machine
	Key     string
	// Replaced means that what the log has under the name may be from another key, which is not revoked. Nothing is ended then.
	Replaced bool
}

func (c MemberRevoked) decide(d *decision) error {
	if d.HasRevoked(c.Key) {
		return nil
	}
	if d.tell(events.MemberRevoked{Machine: c.Machine, Key: c.Key}); c.Replaced {
		return nil
	}
	c.endTasks(d)
	d.disownOrders(c.Machine)
	for _, id := range slices.Sorted(maps.Keys(d.Sessions)) {
		c.endMail(d, d.Sessions[id])
		c.endBarrier(d, d.Sessions[id])
	}
	return nil
}

// HasRevoked reports whether the log has a MemberRevoked for a key.
func (st *State) HasRevoked(key string) bool { return st.Revocations.Keys[key] }

func comesFrom(p events.Party, machine bus.Machine) bool { return p.Remote && p.Machine == machine }

func revokedWords(machine bus.Machine) string {
	return fmt.Sprintf("it came from machine %s, which was revoked", machine)
}

func (c MemberRevoked) endTasks(d *decision) {
	for _, t := range d.Tasks {
		if comesFrom(t.By, c.Machine) && !t.in(closing, settled, removing) {
			d.failTask(t, bus.TaskRefused, revokedWords(c.Machine))
		}
	}
}

// endMail refuses the messages that only the bus has. planRefusal deals with those that the client has.
func (c MemberRevoked) endMail(d *decision, s *session) {
	list, concerned := []events.Event{events.SenderRevoked{Machine: c.Machine}}, s.Seal.OnlyFor == c.Machine
	for _, m := range s.Pending {
		if m.Bus == nil || !comesFrom(m.From, c.Machine) {
			continue
		}
		if concerned = true; m.inBus() && !s.mayHaveTaken(m) {
			list = append(list, m.refusal())
		}
	}
	if concerned {
		d.log(s.id, list...)
	}
}

func (c MemberRevoked) endBarrier(d *decision, s *session) {
	if b := s.Seal.Barrier; b != nil && comesFrom(b.By, c.Machine) {
		d.endBarrier(s, events.BarrierEnded{ID: b.ID, Detail: revokedWords(c.Machine)})
	}
}

// mayHaveTaken reports whether only the session's files, which cannot be read, can show what has become of a message.
func (s *session) mayHaveTaken(m *message) bool { return s.Unread != nil && m.Attempts > 0 }

func (m *message) refusal() events.Nacked {
	return events.Nacked{ID: m.ID, Reason: events.ReasonRefused, Detail: revokedWords(m.From.Machine)}
}

// planRefusal ends a revoked machine's message as soon as the bus has it again, or can take it back.
func (a *agenda) planRefusal(s *session, m *message) {
	switch {
	case !m.Revoked || s.mayHaveTaken(m):
	case m.inBus():
		a.logAt(a.now, s.id, m.refusal())
	case s.retractable(m):
		a.logAt(m.RetractAfter, s.id, events.RetractionRequested{Then: m.refusal()})
	}
}

var revocationKind = kind{
	apply: func(_ *fold, s *session, e events.Event) {
		if e, ok := e.(events.SenderRevoked); ok {
			for _, m := range s.Pending {
				m.Revoked = m.Revoked || m.Bus != nil && comesFrom(m.From, e.Machine)
			}
			s.Seal.withdraw(e.Machine)
		}
	},
	applyToBus: func(f *fold, e events.Event) {
		switch r := &f.Revocations; e := e.(type) {
		case events.MemberRevoked:
			if r.Keys == nil {
				r.Keys = map[string]bool{}
			}
			r.Keys[e.Key] = true
		case events.RosterAwaited:
			r.AwaitedUntil = e.Until
			for _, t := range f.Tasks {
				f.touched = append(f.touched, t.entities()...)
			}
			for id, s := range f.Sessions {
				if len(s.Pending) > 0 {
					f.touched = append(f.touched, SessionEntity(id))
				}
			}
		}
	},
}

// rosterPatience is how long a daemon that starts waits for the roster. After that it works alone, like any machine that is cut off.
const rosterPatience = 30 * time.Second

// AwaitRoster is committed when a member's daemon starts, before it takes any step.
type AwaitRoster struct{}

func (AwaitRoster) decide(d *decision) error {
	waits := slices.ContainsFunc(d.Tasks, func(t *task) bool { return t.By.Remote && !t.isOver() })
	for _, m := range d.busMessages {
		waits = waits || m.From.Remote && !m.State.Final()
	}
	if waits {
		d.log(events.BusSession, events.RosterAwaited{Until: d.now.Add(rosterPatience)})
	}
	return nil
}

// RosterHeard is committed once the link has read the hub's roster, and has committed a MemberRevoked for each revocation in it.
type RosterHeard struct{}

func (RosterHeard) decide(d *decision) error {
	if d.Revocations.AwaitedUntil != 0 {
		d.log(events.BusSession, events.RosterAwaited{})
	}
	return nil
}

// mayActFor reports whether what a party has asked for may go on. A wait that a clock which was set back has made too long is over.
func (a *agenda) mayActFor(p events.Party) bool {
	until := a.Revocations.AwaitedUntil
	return !p.Remote || until.Sub(a.now) > rosterPatience || a.reached(until)
}

// mayDeliver is mayActFor for everyone on whose behalf a message would be delivered.
func (a *agenda) mayDeliver(s *session, m *message, wake bool) bool {
	if wake {
		if w := s.waker(); !a.mayActFor(w.From) || w.WakeRequest != nil && !a.mayActFor(events.Party{Remote: w.WakeRequest.Member != ""}) {
			return false
		}
	}
	return !m.Revoked && a.mayActFor(m.From) && (!m.isForTask() || s.task == nil || a.mayActFor(s.task.By))
}
