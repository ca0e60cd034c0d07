//go:build live

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestLiveMessagesWaitBehindALimitAndOutliveEverything(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker()
	r.Model.Default(claudetest.UsageLimit(time.Now().Add(2 * time.Hour)))
	ids := []string{"task-1", "task-2", "task-3", "task-4"}
	for _, id := range ids {
		r.run(0, "send", "worker", "do "+id, "--id", id)
	}
	r.waitReceipt(ids[0], bus.Retrying)
	r.run(4, "receipt", ids[1], "--await-ack", "--timeout", "2s")
	worker.Exit()
	r.killDaemon()
	if seen := r.Model.Requests(""); len(seen) != 1 || !strings.Contains(seen[0].Latest, "do task-1") {
		t.Fatalf("into the limit went %d requests", len(seen))
	}

	r.Model.Default(claudetest.Text("done"))
	worker.Resume()
	receipts := decode[[]bus.Receipt](t, r.run(0, append([]string{"receipt", "--await-ack", "--json"}, ids...)...))
	seen := r.Model.Requests("")[1:]
	if len(seen) != len(ids) {
		t.Fatalf("%d requests after the resume", len(seen))
	}
	for i, attempts := range []int{2, 1, 1, 1} {
		if receipts[i].Attempts != attempts || !strings.Contains(seen[i].Latest, "do "+ids[i]) {
			t.Errorf("%s: %+v; request %d was %q", ids[i], receipts[i], i, seen[i].Latest)
		}
	}
}

func TestLiveAMessageCutOffInTheLimitWaitGoesAgain(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.worker("CLAUDE_CODE_RETRY_WATCHDOG=1", "CLAUDE_CODE_MAX_RETRIES=2")
	r.Model.Default(claudetest.UsageLimit(time.Now().Add(2 * time.Hour)))
	r.run(0, "send", "worker", "deploy", "--id", "deploy")
	r.Model.WaitRequest("deploy")
	r.waitReceipt("deploy", bus.Processing)
	worker.Exit()
	if got := r.waitReceipt("deploy", bus.Retrying); got.Reason != bus.ReasonSessionExited {
		t.Errorf("after /exit: %+v", got)
	}
	r.Model.Default(claudetest.Text("deployed"))
	worker.Resume()
	if got := r.waitReceipt("deploy", bus.Acked); got.Attempts != 2 || got.Reply != "deployed" {
		t.Errorf("after --resume: %+v", got)
	}
}

func TestLiveTheClientsOwnContinueCarriesTheMessage(t *testing.T) {
	r := newClaudeRig(t)
	r.worker()
	r.Model.Script(claudetest.UsageLimit(time.Now().Add(8*time.Second)), claudetest.Text("continued"))
	// The client takes up to two minutes past the reset, which is more than one wait allows.
	send := exec.CommandContext(t.Context(), r.path, "send", "worker", "migrate the table", "--id", "migrate", "--await-ack", "--timeout", "4m", "--json")
	send.Env = r.env
	wait := r.launch(send)
	r.Model.WaitRequest("migrate the table")
	if got := r.waitReceipt("migrate", bus.Retrying); !strings.Contains(string(got.Detail), "continue by itself") {
		t.Fatalf("at the limit: %+v", got)
	}
	got, seen := decode[bus.Receipt](t, wait().want(t, 0)), r.Model.Requests("migrate the table")
	if got.Attempts != 1 || got.Reply != "continued" || strings.Count(seen[len(seen)-1].Text, "migrate the table") != 1 {
		t.Errorf("receipt: %+v; the model saw %q", got, seen[len(seen)-1].Text)
	}
}

func TestLiveANackedMessageThatTheClientFinishesIsNotUnanswered(t *testing.T) {
	r := newClaudeRig(t)
	r.worker()
	r.Model.Script(claudetest.UsageLimit(time.Now().Add(8*time.Second)), claudetest.Text("continued"))
	id := r.wantNack(r.sendOnce("migrate the table")(), bus.ReasonUsageLimited).MessageID
	r.waitReceiptUntil(string(id), "leave the unanswered list", func(got bus.Receipt) bool { return !got.IsUnanswered })
	// The client takes up to two minutes past the reset, which is more than one wait allows.
	barrier := exec.CommandContext(t.Context(), r.path, "barrier", "worker", "--timeout", "4m")
	barrier.Env = r.env
	r.launch(barrier)().want(t, 0)
	if got := r.receipts("worker")[0]; got.IsUnanswered || got.State != bus.Nacked || !strings.Contains(string(got.Detail), "completed it") {
		t.Errorf("after the client's own continue: %+v", got)
	}
}

func TestLiveAHoldAndARefusalStand(t *testing.T) {
	r := newClaudeRig(t)
	r.Settings(claudetest.Object{"crossSessionInbound": "hold"})
	r.worker()
	held := decode[bus.Receipt](t, r.run(4, "send", "worker", "wait outside", "--id", "held", "--await-ack", "--return-on-waiting", "--json"))
	if held.State != bus.Held || !strings.Contains(string(held.Detail), r.ConfigDir+"/settings.json") || r.show("worker").Attention != bus.AttentionHeld {
		t.Errorf("under hold: %+v", held)
	}
	// A person takes longer to change the setting than any quiet period lasts.
	r.run(4, "receipt", "held", "--await-ack", "--timeout", "6s")
	r.Settings(claudetest.Object{"crossSessionInbound": "accept"})
	if got := r.waitReceipt("held", bus.Acked); got.Attempts != 1 {
		t.Errorf("under accept: %+v", got)
	}

	// The client reads the changed setting after a while, and nothing shows when it has.
	r.Settings(claudetest.Object{"crossSessionInbound": "refuse"})
	var last outcome
	tries := 0
	livetest.WaitFor(t, "a refusal", func() bool {
		tries++
		last = r.start("send", "worker", fmt.Sprint("knock ", tries), "--await-ack", "--json")()
		return last.code != 0
	})
	if got := r.wantNack(last, bus.ReasonRefused); !strings.Contains(string(got.Detail), "crossSessionInbound") {
		t.Errorf("under refuse: %+v", got)
	}
}

func TestLiveADroppedPeerMessageIsReportedAndCanBeResent(t *testing.T) {
	r := newClaudeRig(t)
	worker, lead := r.worker(), r.Start(claudetest.Options{Name: "lead"})
	workerID := worker.ID()
	r.run(0, "ls")
	r.Model.On("delegate it", claudetest.ToolSearch("SendMessage"), claudetest.SendMessage("worker", "rotate the keys"), claudetest.Text("sent"))
	r.Model.Route(func(q claudetest.Request) (claudetest.Reply, bool) {
		return claudetest.Throttle(), q.SessionID == workerID
	})
	lead.Type("delegate it")

	if notice := r.Model.WaitRequest("was nacked (rate_limited)"); notice.SessionID != lead.ID() {
		t.Errorf("the notice went to %s", notice.SessionID)
	}
	dropped := decode[[]bus.Unanswered](t, r.run(0, "unanswered", "--json"))
	if len(dropped) != 1 || dropped[0].Source != bus.FromPeer || dropped[0].Preview != "rotate the keys" || string(dropped[0].From.SessionID) != lead.ID() {
		t.Fatalf("unanswered: %+v", dropped)
	}
	r.Model.Route(nil)
	again := decode[bus.Receipt](t, r.run(0, "resend", string(dropped[0].MessageID), "--json"))
	r.waitReceipt(string(again.MessageID), bus.Acked)
	if left := r.run(0, "unanswered", "--json"); left != "[]\n" {
		t.Errorf("still unanswered: %s", left)
	}
}

// replyToSender is a route by which a session answers its first message with the client's own SendMessage tool.
func replyToSender(session, text string) func(claudetest.Request) (claudetest.Reply, bool) {
	step := 0
	return func(q claudetest.Request) (claudetest.Reply, bool) {
		if q.SessionID != session {
			return claudetest.Reply{}, false
		}
		_, address, _ := strings.Cut(q.Text, `<cross-session-message from="`)
		address, _, _ = strings.Cut(address, `"`)
		step++
		return []claudetest.Reply{claudetest.ToolSearch("SendMessage"), claudetest.SendMessage(address, text), claudetest.Text("told")}[min(step, 3)-1], true
	}
}

func TestLiveAReplyToTheBusReachesTheSender(t *testing.T) {
	r := newClaudeRig(t)
	worker, lead := r.worker(), r.Start(claudetest.Options{Name: "lead"})
	r.Model.On("ask the worker", claudetest.Bash(r.path+" send worker 'which port?' --id port"), claudetest.Text("asked"))
	leadID := lead.ID()
	r.Model.Route(replyToSender(worker.ID(), "it is 7411"))
	lead.Type("ask the worker")
	livetest.WaitFor(t, "the reply at the lead", func() bool {
		return slices.ContainsFunc(r.Model.Requests("it is 7411"), func(q claudetest.Request) bool { return q.SessionID == leadID })
	})
	if got := r.waitReceipt("port", bus.Acked); string(got.From.SessionID) != leadID || len(got.Replies) != 1 {
		t.Errorf("receipt: %+v", got)
	}
}

func TestLiveAReplyThatNoSocketTakesFailsInTheModelsSight(t *testing.T) {
	r := newClaudeRig(t)
	worker, stopped := r.worker(), r.Gate()
	reply := replyToSender(worker.ID(), "it is 7411")
	r.Model.Route(func(q claudetest.Request) (claudetest.Reply, bool) {
		answer, ok := reply(q)
		return answer.After(stopped), ok
	})
	r.run(0, "send", worker.ID(), "which port?", "--id", "port")
	r.waitReceipt("port", bus.Processing)
	r.run(0, "stop")
	stopped.Open()
	livetest.WaitFor(t, "the model to hear of the failure", func() bool { return len(r.Model.Requests(`"success":false`)) > 0 })
}
