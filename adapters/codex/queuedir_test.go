package codex_test

import (
	"os"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/events"
)

func TestTheQueueIsReadWhereTheSettingsPutIt(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]string{"relative": `sqlite_home = "../state"`, "in the home": `sqlite_home = '~/state'`, "variable": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := livetest.Sandbox(t)
			livetest.Put(t, box.Path(".codex", "config.toml"), setting)
			th := codexsim.New(t, box)
			th.QueueDir = box.Path("state")
			th.Load()
			th.Meta(codex.Version, `"source":"cli"`)
			daemon := th.Serve(nil)
			d := daemontest.Start(t, box)
			if setting == "" {
				d.Options.Env = append(d.Options.Env, "CODEX_SQLITE_HOME="+th.QueueDir)
				d.Restart()
			}
			d.Send(bus.Message{To: th.ID, Body: "message"})
			d.AwaitReceipts(th.ID, "message queued")
			th.Kill()
			if s := d.WantState(th.ID, bus.Gone, ""); s.IsDrained || s.QueuedMessagesCount != 1 {
				t.Errorf("the session: %+v", s)
			}
			th.Load()
			daemon.Take()
			th.Reply("ok")
			d.WantReceipts(th.ID, "message acked")
		})
	}
}

func TestAQueueThatIsNotFoundIsNotEmpty(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]string{"not mounted": `sqlite_home = "../state"`, "bad settings": `sqlite_home = [`} {
		t.Run(name, func(t *testing.T) {
			d, th, box := start(t)
			d.WantState(th.ID, bus.Idle, "")
			livetest.Put(t, box.Path(".codex", "config.toml"), setting)
			d.WantState(th.ID, bus.Unknown, "config.toml")
			th.Kill()
			if s := d.WantState(th.ID, bus.Gone, "stored queue"); s.IsDrained {
				t.Errorf("the session: %+v", s)
			}
			livetest.Must(t, os.Remove(box.Path(".codex", "config.toml")))
			if s := d.WantState(th.ID, bus.Gone, ""); !s.IsDrained {
				t.Errorf("the session: %+v", s)
			}
		})
	}
}

func TestNoSecondCopyJoinsAQueueThatCannotBeSeen(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	th := codexsim.Start(t, box)
	th.QueueDir = box.Path("unheard of")
	daemon := th.Serve(nil)
	a := codex.New(adapters.Options{Dirs: []string{box.Path(".codex")}, Env: box.Env()})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	delivery := events.Delivery{BusMessage: events.BusMessage{ID: events.DeriveID("message"), Body: "message"}, To: events.SessionID(th.ID), Attempt: 1}
	livetest.Must(t, a.Deliver(t.Context(), delivery, nil))
	delivery.Attempt++
	err := a.Deliver(t.Context(), delivery, nil)
	var copies int
	livetest.Must(t, daemon.DB.QueryRow(`SELECT count(*) FROM queued_items`).Scan(&copies))
	if copies != 1 || err == nil || !strings.Contains(err.Error(), "sqlite_home") {
		t.Errorf("%d copies are queued: %v", copies, err)
	}
}
