package codex_test

import (
	"os"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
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
