package copilot_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
)

func start(t *testing.T) (*daemontest.Daemon, *copilotsim.Session, *sandbox.Sandbox) {
	t.Parallel()
	box := livetest.Sandbox(t)
	s := copilotsim.Start(t, box)
	return daemontest.Start(t, box), s, box
}

func TestEachEndOfATurnHasItsReason(t *testing.T) {
	d, s, _ := start(t)
	var want []string
	for i, c := range []struct {
		end    func()
		reason string
	}{
		{func() { s.Record("assistant.turn_end", ""); s.Record("abort", `"reason":"user_abort"`) }, "interrupted"},
		{func() { s.Fail("rate_limit", http.StatusTooManyRequests, "slow down") }, "rate_limited"},
		{func() { s.Tool("fine"); s.Fail("query", http.StatusInternalServerError, "broken") }, "error"},
		{func() { s.Reply(" ") }, "error"},
		{func() {
			s.Fail("rate_limit", http.StatusTooManyRequests, "Weekly rate limit reached. It resets in 2 hours.")
		}, "usage_limited"},
	} {
		s.Type(fmt.Sprint(i))
		c.end()
		want = append(want, fmt.Sprint(i, " nacked ", c.reason))
	}
	d.WantReceipts(s.ID, want...)
	if view := d.WantState(s.ID, bus.Idle, ""); view.ResetsAt.Sub(view.LastActivityAt.Time) != 2*time.Hour || view.Name != "worker" {
		t.Errorf("the session: %+v", view)
	}
}

func TestNeitherAToolCallNorASubagentCompletesATurn(t *testing.T) {
	d, s, _ := start(t)
	s.Type("work")
	s.Tool("fine")
	s.RecordOf("kid", "subagent.started", "")
	s.RecordOf("kid", "user.message", `"content":"a part"`)
	s.RecordOf("kid", "assistant.message", `"content":"my part is done"`)
	s.RecordOf("kid", "assistant.turn_end", "")
	d.WantReceipts(s.ID, "work processing")
	s.Reply("it runs on")
	d.WantReceipts(s.ID, "work acked")
	d.WantState(s.ID, bus.Running, "subagent")
	s.RecordOf("kid", "subagent.completed", "")
	d.WantState(s.ID, bus.Idle, "")
}

func TestAShellThatEndsDuringAModelCallDoesNotHideTheReply(t *testing.T) {
	d, s, _ := start(t)
	s.Type("work")
	s.Tool("<command with shellId: 0 moved to background>")
	s.Steer("steer")
	s.Record("system.notification", `"kind":{"type":"shell_completed","shellId":"0"}`)
	s.Record("assistant.message", `"content":"","toolRequests":[{"name":"read_bash"}]`)
	s.Reply("done")
	if r := d.WantReceipts(s.ID, "work acked", "steer acked")[0]; r.BackgroundPending {
		t.Errorf("the receipt: %+v", r)
	}
}

func TestFilesAloneShowPromptsAndBackgroundShells(t *testing.T) {
	d, s, _ := start(t)
	s.Type("work")
	s.Record("assistant.message", `"toolRequests":[{"toolCallId":"c1","name":"bash"},{"toolCallId":"c2","name":"view"}]`)
	s.Record("permission.requested", `"requestId":"r","permissionRequest":{"kind":"shell","toolCallId":"c1","fullCommandText":"git push"}`)
	if wait := d.WantState(s.ID, bus.Waiting, "permission").WaitingFor; wait.Tool != "bash" || wait.Preview != "bash: git push" {
		t.Errorf("it waits for %+v", wait)
	}
	s.Record("permission.completed", `"requestId":"r"`)
	s.Tool("<command started in background with shellId: 7>")
	s.Reply("it runs")
	if view := d.WantState(s.ID, bus.Idle, ""); !view.BackgroundPending || view.IsDrained || view.QueueIsExact {
		t.Errorf("the session: %+v", view)
	}
	d.Send(bus.Message{To: s.ID, Body: "message"})
	if r := d.WantReceipts(s.ID, "work acked", "message stored")[1]; !strings.Contains(string(r.Detail), "ccbus setup copilot") {
		t.Errorf("the receipt: %+v", r)
	}
}

func TestAPromptThatIsTakenBackIsInterrupted(t *testing.T) {
	d, s, _ := start(t)
	s.Type("kept")
	s.Reply("ok")
	before := livetest.Read(t, s.Path)
	s.Type("erased")
	d.WantReceipts(s.ID, "kept acked", "erased processing")
	livetest.Put(t, s.Path, before)
	time.Sleep(time.Millisecond) // Records are told apart by their millisecond.
	s.Type("next")
	s.Reply("ok")
	d.WantReceipts(s.ID, "kept acked", "erased nacked interrupted", "next acked")
}

func TestASecondWritersShutdownIsNotTheEnd(t *testing.T) {
	d, s, _ := start(t)
	s.Record("session.resume", `"alreadyInUse":true`)
	s.Type("headless")
	s.Reply("ok")
	s.Record("session.shutdown", "")
	d.WantState(s.ID, bus.Idle, "")
	s.Kill()
	d.WantState(s.ID, bus.Gone, fmt.Sprint("process ", s.PID))
}

func TestGoneNeedsEvidence(t *testing.T) {
	d, _, box := start(t)
	d.WantState(copilotsim.New(t, box, "0.0.300").ID, bus.Unknown, "may not take one")

	closed := copilotsim.New(t, box, copilot.Version)
	d.WantState(closed.ID, bus.Gone, "no lock")
	closed.Type("from a container")
	d.WantState(closed.ID, bus.Unknown, "grows")

	resumed := copilotsim.New(t, box, copilot.Version)
	resumed.List(false)
	d.WantState(resumed.ID, bus.Unknown, "listed as open")
	livetest.Put(t, box.Path(".copilot", "open-sessions-state.json"), `{"half`)
	d.WantState(resumed.ID, bus.Unknown, "cannot be read")
}

func TestALockThatNobodyHoldsOutranksItsLivePid(t *testing.T) {
	d, _, box := start(t)
	d.Stop()
	held, stale := copilotsim.New(t, box, copilot.Version), copilotsim.New(t, box, copilot.Version)
	name := fmt.Sprintf("inuse.%d.hold", os.Getpid())
	livetest.Put(t, filepath.Join(stale.Folder, name), "")
	lock := flock.New(filepath.Join(held.Folder, name))
	livetest.Must(t, lock.Lock())
	defer lock.Close()
	d.Restart()
	d.WantState(held.ID, bus.Idle, "holds its lock")
	d.WantState(stale.ID, bus.Gone, "no longer held")
}

func TestTheExtensionShowsTheQueueWhichAnExitLoses(t *testing.T) {
	d, s, _ := start(t)
	extension := s.Extend(nil)
	s.Type("work")
	extension.Report(`"processing":true,"queue":[{"messageId":"m","text":"follow-up"},{"text":"/compact"}]`)
	d.WantReceipts(s.ID, "work processing", "follow-up queued")
	if view := d.Session(s.ID); view.QueuedMessagesCount != 2 || !view.QueueIsExact {
		t.Errorf("the session: %+v", view)
	}
	extension.Report(`"problem":"no such method"`)
	if view := d.WantState(s.ID, bus.Running, ""); view.QueueIsExact {
		t.Errorf("with a missing RPC: %+v", view)
	}
	s.Kill()
	d.WantReceipts(s.ID, "work nacked session_exited", "follow-up nacked session_exited")
}

func TestAQueuedMessageIsCancelledOnlyIfTheExtensionTakesItOut(t *testing.T) {
	d, s, _ := start(t)
	requests, answers := make(chan copilotsim.Request, 3), make(chan string, 3)
	answers <- `"ok":true`
	answers <- `"refused":"too late"`
	answers <- `"ok":true`
	extension := s.Extend(func(r copilotsim.Request) string {
		requests <- r
		return <-answers
	})
	id := d.Send(bus.Message{To: s.ID, Body: "message"}).MessageID
	extension.Report(fmt.Sprintf(`"processing":true,"queue":[{"messageId":"m","text":%q}]`, (<-requests).Text))
	d.WantReceipts(s.ID, "message queued")
	if r, err := d.Client.Cancel(t.Context(), id); err == nil {
		t.Errorf("a refused cancel gave %+v", r)
	}
	_, err := d.Client.Cancel(t.Context(), id)
	livetest.Must(t, err)
	if r := <-requests; r.Op != "retract" || r.Text != string(id) {
		t.Errorf("the extension was asked %+v", r)
	}
	d.WantReceipts(s.ID, "message nacked cancelled")
}
