package copilot_test

import (
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
)

// fixture is a terminal whose first session has run a turn and holds a claim.
type fixture struct {
	*copilotsim.Terminal
	daemon *daemontest.Daemon
	old    *copilotsim.Session
}

// Each case closes the first session, and returns the session that replaces it, or nil.
var closings = map[string]struct {
	needsLog bool
	play     func(fixture) *copilotsim.Session
}{
	"clear": {play: func(d fixture) *copilotsim.Session {
		next := d.New()
		d.Close(d.old)
		return next
	}},
	"clear on a busy machine": {play: func(d fixture) *copilotsim.Session {
		next := d.New()
		d.Stall(time.Minute)
		d.Close(d.old)
		return next
	}},
	"clear and new work while no daemon runs": {play: func(d fixture) *copilotsim.Session {
		d.daemon.Stop()
		defer d.daemon.Restart()
		next := d.New()
		d.Close(d.old)
		d.Begin(next, "other work")
		return next
	}},
	"clear twice while no daemon runs": {needsLog: true, play: func(d fixture) *copilotsim.Session {
		d.daemon.Stop()
		defer d.daemon.Restart()
		between := d.New()
		d.Close(d.old)
		d.Stall(time.Minute)
		next := d.New()
		d.Close(between)
		return next
	}},
	"clear, work and a kill while no daemon runs": {needsLog: true, play: func(d fixture) *copilotsim.Session {
		d.daemon.Stop()
		defer d.daemon.Restart()
		next := d.New()
		d.Close(d.old)
		d.Begin(next, "other work")
		next.Kill()
		return next
	}},
	"clear and a kill while no daemon runs": {play: func(d fixture) *copilotsim.Session {
		d.daemon.Stop()
		defer d.daemon.Restart()
		d.New()
		d.Close(d.old)
		d.old.Kill()
		return nil
	}},
	"clear, and a resume elsewhere, while no daemon runs": {play: func(d fixture) *copilotsim.Session {
		d.daemon.Stop()
		defer d.daemon.Restart()
		d.New()
		d.Close(d.old)
		d.old.Record("session.resume", `"alreadyInUse":false`)
		d.old.Type("back again")
		d.old.Reply("ok")
		d.old.Record("session.shutdown", "")
		return nil
	}},
	"an older version, which closes first": {needsLog: true, play: func(d fixture) *copilotsim.Session {
		d.Close(d.old)
		d.daemon.WantState(d.old.ID, bus.Running, "")
		d.Stall(time.Minute)
		return d.New()
	}},
	"closed after work in a new session": {play: func(d fixture) *copilotsim.Session {
		d.Begin(d.New(), "other work")
		d.Close(d.old)
		return nil
	}},
	"closed two sessions later": {play: func(d fixture) *copilotsim.Session {
		d.Begin(d.New(), "other work")
		d.New()
		d.Close(d.old)
		return nil
	}},
	"closed after a resume": {play: func(d fixture) *copilotsim.Session {
		resumed := d.New()
		d.Begin(resumed, "earlier work")
		d.Show(d.old)
		d.Show(resumed)
		d.Close(d.old)
		return nil
	}},
	"closed for an unused session that was open before": {needsLog: true, play: func(d fixture) *copilotsim.Session {
		unused := d.New()
		d.Show(d.old)
		d.Show(unused)
		d.Close(d.old)
		return nil
	}},
	"closed by an exit": {needsLog: true, play: func(d fixture) *copilotsim.Session {
		d.New()
		d.Show(nil)
		d.Close(d.old)
		return nil
	}},
}

func TestOnlyASessionThatIsClosedForANewOneIsSuperseded(t *testing.T) {
	t.Parallel()
	for name, c := range closings {
		t.Run(name, func(t *testing.T) { wantSuccessor(t, false, c.play) })
		if !c.needsLog {
			t.Run(name+", with no log", func(t *testing.T) { wantSuccessor(t, true, c.play) })
		}
	}
}

func wantSuccessor(t *testing.T, quiet bool, play func(fixture) *copilotsim.Session) {
	daemon, old, _ := start(t)
	d := fixture{old.Terminal(), daemon, old}
	d.Quiet = quiet
	d.Show(old)
	old.Type("work")
	old.Reply("ok")
	_, err := daemon.Client.Claim(t.Context(), bus.ClaimRequest{Name: "deploy", Session: old.ID})
	livetest.Must(t, err)

	var want bus.SessionID
	next := play(d)
	if next != nil {
		want = bus.SessionID(next.ID)
	}
	var view bus.Session
	livetest.WaitFor(t, "the session to be gone", func() bool {
		view = daemon.Session(old.ID)
		return view.ExecutionState == bus.Gone
	})
	if view.SupersededBy != want {
		t.Fatalf("it is superseded by %q, want %q", view.SupersededBy, want)
	}
	if next != nil && daemon.Session(next.ID).ExecutionState != bus.Gone {
		claims, err := daemon.Client.Claims(t.Context())
		if err != nil || len(claims) != 1 || claims[0].SessionID != want {
			t.Errorf("the claims are %+v (%v), want one of %s", claims, err, want)
		}
	}
}
