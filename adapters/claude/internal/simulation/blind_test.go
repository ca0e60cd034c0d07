package simulation

import (
	"errors"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// blind is a daemon that cannot read the client's files, as when their folder is closed to it or it has no
// descriptors left. The client works on.
type blind struct {
	is bool
	// noticed: a reading has failed since the accident began.
	noticed bool
}

var errBlind = errors.New("its files cannot be read")

func init() {
	isBlind := func(w *world) bool { return faultOf[blind](w).is }
	addFault[blind](
		weighted(2, "go blind", always, func(w *world) { faultOf[blind](w).is = true }),
		weighted(5, "see again", isBlind, func(w *world) { faultOf[blind](w).mend(w) }),
	)
}

func (b *blind) mend(*world) { *b = blind{} }

func (b *blind) observe(w *world) error {
	if !b.is {
		return nil
	}
	w.daemon.request(projections.Observe{{Frame: events.Frame{Session: session, Client: events.Claude}, Failure: errBlind}})
	b.noticed = true
	return errBlind
}

func (b *blind) check(w *world, frame events.Frame) {
	if !b.noticed {
		return
	}
	if view, _ := w.daemon.state.Session(session); view.ExecutionState != bus.Unknown || view.IsDrained || view.StateReason != errBlind.Error() {
		w.failf("a session that cannot be read is %s (%s), and drained is %v", view.ExecutionState, view.StateReason, view.IsDrained)
	}
	for _, e := range frame.Events {
		switch e.(type) {
		case events.DeliveryStarted, events.NeverShown, events.ContinueOff, events.BarrierPassed:
			w.failf("%s is logged on a guess", events.KindOf(e))
		}
	}
}

func TestABlindDaemonGuessesNothingAndDeliversOnce(t *testing.T) {
	for _, names := range []string{
		"pass 1s; go blind; type; barrier; pass 20m0s; see again",
		"send; work; go blind; pass 20m0s; answer and finish; pass 20m0s; see again",
		"send; work; go blind; answer and finish; exit; pass 20m0s; crash; start; pass 20m0s; see again",
		"send; pass 1s; limit, then continue; pass 1s; go blind; pass 20m0s; pass 20m0s; answer and finish; see again",
		"go blind; send --ttl; send; pass 20m0s; cancel; see again",
	} {
		runNamed(t, names)
	}
}
