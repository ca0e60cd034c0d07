package projections

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// remoteBarrier is a barrier that may stand on another machine's session on behalf of a
// caller here. The owner runs it. This machine sees to it that it is lifted if the caller fails.
type remoteBarrier struct {
	ID      events.BarrierID   `msgpack:"id"`
	On      events.Address     `msgpack:"on"`
	Caller  events.Process     `msgpack:"caller,omitempty"`
	Key     events.RequestKey  `msgpack:"key,omitempty"`
	Awaited []events.MessageID `msgpack:"awaited,omitempty"`
	// GivenUp is set while the owner has yet to be told to lift the barrier.
	GivenUp bool `msgpack:"givenUp,omitempty"`
}

var remoteBarrierKind = kind{
	applyToBus: func(f *fold, e events.Event) {
		switch e := e.(type) {
		case events.RemoteBarrierRequested:
			f.Outbox.Barriers = without(f.Outbox.Barriers, f.remoteBarrier(e.ID))
			f.Outbox.Barriers = append(f.Outbox.Barriers, &remoteBarrier{ID: e.ID, On: e.On, Caller: e.Caller, Key: e.Key, Awaited: e.Awaited})
			f.touched = append(f.touched, remoteBarrierEntity(e.ID))
		case events.RemoteBarrierGivenUp:
			if b := f.remoteBarrier(e.ID); b != nil {
				b.GivenUp, f.touched = true, append(f.touched, remoteBarrierEntity(e.ID))
			}
		case events.RemoteBarrierClosed:
			f.Outbox.Barriers = without(f.Outbox.Barriers, f.remoteBarrier(e.ID))
			f.touched = append(f.touched, remoteBarrierEntity(e.ID))
		}
	},
	entities: func(st *State) (all []Entity) {
		for _, b := range st.Outbox.Barriers {
			all = append(all, remoteBarrierEntity(b.ID))
		}
		return all
	},
}

func (st *State) remoteBarrier(id events.BarrierID) *remoteBarrier {
	return firstOf(st.Outbox.Barriers, func(b *remoteBarrier) bool { return b.ID == id })
}

func (st *State) hasRemoteBarrierOn(at events.Address) bool {
	return slices.ContainsFunc(st.Outbox.Barriers, func(b *remoteBarrier) bool { return b.On == at && !b.GivenUp })
}

// RequestRemoteBarrier is decided before an owner is asked for a barrier. From then on,
// sends from this machine to the session are refused.
type RequestRemoteBarrier struct {
	On      events.Address
	Request bus.BarrierRequest
	Caller  events.Process
	Key     events.RequestKey
}

func (c RequestRemoteBarrier) decide(d *decision) error {
	if b := d.remoteBarrier(c.Request.ID); b != nil && b.Key != c.Key && (b.On != c.On || !b.GivenUp && isOtherProcess(b.Caller, c.Caller)) {
		return bus.Errorf(bus.CodeSealed, "another barrier with the id %.80q is in progress on %s", b.ID, b.On)
	}
	d.log(events.BusSession, events.RemoteBarrierRequested{ID: c.Request.ID, On: c.On, Caller: c.Caller, Key: c.Key, Awaited: d.pendingFor(c.On)})
	return checkBarrier(c.Request)
}

// AwaitedBy returns the messages that were pending when a remote barrier was requested.
func (st *State) AwaitedBy(id events.BarrierID) []events.MessageID {
	if b := st.remoteBarrier(id); b != nil {
		return b.Awaited
	}
	return nil
}

// EndRemoteBarrier closes a remote barrier whose owner has given its verdict. Without a verdict the
// barrier may still stand on the owner, so it is given up, and the owner is told to lift it.
type EndRemoteBarrier struct {
	ID            events.BarrierID
	OwnerAnswered bool
}

func (c EndRemoteBarrier) decide(d *decision) error {
	if c.OwnerAnswered {
		d.log(events.BusSession, events.RemoteBarrierClosed{ID: c.ID})
	} else {
		d.log(events.BusSession, events.RemoteBarrierGivenUp{ID: c.ID})
	}
	return nil
}

// OwnerSilent is the result of a remote barrier whose time has run out with no verdict.
func OwnerSilent(on events.Address, id events.BarrierID) bus.BarrierResult {
	detail := bus.Text(fmt.Sprintf("machine %s has not answered", on.Machine))
	return bus.BarrierResult{ID: id, SessionID: on.Session, Machine: on.Machine, Reason: bus.BarrierTimeout, Detail: detail}
}

type remoteBarrierEntity events.BarrierID

func (id remoteBarrierEntity) Key() events.EffectKey  { return events.EffectKey("remote barrier " + id) }
func (remoteBarrierEntity) Session() events.SessionID { return "" }

func (id remoteBarrierEntity) plan(a *agenda) {
	if b := a.remoteBarrier(events.BarrierID(id)); b != nil && b.GivenUp && a.takeIfDue(a.now) {
		a.start(events.BusSession, LiftRemoteBarrier{b.ID, b.On})
	}
}

// LiftRemoteBarrier is the effect that waits until a barrier's owner is in reach, and
// tells it to lift the barrier. Its result is [RemoteBarrierLifted].
type LiftRemoteBarrier struct {
	ID events.BarrierID
	On events.Address
}

// Terms implements [Effect].
func (e LiftRemoteBarrier) Terms() events.EffectStarted {
	return terms(remoteBarrierEntity(e.ID).Key(), events.Repeat, time.Hour, "lift %s", e.ID)
}

func (e LiftRemoteBarrier) wanted(st *State) bool {
	b := st.remoteBarrier(e.ID)
	return b != nil && b.GivenUp
}

// RemoteBarrierLifted is the result of a [LiftRemoteBarrier]. Any answer of the owner closes
// the barrier, a refusal too. If the owner was out of reach, the effect stays due.
type RemoteBarrierLifted struct {
	LiftRemoteBarrier
	Failure error
}

func (c RemoteBarrierLifted) decide(d *decision) error {
	if errors.Is(c.Failure, bus.ErrUnavailable) {
		return c.Failure
	}
	if c.wanted(d.State) {
		d.log(events.BusSession, events.RemoteBarrierClosed{ID: c.ID})
	}
	return nil
}
