//go:build live

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// webhook is a target of alerts on loopback.
type webhook struct {
	t   *testing.T
	got chan bus.Alert
	// hangs makes it leave the next request unanswered.
	hangs atomic.Bool
}

// newWebhook writes a config.yaml that has a webhook.
func newWebhook(t *testing.T, c *cli) *webhook {
	w := &webhook{t: t, got: make(chan bus.Alert, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var alert bus.Alert
		if data, _ := io.ReadAll(r.Body); json.Unmarshal(data, &alert) != nil || strings.Contains(string(data), "SECRET") || strings.Contains(string(data), "touch") {
			t.Errorf("the webhook got %s", data)
		}
		hangs := w.hangs.Swap(false)
		if w.got <- alert; hangs {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	livetest.Must(t, os.MkdirAll(c.box.BusHome, 0o700))
	livetest.Must(t, os.WriteFile(filepath.Join(c.box.BusHome, "config.yaml"), []byte("alerts:\n  - url: generic+"+server.URL+"\n"), 0o600))
	return w
}

// next returns the next alert, which must have a cause and some words.
func (w *webhook) next(cause bus.Attention, words string) bus.Alert {
	w.t.Helper()
	select {
	case alert := <-w.got:
		if w.t.Log(alert.Text); alert.Attention != cause || alert.Session.Attention != cause || !strings.Contains(alert.Text, words) {
			w.t.Fatalf("the alert is %+v", alert)
		}
		return alert
	case <-time.After(livetest.Timeout):
		w.t.Fatal("no alert came")
		return bus.Alert{}
	}
}

// wantOnly requires that one alert was all that ever was to be sent, and that it has arrived.
func (w *webhook) wantOnly(c *cli, alert bus.Alert) {
	w.t.Helper()
	var told []bus.SentAlert
	livetest.Poll(w.t, pollInterval, "the result of each alert", func() bool {
		told = slices.DeleteFunc(query[[]bus.SentAlert](c, "alerts"), func(a bus.SentAlert) bool { return a.Deliveries[0].State == bus.AlertPassed })
		return !slices.ContainsFunc(told, func(a bus.SentAlert) bool { return a.Deliveries[0].State == bus.AlertPending })
	})
	if len(told) != 1 || told[0].AlertID != alert.AlertID || told[0].Deliveries[0].State != bus.AlertArrived || len(w.got) > 0 {
		w.t.Errorf("the alerts are %+v, and %d more have arrived", told, len(w.got))
	}
}

func TestLiveATurnThatHangsGivesOneAlertThroughCrashes(t *testing.T) {
	r := newClaudeRig(t)
	hook := newWebhook(t, r.cli)
	r.worker()
	gate := r.Gate()
	r.Model.Script(claudetest.Text("done").After(gate))
	hook.hangs.Store(true)
	r.run(0, "send", "worker", "SECRET work", "--id", "job")
	r.waitReceipt("job", bus.Processing)
	r.Model.WaitRequest("SECRET work")

	// The daemon is killed once the turn hangs, and again when the alert is on its way.
	// stallAfter is short only while the turn hangs, so that a slow step before or after that is no stall.
	r.killDaemon()
	r.run(0, "config", "set", "stallAfter", "8s")
	r.run(0, "serve", "--detach")
	first := hook.next(bus.AttentionStalled, "worker")
	r.killDaemon()
	r.run(0, "serve", "--detach")
	if again := hook.next(bus.AttentionStalled, "is stalled"); again.AlertID != first.AlertID {
		t.Errorf("the repeat is %s, and the first was %s", again.AlertID, first.AlertID)
	}
	livetest.Poll(t, pollInterval, "the result", func() bool { return !r.status().Alerts[0].LastArrivedAt.IsZero() })
	r.killDaemon()
	r.run(0, "rebuild", "--rescan")
	r.waitSession("worker", "the stall", func(s bus.Session) bool { return s.Attention == bus.AttentionStalled })
	r.run(0, "config", "set", "stallAfter", "1h")
	if s := r.show("worker"); s.Attention != bus.AttentionStalled {
		t.Errorf("before the turn goes on, the session is %+v", s)
	}

	gate.Open()
	r.waitReceipt("job", bus.Acked)
	if s := r.show("worker"); s.Attention != "" {
		t.Errorf("the session is %+v", s)
	}
	hook.wantOnly(r.cli, first)
}

func TestLiveAnAlertNamesThePromptsTool(t *testing.T) {
	r := newClaudeRig(t)
	hook := newWebhook(t, r.cli)
	worker := r.worker()
	r.Model.Script(claudetest.NeedsApproval(), claudetest.Text("done"))
	wait := r.sendOnce("SECRET work")
	alert := hook.next(bus.AttentionWaiting, "permission to use Bash")
	worker.Keys("Enter")
	wait().want(t, 0)
	hook.wantOnly(r.cli, alert)
}
