package codex_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// agreeableServer is an app server that notes each call and grants it.
const agreeableServer = `#!/bin/sh
while read -r line; do
	printf '%s\n' "$line" >>"$0.calls"
	case $line in '{"id":'*) n=$((n + 1)); echo "{\"id\":$n,\"result\":{}}" ;; esac
done
`

func TestAMessageForAStoppedDaemonGoesToTheStoredQueue(t *testing.T) {
	box := livetest.Sandbox(t)
	// The program is written before other tests run, whose forks could hold it open.
	program := box.Path("codex")
	livetest.Must(t, os.WriteFile(program, []byte(agreeableServer), 0o700))
	t.Parallel()
	th := codexsim.Start(t, box)
	th.Serve(nil).StopReading()
	a := codex.New(adapters.Options{Dirs: []string{box.Path(".codex")}, Command: program, Env: box.Env()})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	delivery := events.Delivery{BusMessage: events.BusMessage{ID: events.DeriveID("message"), Body: "message"}, To: events.SessionID(th.ID), Attempt: 1}
	livetest.Must(t, a.Deliver(t.Context(), delivery, nil))
	if calls := livetest.Read(t, program+".calls"); strings.Count(calls, "thread/queue/add") != 1 {
		t.Errorf("the private server was asked %s", calls)
	}
}

func TestAMessageThatAStoppedDaemonHasTakenIsNotLost(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	th := codexsim.Start(t, box)
	th.Type("first")
	th.Reply("ok")
	daemon := th.Serve(nil)
	livetest.Must(t, daemon.Add("a", "work"))
	a := codex.New(adapters.Options{Dirs: []string{box.Path(".codex")}, Env: box.Env()})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	a.Survey(adapters.All, new(tail.Look))
	var cursor events.Cursor
	now := events.At(time.Now())
	isLost := func() bool {
		seen, err := a.Observe(events.SessionID(th.ID), cursor, now)
		livetest.Must(t, err)
		if now = now.Add(time.Minute); len(seen.Events) > 0 {
			cursor = seen.Cursor
		}
		return slices.ContainsFunc(seen.Events, func(e events.Event) bool { return events.KindOf(e) == events.KindOf(events.MessageLost{}) })
	}
	isLost()
	_, err := daemon.DB.Exec(`DELETE FROM queued_items`)
	livetest.Must(t, err)
	goOn := daemon.StopReading()
	for range 3 {
		if isLost() {
			t.Fatal("the message is lost while the daemon is stopped")
		}
	}
	goOn()
	livetest.WaitFor(t, "the loss", isLost)
}
