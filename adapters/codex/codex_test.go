package codex_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/events"
)

func start(t *testing.T) (*daemontest.Daemon, *codexsim.Thread, *sandbox.Sandbox) {
	t.Parallel()
	box := livetest.Sandbox(t)
	th := codexsim.Start(t, box)
	return daemontest.Start(t, box), th, box
}

func TestEachEndOfATurnHasItsReason(t *testing.T) {
	d, th, _ := start(t)
	reset := time.Now().Add(time.Hour).Truncate(time.Second)
	var want []string
	for i, c := range []struct {
		end    func()
		reason string
	}{
		{th.Interrupt, "interrupted"},
		{func() { th.Fail(`{"response_too_many_failed_attempts":{"http_status_code":429}}`) }, "rate_limited"},
		{func() { th.Say("half"); th.Fail(`["an unknown shape"]`) }, "error"},
		{func() { th.Event("task_complete", `"last_agent_message":null`) }, "error"},
		{func() { th.Kill(); th.Load() }, "session_exited"},
		{func() { th.UsageLimit(reset) }, "usage_limited"},
	} {
		th.Type(fmt.Sprint(i))
		c.end()
		want = append(want, fmt.Sprint(i, " nacked ", c.reason))
	}
	// A compaction is a task but not a turn, so the last turn's outcome stays.
	th.Begin("")
	th.Event("task_complete", `"last_agent_message":null`)
	d.WantReceipts(th.ID, want...)
	if s := d.WantState(th.ID, bus.Idle, "writer lock"); s.LastTurnOutcome != bus.UsageLimited || !s.ResetsAt.Equal(reset) {
		t.Errorf("the session: %+v", s)
	}
}

func TestAMessageAfterTheModelsLastReplyIsNotAcked(t *testing.T) {
	d, th, _ := start(t)
	th.Type("first")
	th.Say("working")
	th.Message("", "in time")
	th.Say("done")
	th.Message("", "too late")
	th.Event("task_complete", `"last_agent_message":"done"`)
	d.WantReceipts(th.ID, "first acked", "in time acked", "too late nacked error")
}

func TestATurnOlderThanTheLockWasKilled(t *testing.T) {
	d, th, _ := start(t)
	d.Stop()
	th.Type("cut")
	th.Kill()
	th.Load()
	d.Restart()
	d.WantState(th.ID, bus.Idle, "")
	d.WantReceipts(th.ID, "cut nacked session_exited")
}

func TestATurnOfTheNextProcessOutlivesAKilledTurnThatIsReadWithIt(t *testing.T) {
	d, th, _ := start(t)
	d.Stop()
	th.Type("cut")
	th.Kill()
	th.Load()
	th.Type("next")
	d.Restart()
	d.WantState(th.ID, bus.Running, "")
	th.Say("done")
	th.Event("task_complete", `"last_agent_message":"done"`)
	d.WantReceipts(th.ID, "cut nacked session_exited", "next acked")
}

func TestGoneNeedsEvidence(t *testing.T) {
	d, th, box := start(t)
	th.Kill()
	d.WantState(th.ID, bus.Gone, "no process holds")
	th.Type("from a container")
	d.WantState(th.ID, bus.Unknown, "grows")

	lockless := codexsim.New(t, box)
	lockless.Meta(codex.Version, `"source":"cli"`)
	d.WantState(lockless.ID, bus.Gone, "no process holds")
	lockless.Type("from a container with locks of its own")
	d.WantState(lockless.ID, bus.Unknown, "grows")

	old := codexsim.New(t, box)
	old.Meta("0.40.0", `"source":"cli"`)
	d.WantState(old.ID, bus.Unknown, "may keep none")

	livetest.Must(t, os.Rename(box.Path(".codex"), box.Path("unmounted")))
	d.WantState(th.ID, bus.Unknown, "cannot be found")
}

func TestAThreadIsFollowedThroughRevertArchiveAndCompression(t *testing.T) {
	d, th, box := start(t)
	th.Type("one")
	th.Reply("ok")
	d.WantReceipts(th.ID, "one acked")
	first := th.Path
	th.Path = strings.TrimSuffix(first, ".jsonl") + "_b.jsonl"
	th.Meta(codex.Version, `"history_base":{"end_ordinal_exclusive":1}`)
	th.Type("two")
	th.Fail(`"internal_server_error"`)
	th.Kill()
	want := []string{"one acked", "two nacked error"}
	d.WantReceipts(th.ID, want...)

	packer, err := zstd.NewWriter(nil)
	livetest.Must(t, err)
	for _, path := range []string{first, th.Path} {
		livetest.Put(t, box.Path(".codex", "archived_sessions", filepath.Base(path)+".zst"), string(packer.EncodeAll([]byte(livetest.Read(t, path)), nil)))
		livetest.Must(t, os.Remove(path))
	}
	livetest.Append(t, box.Path(".codex", "session_index.jsonl"), fmt.Sprintf("{\"id\":%q,\"thread_name\":\"worker\"}\n", th.ID))
	if s := d.WantState(th.ID, bus.Gone, ""); !s.IsArchived || s.Name != "worker" || s.QueueGeneration != 2 {
		t.Errorf("the session: %+v", s)
	}

	d.Stop()
	livetest.Must(t, os.RemoveAll(box.BusHome))
	d = daemontest.Start(t, box)
	if again, err := d.Client.Resend(t.Context(), d.WantReceipts(th.ID, want...)[1].MessageID); again.Preview != "two" {
		t.Errorf("a resend from the packed file gave %+v: %v", again, err)
	}
}

func TestTheHistoryThatAForkCopiesGetsNoReceipts(t *testing.T) {
	d, th, box := start(t)
	th.Type("copied")
	th.Reply("ok")
	_, history, _ := strings.Cut(livetest.Read(t, th.Path), "\n")
	fork := codexsim.New(t, box)
	fork.Load()
	fork.Meta(codex.Version, fmt.Sprintf(`"forked_from_id":%q`, th.ID))
	livetest.Append(t, fork.Path, history)
	fork.Type("its own")
	fork.Reply("ok")
	d.WantReceipts(fork.ID, "its own acked")
}

func TestASubagentIsNoSessionButKeepsItsOwnerRunning(t *testing.T) {
	d, th, box := start(t)
	child := codexsim.New(t, box)
	child.Load()
	child.Meta(codex.Version, fmt.Sprintf(`"session_id":%[1]q,"parent_thread_id":%[1]q`, th.ID))
	child.Type("a part of the work")
	d.WantState(th.ID, bus.Running, "subagent")
	if all, err := d.Client.List(t.Context(), bus.Filter{All: true}); len(all) != 1 {
		t.Errorf("listed %+v: %v", all, err)
	}
	caller := bus.WithCaller(t.Context(), bus.Caller{Env: map[string]string{"CODEX_THREAD_ID": child.ID}})
	if claim, err := d.Client.Claim(caller, bus.ClaimRequest{Name: "deploy"}); string(claim.SessionID) != th.ID {
		t.Errorf("the subagent's claim is %+v: %v", claim, err)
	}
	child.Reply("ok")
	d.WantState(th.ID, bus.Idle, "")
}

func TestASubagentsApprovalPromptIsItsOwners(t *testing.T) {
	d, th, box := start(t)
	daemon := th.Serve(nil)
	children := map[string]*codexsim.Thread{}
	for _, command := range []string{"make", "git push", "sleep 9"} {
		child := codexsim.New(t, box)
		child.Load()
		child.Meta(codex.Version, fmt.Sprintf(`"session_id":%[1]q,"parent_thread_id":%[1]q`, th.ID))
		child.Type("a part of the work")
		child.Call(command)
		children[command] = child
	}
	d.WantState(th.ID, bus.Running, "subagent")
	wantPrompt := func(command string) {
		t.Helper()
		daemon.ApprovingSubagent.Store(children[command].ID)
		if wait := d.WantState(th.ID, bus.Waiting, "permission").WaitingFor; wait == nil || wait.Tool != "exec_command" || string(wait.Preview) != "exec_command: "+command {
			t.Errorf("it waits for %+v", wait)
		}
	}
	wantPrompt("git push")
	th.Type("wait for them")
	th.Call("its own")
	wantPrompt("make")
	daemon.ApprovingSubagent.Store("none")
	d.WantState(th.ID, bus.Running, "")
}

// startAtApproval starts a thread that waits in Codex's daemon for leave to run `git push`.
func startAtApproval(t *testing.T) (*daemontest.Daemon, *codexsim.Thread, *codexsim.Daemon) {
	t.Helper()
	d, th, _ := start(t)
	daemon := th.Serve(nil)
	th.Type("push")
	th.Call("git push")
	daemon.Approving.Store(true)
	return d, th, daemon
}

// An alert tells one prompt from another by its time, and no record lies between these two.
func TestASecondPromptForTheSameCallsBeginsLater(t *testing.T) {
	d, th, daemon := startAtApproval(t)
	first := d.WantState(th.ID, bus.Waiting, "permission").WaitingFor.Since
	daemon.Approving.Store(false)
	d.WantState(th.ID, bus.Running, "")
	daemon.Approving.Store(true)
	second := d.WantState(th.ID, bus.Waiting, "permission").WaitingFor.Since
	d.Restart()
	if again := d.WantState(th.ID, bus.Waiting, "permission").WaitingFor.Since; !second.After(first.Time) || !again.Equal(second.Time) {
		t.Errorf("the first began at %v and the second at %v, or after a restart at %v", first, second, again)
	}
}

func TestTheDaemonShowsAnApprovalAndTakesASteer(t *testing.T) {
	d, th, daemon := startAtApproval(t)
	if wait := d.WantState(th.ID, bus.Waiting, "permission").WaitingFor; wait.Tool != "exec_command" || wait.Preview != "exec_command: git push" {
		t.Errorf("it waits for %+v", wait)
	}
	th.Record("response_item", `"type":"custom_tool_call","name":"apply_patch"`)
	if wait := d.WantState(th.ID, bus.Waiting, "permission").WaitingFor; wait.Tool != "" || wait.Preview != "one of: exec_command: git push | apply_patch" {
		t.Errorf("with two calls it waits for %+v", wait)
	}
	th.Record("response_item", `"type":"function_call_output","output":"done"`)
	if wait := d.WantState(th.ID, bus.Waiting, "permission").WaitingFor; wait.Tool != "apply_patch" {
		t.Errorf("after the first output it waits for %+v", wait)
	}
	daemon.Approving.Store(false)
	d.WantState(th.ID, bus.Running, "")
	d.Send(bus.Message{To: th.ID, Body: "steer", Steer: true})
	d.AwaitReceipts(th.ID, "push processing", "steer processing")
}

func TestAMessageForAPausedQueueIsHeldSurvivesAnExitAndCanBeCancelled(t *testing.T) {
	d, th, _ := start(t)
	daemon := th.Serve(nil)
	th.Type("stop")
	th.Interrupt()
	const stop = "stop nacked interrupted"
	d.WantReceipts(th.ID, stop)
	first := d.Send(bus.Message{To: th.ID, Body: "first"})
	d.AwaitReceipts(th.ID, stop, "first held")
	_, err := d.Client.Cancel(t.Context(), first.MessageID)
	livetest.Must(t, err)
	d.Send(bus.Message{To: th.ID, Body: "second"})
	d.AwaitReceipts(th.ID, stop, "first nacked cancelled", "second held")

	th.Kill()
	if s := d.WantState(th.ID, bus.Gone, ""); s.IsDrained || s.QueuedMessagesCount != 1 {
		t.Errorf("the session: %+v", s)
	}
	th.Load()
	daemon.Take()
	th.Reply("ok")
	if r := d.WantReceipts(th.ID, stop, "first nacked cancelled", "second acked")[2]; r.Attempts != 1 || d.Session(th.ID).QueuedMessagesCount != 0 {
		t.Errorf("the receipt: %+v", r)
	}
}

func TestAQueuedItemKeepsOneReceiptOrEndsCancelled(t *testing.T) {
	d, th, _ := start(t)
	daemon := th.Serve(nil)
	livetest.Must(t, daemon.Add("a", "runs"))
	livetest.Must(t, daemon.Add("b", "deleted"))
	d.WantReceipts(th.ID, "runs queued", "deleted queued")
	daemon.Take()
	th.Reply("ok")
	d.WantReceipts(th.ID, "runs acked", "deleted queued")
	_, err := daemon.DB.Exec(`DELETE FROM queued_items`)
	livetest.Must(t, err)
	d.AwaitReceipts(th.ID, "runs acked", "deleted nacked cancelled")
}

func TestAnUnknownQueueSchemaReadsUnknownAndStopsDelivery(t *testing.T) {
	d, th, _ := start(t)
	daemon := th.Serve(nil)
	livetest.Must(t, daemon.Add("a", "earlier"))
	d.WantReceipts(th.ID, "earlier queued")
	_, err := daemon.DB.Exec(`ALTER TABLE queued_items RENAME TO items`)
	livetest.Must(t, err)
	if s := d.WantState(th.ID, bus.Unknown, "no such table"); s.IsDrained || s.QueueIsExact {
		t.Errorf("the session: %+v", s)
	}
	d.Send(bus.Message{To: th.ID, Body: "message"})
	if r := d.WantReceipts(th.ID, "earlier queued", "message stored")[1]; !strings.Contains(string(r.Detail), "could run twice") {
		t.Errorf("the receipt: %+v", r)
	}
}

func TestAThreadWhoseQueueCannotBeReadIsNotDrainedByItsEnd(t *testing.T) {
	d, th, _ := start(t)
	_, err := th.Serve(nil).DB.Exec(`ALTER TABLE queued_items RENAME TO items`)
	livetest.Must(t, err)
	th.Kill()
	if s := d.WantState(th.ID, bus.Gone, "no such table"); s.IsDrained || s.QueueIsExact {
		t.Errorf("the session: %+v", s)
	}
}

func TestAMessageThatCodexRefusesStaysStoredAndSaysWhy(t *testing.T) {
	for name, cause := range map[string]string{"missing": "codex.command", "old": "no such method"} {
		t.Run(name, func(t *testing.T) {
			d, th, box := start(t)
			if program := box.Path("bin", "codex"); name == "old" {
				// With codex linked to sh, `codex app-server` runs this script. A newly written program could fail with ETXTBSY.
				livetest.Put(t, box.Path(".codex", "app-server"), `read l; echo '{"id":1,"result":{}}'; read l; read l; echo '{"id":2,"error":{"message":"no such method"}}'`)
				livetest.Must(t, os.Mkdir(filepath.Dir(program), 0o700))
				livetest.Must(t, os.Symlink("/bin/sh", program))
			}
			d.Send(bus.Message{To: th.ID, Body: "message"})
			livetest.WaitFor(t, "the cause", func() bool {
				r := d.WantReceipts(th.ID, "message stored")[0]
				return strings.Contains(string(r.Detail), cause) && r.Attempts == 0
			})
		})
	}
}

func TestANewThreadIsGivenTimeToShowThatItIsASubagent(t *testing.T) {
	box := livetest.Sandbox(t)
	th := codexsim.New(t, box)
	livetest.Put(t, th.Path, "")
	th.Load()
	a := codex.New(adapters.Options{Dirs: []string{box.Path(".codex")}})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	made := events.At(tail.StampOf(th.Path).Time())
	if early, err := a.Observe(events.SessionID(th.ID), nil, made); err != nil || len(early.Events) > 0 || early.Again == 0 {
		t.Errorf("at once: %+v, %v", early, err)
	}
	if late, err := a.Observe(events.SessionID(th.ID), nil, made.Add(time.Hour)); len(late.Events) == 0 {
		t.Errorf("later: %+v, %v", late, err)
	}
}
