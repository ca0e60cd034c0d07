package daemon_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// webhook returns a target, and the alerts that reach it. One that hangs answers no request.
func webhook(t *testing.T, hangs bool) (config.Alert, <-chan bus.Alert) {
	got := make(chan bus.Alert, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var alert bus.Alert
		if data, _ := io.ReadAll(r.Body); json.Unmarshal(data, &alert) != nil {
			t.Errorf("the webhook got %q", data)
		}
		if got <- alert; hangs {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	return config.Alert{URL: config.AlertURL("generic+" + server.URL + "/URL-SECRET")}, got
}

func (r *rig) nextAlert(from <-chan bus.Alert) bus.Alert {
	r.t.Helper()
	select {
	case alert := <-from:
		return alert
	case <-r.ctx.Done():
		r.t.Fatal("no alert came")
		return bus.Alert{}
	}
}

func TestAnAlertOutlastsATargetThatHangsAndARestart(t *testing.T) {
	hung, toHung := webhook(t, true)
	sound, toSound := webhook(t, false)
	hung.Previews = new(true)
	r := newRig(t, func(c *config.Config) { c.Alerts = []config.Alert{hung, sound} })
	worker := r.session("worker", claudesim.Turn{claudesim.ServerError()}, claudesim.Turn{claudesim.Reply("ok")})
	dropped := r.send(bus.Message{To: "worker", Body: "TEXT-SECRET", NoRetry: true, AwaitAck: true})

	first, public := r.nextAlert(toHung), r.nextAlert(toSound)
	if data, _ := json.Marshal(public); strings.Contains(string(data), "SECRET") || public.Session.LastTurnError != "" || !strings.Contains(first.Text, "TEXT-SECRET") {
		t.Errorf("with previews it is %q, and without them %s", first.Text, data)
	}
	if public.AlertID != first.AlertID || public.MessageID != dropped.MessageID || public.Session.SessionID != bus.SessionID(worker.ID()) {
		t.Errorf("the alert is %+v", public)
	}
	r.send(bus.Message{To: "worker", Body: "more", AwaitAck: true})
	states := func() (list []bus.AlertState) {
		alerts, err := r.Client.Alerts(r.ctx, bus.AlertsRequest{})
		livetest.Must(t, err)
		for _, a := range alerts {
			list = append(list, a.Deliveries[0].State, a.Deliveries[1].State)
		}
		return list
	}
	livetest.WaitFor(t, "the result", func() bool { return states()[1] == bus.AlertArrived })

	_, err := r.Client.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{dropped.MessageID}})
	livetest.Must(t, err)
	r.WantOnDisk(false, "after forget", "TEXT-SECRET", "URL-SECRET")
	_, err = r.Client.Rebuild(r.ctx, bus.RebuildRequest{Rescan: true})
	livetest.Must(t, err)
	r.Stop()
	for len(toHung) > 0 {
		<-toHung
	}
	r.Restart()
	if again := r.nextAlert(toHung); again.AlertID != first.AlertID || strings.Contains(again.Text, "SECRET") {
		t.Errorf("the repeat is %+v", again)
	}
	if got := states(); len(got) != 2 || got[0] != bus.AlertPending || len(toSound) > 0 {
		t.Errorf("the states are %v, and %d more have arrived", got, len(toSound))
	}
}
