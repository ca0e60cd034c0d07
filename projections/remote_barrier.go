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
	ID       events.BarrierID   `msgpack:"id"`
	On       events.Address     `msgpack:"on"`
	Caller   events.Process     `msgpack:"caller,omitempty"`
	Key      events.RequestKey  `msgpack:"key,omitempty"`
	Awaited  []events.MessageID `msgpack:"awaited,omitempty"`
	By       events.Party       `msgpack:"by,omitempty"`
	RaisedAt events.Time        `msgpack:"raised,omitempty"`
	// Acted means that the caller's command has run.
	Acted bool `msgpack:"acted,omitempty"`
	// GivenUp is set while the owner has yet to be told to lift the barrier or, if Acted is set, to conclude it.
	GivenUp bool `msgpack:"givenUp,omitempty"`
}

// verdict is how the barrier is listed if it ends at a time with no word from its owner.
func (b *remoteBarrier) verdict(at events.Time) verdict {
	v := verdict{ID: b.ID, Session: b.On.Session, Machine: b.On.Machine, By: b.By, PID: b.Caller.PID, RaisedAt: b.RaisedAt, At: at}
	if at != 0 && b.Acted {
		v.Reason, v.Detail = bus.BarrierUnverified, fmt.Sprintf("its command ran, and machine %s has not said whether a message got in meanwhile", b.On.Machine)
	} else if at != 0 {
		v.Reason, v.Detail = bus.BarrierAbandoned, fmt.Sprintf("it was given up with no verdict from machine %s; if it had passed, its command may have run", b.On.Machine)
	}
	return v
}

func (f *fold) remoteBarrierClosed(e events.RemoteBarrierClosed) {
	b := f.remoteBarrier(e.ID)
	if judged := e.OK || e.Reason != ""; b != nil && (!b.GivenUp || b.Acted && judged) {
		// The owner's verdict takes the place of the one that stood for it.
		f.Verdicts = slices.DeleteFunc(f.Verdicts, func(v verdict) bool {
			return v.ID == b.ID && v.Machine == b.On.Machine && v.RaisedAt == b.RaisedAt && v.Reason == bus.BarrierUnverified
		})
		v := b.verdict(f.now)
		if judged {
			v.OK, v.Reason, v.Detail, v.Head, v.Generation = e.OK, bus.BarrierReason(e.Reason), e.Detail, e.Head, e.Generation
		}
		f.Verdicts = append(f.Verdicts, v)
	}
	f.Outbox.Barriers = without(f.Outbox.Barriers, b)
}

var remoteBarrierKind = kind{
	applyToBus: func(f *fold, e events.Event) {
		switch e := e.(type) {
		case events.RemoteBarrierRequested:
			b, earlier := &remoteBarrier{ID: e.ID, On: e.On, Caller: e.Caller, Key: e.Key, Awaited: e.Awaited, By: e.By, RaisedAt: f.now}, f.remoteBarrier(e.ID)
			if earlier != nil && !earlier.GivenUp {
				b.RaisedAt = earlier.RaisedAt
			}
			f.Outbox.Barriers = append(without(f.Outbox.Barriers, earlier), b)
			f.touched = append(f.touched, remoteBarrierEntity(e.ID))
		case events.RemoteBarrierActed:
			if b := f.remoteBarrier(e.ID); b != nil {
				b.Acted = true
			}
		case events.RemoteBarrierGivenUp:
			if b := f.remoteBarrier(e.ID); b != nil && !b.GivenUp {
				f.Verdicts = append(f.Verdicts, b.verdict(f.now))
				b.GivenUp, f.touched = true, append(f.touched, remoteBarrierEntity(e.ID))
			}
		case events.RemoteBarrierClosed:
			f.remoteBarrierClosed(e)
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
	return slices.ContainsFunc(st.Outbox.Barriers, func(b *remoteBarrier) bool { return b.On == at && (!b.GivenUp || b.Acted) })
}

// RequestRemoteBarrier is decided before an owner is asked for a barrier. From then on,
// sends from this machine to the session are refused.
type RequestRemoteBarrier struct {
	On      events.Address
	Request bus.BarrierRequest
	By      events.Party
	Caller  events.Process
	Key     events.RequestKey
}

func (c RequestRemoteBarrier) decide(d *decision) error {
	if b := d.remoteBarrier(c.Request.ID); b != nil && b.Key != c.Key && (b.On != c.On || b.Acted || !b.GivenUp && isOtherProcess(b.Caller, c.Caller)) {
		return bus.Errorf(bus.CodeSealed, "another barrier with the id %.80q is in progress on %s", b.ID, b.On)
	}
	d.log(events.BusSession, events.RemoteBarrierRequested{ID: c.Request.ID, On: c.On, Caller: c.Caller, By: unnamed(c.By), Key: c.Key, Awaited: d.pendingFor(c.On)})
	return checkBarrier(c.Request)
}

// AwaitedBy returns the messages that were pending when a remote barrier was requested.
func (st *State) AwaitedBy(id events.BarrierID) []events.MessageID {
	if b := st.remoteBarrier(id); b != nil {
		return b.Awaited
	}
	return nil
}

// RemoteCommandRan is decided before an owner is asked to conclude a barrier. From then on the barrier is never lifted from here.
type RemoteCommandRan events.BarrierID

func (c RemoteCommandRan) decide(d *decision) error {
	if b := d.remoteBarrier(events.BarrierID(c)); b != nil && !b.Acted && !b.GivenUp {
		d.log(events.BusSession, events.RemoteBarrierActed{ID: b.ID})
	}
	return nil
}

// IsUnverified reports whether the command of a remote barrier has run, and its owner has yet to be asked for the verdict.
func (st *State) IsUnverified(id events.BarrierID) bool {
	b := st.remoteBarrier(id)
	return b != nil && b.Acted && b.GivenUp
}

// Unverified is the result of a remote barrier whose command has run, and whose owner has given no verdict for a cause.
func Unverified(on events.Address, id events.BarrierID, cause error) bus.BarrierResult {
	detail := fmt.Sprintf("%v; the seal is kept, and `ccbus barriers` has the verdict once %s has given it", cause, on.Machine)
	return bus.BarrierResult{ID: id, SessionID: on.Session, Machine: on.Machine, Reason: bus.BarrierUnverified, Detail: bus.Text(detail)}
}

// EndRemoteBarrier closes a remote barrier whose owner has given its verdict. Without a verdict the
// barrier may still stand on the owner, so it is given up, and the owner is told later.
type EndRemoteBarrier struct {
	ID            events.BarrierID
	OwnerAnswered bool
	Result        bus.BarrierResult
}

func (c EndRemoteBarrier) decide(d *decision) error {
	if r := c.Result; c.OwnerAnswered {
		d.log(events.BusSession, events.RemoteBarrierClosed{ID: c.ID, OK: r.OK, Reason: string(r.Reason), Detail: string(r.Detail), Head: string(r.Head), Generation: r.Generation})
	} else {
		d.log(events.BusSession, events.RemoteBarrierGivenUp{ID: c.ID})
	}
	return nil
}

// CheckConfirmed fails a remote barrier that has passed without a check that its owner is too old to know.
func CheckConfirmed(request bus.BarrierRequest, result bus.BarrierResult) error {
	if result.OK && request.RequireClean && result.DirtyFiles == nil {
		return bus.Errorf(bus.CodeFailed, "machine %s cannot check for uncommitted changes until its ccbus is upgraded; if the session stays sealed, run `ccbus unseal %s@%[1]s`", result.Machine, result.SessionID)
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
		a.start(events.BusSession, LiftRemoteBarrier{b.ID, b.On, b.Acted})
	}
}

// LiftRemoteBarrier is the effect that waits until a barrier's owner is in reach, and
// tells it to lift the barrier, or to conclude one whose command has run. Its result is [RemoteBarrierLifted].
type LiftRemoteBarrier struct {
	ID    events.BarrierID
	On    events.Address
	Acted bool
}

// Request is what the owner is asked.
func (e LiftRemoteBarrier) Request() bus.ConcludeRequest {
	return bus.ConcludeRequest{Session: string(e.On.Session), ID: e.ID, Failed: !e.Acted, KeepSeal: e.Acted}
}

// Terms implements [Effect].
func (e LiftRemoteBarrier) Terms() events.EffectStarted {
	action := "lift"
	if e.Acted {
		action = "conclude"
	}
	return terms(remoteBarrierEntity(e.ID).Key(), events.Repeat, time.Hour, "%s %s", action, e.ID)
}

func (e LiftRemoteBarrier) wanted(st *State) bool {
	b := st.remoteBarrier(e.ID)
	return b != nil && b.GivenUp
}

// RemoteBarrierLifted is the result of a [LiftRemoteBarrier]. Any answer of the owner closes
// the barrier, a refusal too. If the owner was out of reach, the effect stays due.
type RemoteBarrierLifted struct {
	LiftRemoteBarrier
	Result  bus.BarrierResult
	Failure error
}

func (c RemoteBarrierLifted) decide(d *decision) error {
	if errors.Is(c.Failure, bus.ErrUnavailable) {
		return c.Failure
	}
	if c.wanted(d.State) {
		return EndRemoteBarrier{ID: c.ID, OwnerAnswered: true, Result: c.Result}.decide(d)
	}
	return nil
}
