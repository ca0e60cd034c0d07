package copilot_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

func TestARetractionThatFailedIsNotCarriedOutWhenTheClientGoesOn(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	s := copilotsim.Start(t, box)
	s.Extend(func(r copilotsim.Request) string {
		t.Errorf("the client was asked %+v", r)
		return `"ok":true`
	})
	a, id := copilot.New(adapters.Options{Dirs: []string{box.Path(".copilot")}}), events.SessionID(s.ID)
	a.Open(livetest.DeafHost{})
	defer a.Close()
	a.Survey(adapters.All, new(tail.Look))
	seen, err := a.Observe(id, nil, events.At(time.Now()))
	livetest.Must(t, err)

	goOn := s.StopReading()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if a.Retract(ctx, id, "message", seen.Cursor) == nil {
		t.Error("a stopped client gave a message back")
	}
	goOn()
	livetest.Must(t, a.Ping(t.Context(), id, seen.Cursor)) // The extension serves its connections in order.
}

func TestAClientThatIsStoppedBeforeItsFlushKeepsItsTurn(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	s := copilotsim.Start(t, box)
	s.Type("work")
	time.Sleep(2 * time.Millisecond) // The report that the turn is over is stamped after its start.
	s.Extend(nil)
	a := copilot.New(adapters.Options{Dirs: []string{box.Path(".copilot")}})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	a.Survey(adapters.All, new(tail.Look))
	turnEnds := func() bool {
		seen, err := a.Observe(events.SessionID(s.ID), nil, events.At(time.Now().Add(time.Hour)))
		livetest.Must(t, err)
		return slices.ContainsFunc(seen.Events, func(e events.Event) bool { return events.KindOf(e) == "turn_ended" })
	}
	goOn := s.StopReading()
	if turnEnds() {
		t.Fatal("the turn of a stopped client has ended")
	}
	goOn()
	livetest.WaitFor(t, "the turn to end", turnEnds)
}
