package adapters_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/events"
)

// trial is one client's session under a real daemon.
type trial struct {
	client
	session
	*daemontest.Daemon
	box *sandbox.Sandbox
}

func forEachClient(t *testing.T, check func(t *testing.T, c trial)) {
	t.Parallel()
	for _, c := range clients {
		t.Run(string(c.name), func(t *testing.T) {
			t.Parallel()
			box := livetest.Sandbox(t)
			check(t, trial{c, c.start(t, box), daemontest.Start(t, box), box})
		})
	}
}

// open returns an adapter of the test's own, which gets no file events.
func (c client) open(t *testing.T, box *sandbox.Sandbox) adapters.Adapter {
	a := c.adapter(box)
	a.Open(livetest.DeafHost{})
	t.Cleanup(a.Close)
	return a
}

func observe(t *testing.T, a adapters.Adapter, id string, cursor events.Cursor) adapters.Observation {
	t.Helper()
	seen, err := a.Observe(events.SessionID(id), cursor, events.At(time.Now()))
	livetest.Must(t, err)
	return seen
}

func messagesTaken(seen adapters.Observation) (messages []events.Message) {
	for _, e := range seen.Events {
		if taken, ok := e.(events.MessageTaken); ok {
			messages = append(messages, taken.Message)
		}
	}
	return messages
}

func TestContractAClientThatIsNotInstalledIsNoError(t *testing.T) {
	for _, c := range clients {
		a := c.open(t, livetest.Sandbox(t))
		report, found, seen := a.Report(), a.Survey(adapters.All, new(tail.Look)), observe(t, a, "nobody", nil)
		if a.Client() != c.name || len(report.Folders) != 1 || report.Tested == "" || len(report.Found)+len(report.Problems)+len(found) > 0 {
			t.Errorf("%s reports %+v, and finds %v", c.name, report, found)
		}
		if !reflect.ValueOf(seen).IsZero() {
			t.Errorf("%s sees %+v of a session that it does not know", c.name, seen)
		}
		delivery := events.Delivery{To: "nobody", Attempt: 1}
		failures := []error{a.Deliver(t.Context(), delivery, nil)}
		waker, wakes := a.(adapters.Waker)
		if wakes {
			failures = append(failures, waker.Wake(t.Context(), delivery, nil, nil))
		}
		retractor, retracts := a.(adapters.Retractor)
		if retracts && retractor.Retract(t.Context(), "nobody", "m", nil) == nil {
			t.Errorf("%s takes back a message of nobody's", c.name)
		}
		if can := (abilities{wakes, retracts}); can != c.can {
			t.Errorf("%s can %+v, want %+v", c.name, can, c.can)
		}
		for _, err := range failures {
			if !errors.Is(err, adapters.ErrNotDelivered) {
				t.Errorf("%s answers a delivery to nobody with %v", c.name, err)
			}
		}
	}
}

func TestContractTheCursorAloneDecidesWhatIsNew(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		c.prompt("one")
		c.AwaitReceipts(c.id, "one acked")
		a := c.open(t, c.box)
		live := adapters.Sighting{ID: events.SessionID(c.id), Live: true}
		if found := a.Survey(adapters.All, new(tail.Look)); !slices.Contains(found, live) {
			t.Fatalf("the first survey finds %v", found)
		}
		first := observe(t, a, c.id, nil)
		if !first.Found {
			t.Errorf("the first look finds no transcript: %+v", first)
		}

		long := "two " + strings.Repeat("x", 2*events.MaxPreview)
		c.prompt(long)
		c.AwaitReceipts(c.id, "one acked", long[:20]+" acked")
		if found := a.Survey(adapters.Live, new(tail.Look)); !slices.Contains(found, live) {
			t.Errorf("with no file event, a survey finds %v", found)
		}
		second := observe(t, a, c.id, first.Cursor)
		messages := messagesTaken(second)
		if len(messages) != 1 || len(messages[0].Preview) != events.MaxPreview || strings.Contains(string(second.Cursor), long) {
			t.Fatalf("the second look gives %+v", second)
		}
		restarted := c.open(t, c.box)
		restarted.Survey(adapters.All, new(tail.Look))
		for _, each := range []adapters.Adapter{a, restarted} {
			if again := messagesTaken(observe(t, each, c.id, first.Cursor)); !slices.Equal(again, messages) {
				t.Errorf("the same cursor gave %+v, and then %+v", messages, again)
			}
			if later := messagesTaken(observe(t, each, c.id, second.Cursor)); len(later) > 0 {
				t.Errorf("reported again: %+v", later)
			}
			if text, err := each.Recall(events.SessionID(c.id), messages[0], second.Cursor); text != long {
				t.Errorf("recalled %q: %v", text, err)
			}
		}
		if got := a.Identify(adapters.Caller{Env: map[string]string{c.variable: c.id}}); string(got) != c.id || a.Identify(adapters.Caller{}) != "" {
			t.Errorf("a shell of the session is taken for %q", got)
		}
	})
}

func TestContractOnlyACompletedTurnAcks(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		c.Send(bus.Message{To: c.id, Body: "work"})
		if r := c.AwaitReceipts(c.id, "work acked")[0]; r.Reply != "the reply" || r.Attempts != 1 {
			t.Errorf("the receipt: %+v", r)
		}
		completed := c.Session(c.id).LastCompletedAt
		c.Send(bus.Message{To: c.id, Body: "limit", NoRetry: true})
		c.AwaitReceipts(c.id, "work acked", "limit nacked usage_limited")
		if s := c.Session(c.id); s.Client != c.name || s.LastTurnOutcome != bus.UsageLimited || s.QueueGeneration != 2 || !s.LastCompletedAt.Equal(completed.Time) {
			t.Errorf("the session: %+v", s)
		}
	})
}

func TestContractAKilledTurnIsSentAgainOnce(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		c.Send(bus.Message{To: c.id, Body: "hang"})
		c.AwaitReceipts(c.id, "hang processing")
		c.Restart()
		c.WantState(c.id, bus.Running, "a turn is open")
		c.kill()
		c.AwaitReceipts(c.id, "hang retrying session_exited")
		if s := c.WantState(c.id, bus.Gone, ""); s.LastTurnOutcome != bus.Interrupted || s.IsDrained {
			t.Errorf("the session: %+v", s)
		}
		c.resume()
		if r := c.AwaitReceipts(c.id, "hang acked")[0]; r.Attempts != 2 {
			t.Errorf("the receipt: %+v", r)
		}
	})
}

func TestContractNothingCountsTwiceInADamagedTranscript(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		var want []string
		turn := func() {
			t.Helper()
			prompt := fmt.Sprint("turn-", len(want))
			want = append(want, prompt+" acked")
			c.prompt(prompt)
			c.AwaitReceipts(c.id, want...)
		}
		turn()
		short := livetest.Read(t, c.transcript)
		turn()
		// In place, since a client may hold the file open.
		for _, content := range []string{"not json\n[1]\n\x00\x00\n" + livetest.Read(t, c.transcript), short} {
			c.Stop()
			livetest.Must(t, os.WriteFile(c.transcript, []byte(content), 0o600))
			c.Restart()
			c.WantReceipts(c.id, want...)
			turn()
		}
		if s := c.Session(c.id); s.QueueGeneration != uint64(len(want)) {
			t.Errorf("the session: %+v", s)
		}
	})
}
