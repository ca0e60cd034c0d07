package simulation

import (
	"iter"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/events"
)

// fault is the state of one kind of accident during a run. Each kind has a file of its own, whose init
// calls [addFault]. It takes part in the run by implementing any of the other interfaces in this file.
type fault interface {
	// mend ends the accident, before the run requires every message to settle.
	mend(*world)
}

type (
	// freezer keeps the client from doing anything, by itself or by an action.
	freezer interface{ freezesClient() bool }
	// interceptor may take the bytes of a delivery that the live client would otherwise receive.
	interceptor interface {
		intercept(*world, claudesim.Message) (taken bool)
	}
	// keeper has bus messages that the client may still run, so the promises count them as the client's.
	keeper interface{ keeps(events.MessageID) bool }
	// blinder may fail the daemon's reading.
	blinder interface{ observe(*world) error }
	// presenter changes the presence that a reading reports.
	presenter interface {
		present(*world, *events.Presence)
	}
	// checker holds each frame against a promise of its own, once the frame has been applied.
	checker interface{ check(*world, events.Frame) }
	// starter acts as the daemon starts, before the log is replayed.
	starter interface{ starting(*world) }
)

var (
	newFaults    []func() fault
	faultActions []action
)

// addFault adds a kind of accident, with the actions that bring it about and end it. Each run
// starts with a zero F, which [faultOf] returns.
func addFault[F any, P interface {
	*F
	fault
}](actions ...[]action) {
	newFaults = append(newFaults, func() fault { return P(new(F)) })
	for _, some := range actions {
		faultActions = append(faultActions, some...)
	}
}

// faultsThat yields the run's faults that are a T.
func faultsThat[T any](w *world) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, f := range w.faults {
			if t, is := f.(T); is && !yield(t) {
				return
			}
		}
	}
}

// anyFault reports whether something holds for one of the run's faults that are a T.
func anyFault[T any](w *world, holds func(T) bool) bool {
	for f := range faultsThat[T](w) {
		if holds(f) {
			return true
		}
	}
	return false
}

// faultOf returns the run's state of one kind of accident.
func faultOf[F any](w *world) *F {
	for f := range faultsThat[*F](w) {
		return f
	}
	panic("the fault has not been added")
}

func (w *world) frozen() bool { return anyFault(w, freezer.freezesClient) }

// clientHolds reports whether the client has a message, or may still come to run it.
func (w *world) clientHolds(id events.MessageID) bool {
	return w.client.holds(id) || anyFault(w, func(k keeper) bool { return k.keeps(id) })
}
