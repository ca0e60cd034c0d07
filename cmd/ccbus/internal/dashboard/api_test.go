package dashboard

import (
	"bufio"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
)

// world is a dashboard on a real daemon.
type world struct {
	site
	box    *sandbox.Sandbox
	daemon *daemontest.Daemon
}

func newWorld(t *testing.T) world {
	box := livetest.Sandbox(t)
	daemon := daemontest.Start(t, box)
	client, err := bus.Connect(t.Context(), bus.Options{Home: box.BusHome, NoStart: true})
	livetest.Must(t, err)
	t.Cleanup(client.Close)
	return world{serve(t, client, 0), box, daemon}
}

// worker starts a simulated session whose first turns are these.
func (w world) worker(name string, turns ...claudesim.Turn) *claudesim.Session {
	w.t.Helper()
	session, err := claudesim.Start(w.box, claudesim.Options{Name: name})
	livetest.Must(w.t, err)
	w.t.Cleanup(func() { livetest.Must(w.t, session.Close()) })
	session.Script(turns...)
	return session
}

func call[T any](w world, status int, request, body string) (answer T) {
	w.t.Helper()
	response, text := w.ask(request+"?token="+w.gate.token, body)
	if response.StatusCode != status {
		w.t.Fatalf("%s: %d %s, want %d", request, response.StatusCode, text, status)
	}
	livetest.Must(w.t, json.Unmarshal([]byte(text), &answer))
	return answer
}

func TestASendIsStoredOnceAndDrawn(t *testing.T) {
	w := newWorld(t)
	resetsAt := time.Now().Add(time.Hour).Truncate(time.Second)
	worker := w.worker("api", claudesim.Turn{claudesim.Reply("done")}, claudesim.Turn{claudesim.UsageLimit(resetsAt)})
	const draft = `{"id": "draft", "body": "run the tests"}`
	sent := call[bus.Receipt](w, http.StatusOK, "POST /api/sessions/api/send", draft)
	if again := call[bus.Receipt](w, http.StatusOK, "POST /api/sessions/api/send", draft); again.MessageID != sent.MessageID {
		t.Errorf("one draft was stored as %s and %s", sent.MessageID, again.MessageID)
	}
	_, err := w.client.Await(t.Context(), sent.MessageID)
	livetest.Must(t, err)

	worker.Type("and again")
	var turns []turn
	livetest.WaitFor(t, "the second turn to end", func() bool {
		turns = call[[]turn](w, http.StatusOK, "GET /api/sessions/api/turns", "")
		return len(turns) == 2 && turns[1].Outcome != ""
	})
	if first, second := turns[0], turns[1]; first.Outcome != bus.Completed || first.StartedAt.IsZero() || first.EndedAt.Before(first.StartedAt.Time) ||
		second.Outcome != bus.UsageLimited || !second.ResetsAt.Equal(resetsAt) {
		t.Errorf("the turns are %+v", turns)
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	w := newWorld(t)
	w.worker("api")
	call[bus.Session](w, http.StatusOK, "POST /api/sessions/api/seal", "")
	for _, c := range []struct {
		status              int
		request, body, want string
	}{
		{http.StatusConflict, "POST /api/sessions/api/send", `{"body": "hello"}`, "sealed"},
		{http.StatusBadRequest, "POST /api/sessions/api/send", `{"body": " "}`, "empty"},
		{http.StatusBadRequest, "POST /api/sessions/api/send", `hello`, "no message"},
		{http.StatusBadRequest, "POST /api/sessions/api/send", `{"body": "` + strings.Repeat("x", bus.MaxRequest) + `"}`, "256 KiB"},
		{http.StatusNotFound, "GET /api/sessions/nobody/turns", "", "nobody"},
		{http.StatusNotFound, "POST /api/messages/nothing/cancel", "", "nothing"},
	} {
		if got := call[struct{ Error bus.Error }](w, c.status, c.request, c.body).Error; !strings.Contains(got.Message, c.want) {
			t.Errorf("%s: %q lacks %q", c.request, got.Message, c.want)
		}
	}
}

func TestTheStreamGivesViewsThenChangesThenTheLoss(t *testing.T) {
	w := newWorld(t)
	w.worker("first")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Replace(w.URL, "/?", "/api/events?", 1), nil)
	livetest.Must(t, err)
	response, err := (&http.Client{Timeout: livetest.Timeout}).Do(request)
	livetest.Must(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	expect := func(text string) {
		t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("the stream ended without %q: %v", text, lines.Err())
	}
	expect(`"name":"first"`)
	expect("event: current")
	w.worker("second").Type("hello")
	expect(`"state":"acked"`)
	w.daemon.Stop()
	expect("event: lost")
}
