package codex_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// inBothModes runs a test on a thread of each history mode.
func inBothModes(t *testing.T, test func(t *testing.T, mode func(*codexsim.Thread) *codexsim.Thread)) {
	t.Parallel()
	t.Run("paginated", func(t *testing.T) { test(t, func(th *codexsim.Thread) *codexsim.Thread { return th }) })
	t.Run("legacy", func(t *testing.T) { test(t, (*codexsim.Thread).Legacy) })
}

func TestAMessageWaitsForItsOwnTurnBesideAnotherWriters(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode func(*codexsim.Thread) *codexsim.Thread) {
		d, th, _ := start(t)
		mode(th).Serve(func(string) { th.Call("make test") })
		d.Send(bus.Message{To: th.ID, Body: "message"})
		d.AwaitReceipts(th.ID, "message processing")
		other := th.Beside()
		other.Type("aside")
		other.Reply("the other's")
		d.WantReceipts(th.ID, "message processing", "aside acked")
		d.WantState(th.ID, bus.Running, "")

		other.Type("later")
		th.Reply("its own")
		if r := d.WantReceipts(th.ID, "message acked", "aside acked", "later processing")[0]; r.Reply != "its own" || r.Attempts != 1 {
			t.Errorf("the receipt: %+v", r)
		}
		other.Fail(`"internal_server_error"`)
		d.WantReceipts(th.ID, "message acked", "aside acked", "later nacked error")
		d.WantState(th.ID, bus.Idle, "")
	})
}

func TestATurnWithNoReplyIsNotAnsweredByAnothers(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode func(*codexsim.Thread) *codexsim.Thread) {
		d, th, _ := start(t)
		other := mode(th).Beside()
		th.Type("first")
		th.Call("ls")
		other.Type("second")
		th.Reply("done")
		other.Event("task_complete", `"last_agent_message":null`)
		d.WantReceipts(th.ID, "first acked", "second nacked error")
	})
}

func TestAMessageThatCannotBeAssignedToATurnIsUnconfirmed(t *testing.T) {
	d, th, _ := start(t)
	other := th.Legacy().Beside()
	th.Type("first")
	other.Type("second")
	th.Clock, other.Clock = time.Minute, time.Minute
	th.Message("", "a steer")
	th.Say("whose?")
	other.Event("task_complete", `"last_agent_message":null`)
	th.Reply("done")
	d.WantReceipts(th.ID, "first acked", "second nacked unconfirmed", "a steer nacked unconfirmed")
	if s := d.Session(th.ID); s.UnansweredCount != 0 {
		t.Errorf("the session: %+v", s)
	}
}

func TestASteerIsNotTakenForTheFirstMessageOfAnotherWritersTurn(t *testing.T) {
	d, th, _ := start(t)
	other := th.Legacy().Beside()
	th.Type("first")
	other.Begin("user")
	th.Message("", "a steer")
	other.Message("", "second")
	other.Reply("done")
	th.Fail(`"internal_server_error"`)
	d.WantReceipts(th.ID, "first nacked error", "a steer nacked unconfirmed", "second nacked unconfirmed")
}

func TestASteerIsNotAnsweredByATurnWhoseFirstMessageIsSlow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile func(steered *codexsim.Thread)
		want      []string
	}{
		"its own turn goes on": {func(*codexsim.Thread) {}, []string{"first processing", "a steer nacked unconfirmed", "second nacked unconfirmed"}},
		"its own turn ends":    {(*codexsim.Thread).Interrupt, []string{"first nacked interrupted", "a steer nacked unconfirmed", "second acked"}},
	} {
		t.Run(name, func(t *testing.T) {
			d, th, _ := start(t)
			other := th.Legacy().Beside()
			th.Type("first")
			other.Begin("user")
			th.Message("", "a steer")
			c.meanwhile(th)
			other.Clock = time.Minute
			other.Message("", "second")
			other.Reply("done")
			d.WantReceipts(th.ID, c.want...)
		})
	}
}

func TestAFirstMessageIsNoLongerInDoubtOnceItsTurnHasSpoken(t *testing.T) {
	d, th, _ := start(t)
	other := th.Legacy().Beside()
	th.Type("first")
	other.Type("second")
	th.Reply("done")
	other.Call("make")
	other.Message("", "a steer")
	other.Reply("done too")
	d.WantReceipts(th.ID, "first acked", "second acked", "a steer acked")
}

func TestASteerIsNotAnsweredByATurnThatOpensAsItsOwnEnds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		open func(*codexsim.Thread)
		want []string
	}{
		"with a prompt": {func(th *codexsim.Thread) { th.Message("", "second") }, []string{"second acked"}},
		"with a goal": {func(th *codexsim.Thread) {
			th.Record("response_item", `"type":"message","role":"user","content":[{"type":"input_text","text":"<goal_context>"}]`)
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			d, th, _ := start(t)
			other := th.Legacy().Beside()
			th.Type("first")
			other.Begin("")
			th.Message("", "a steer")
			th.Interrupt()
			c.open(other)
			other.Reply("done")
			d.WantReceipts(th.ID, append([]string{"first nacked interrupted", "a steer nacked unconfirmed"}, c.want...)...)
		})
	}
}

func TestAKilledTurnDoesNotReplaceALaterOutcome(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"0.146.0", "0.177.3"} {
		t.Run(version, func(t *testing.T) {
			d, _, box := start(t)
			d.Stop()
			th := codexsim.New(t, box).Legacy()
			th.Clock = -3 * time.Hour
			th.Meta(version, `"source":"cli"`)
			th.Type("killed")
			th.Type("resumed")
			th.Reply("ok")
			th.Clock = -time.Hour
			th.Type("much later")
			th.Message("", "its steer")
			th.Reply("ok")
			d.Restart()
			d.WantReceipts(th.ID, "killed nacked session_exited", "resumed acked", "much later acked", "its steer acked")
			if s := d.Session(th.ID); s.LastTurnOutcome != bus.Completed {
				t.Errorf("the session: %+v", s)
			}
		})
	}
}

func TestATurnThatCodexStartsByItselfAcksNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode func(*codexsim.Thread) *codexsim.Thread) {
		d, th, _ := start(t)
		other := mode(th).Beside()
		th.Type("failed")
		th.Fail(`"internal_server_error"`)
		th.Type("hangs")
		for _, trigger := range []string{"goal", "", "not yet invented"} {
			other.Begin(trigger)
			other.Reply("the goal is met")
		}
		d.WantReceipts(th.ID, "failed nacked error", "hangs processing")
	})
}

func TestNoRecordOfAnUnknownKindOrOriginCompletesATurn(t *testing.T) {
	d, th, _ := start(t)
	th.Type("waits")
	th.Record("turn_result", `"type":"task_complete","last_agent_message":"done"`)
	th.Event("task_finished", `"last_agent_message":"done"`)
	th.Event("task_complete", `"thread_id":"another","last_agent_message":"done"`)
	th.Item("AgentAnswer", `"text":"done"`)
	d.WantReceipts(th.ID, "waits processing")
	th.Event("task_complete", `"last_agent_message":null`)
	d.WantReceipts(th.ID, "waits nacked error")
}

func TestAMessageFromTheQueueOfAnEarlierProcessRunsOnce(t *testing.T) {
	d, th, _ := start(t)
	daemon := th.Serve(nil)
	d.Send(bus.Message{To: th.ID, Body: "message"})
	d.AwaitReceipts(th.ID, "message queued")
	d.Stop()
	th.Kill()
	th.Load()
	daemon.Take()
	d.Restart()
	d.WantReceipts(th.ID, "message processing")
	th.Reply("ok")
	if r := d.WantReceipts(th.ID, "message acked")[0]; r.Attempts != 1 {
		t.Errorf("the receipt: %+v", r)
	}
}

func TestAClockSetBackEndsNoTurn(t *testing.T) {
	d, th, _ := start(t)
	th.Serve(func(string) {})
	d.WantState(th.ID, bus.Idle, "")
	th.Clock = -time.Hour
	d.Send(bus.Message{To: th.ID, Body: "message"})
	d.AwaitReceipts(th.ID, "message processing")
	th.Reply("ok")
	if r := d.WantReceipts(th.ID, "message acked")[0]; r.Attempts != 1 {
		t.Errorf("the receipt: %+v", r)
	}
}

func TestAClockSetBackWhileNoDaemonRunsKeepsNoKilledTurnOpen(t *testing.T) {
	d, th, box := start(t)
	th.Clock = time.Hour
	th.Type("killed")
	d.WantReceipts(th.ID, "killed processing")
	d.Stop()
	th.Kill()
	th.Load()
	// The thread was resumed, and then the clock was set back.
	ahead := time.Now().Add(2 * time.Hour)
	livetest.Must(t, os.Chtimes(filepath.Join(box.Path(".codex", "thread-writer-locks"), th.ID+".lock"), ahead, ahead))
	th.Clock = 0
	th.Type("runs")
	d.Restart()
	d.WantReceipts(th.ID, "runs processing", "killed nacked session_exited")
}

func TestRecordsOnOneLineEachCount(t *testing.T) {
	d, th, _ := start(t)
	d.Stop()
	for i := range 3 {
		th.Type(fmt.Sprint(i))
		th.Reply("ok")
	}
	var glued strings.Builder
	for line := range strings.Lines(livetest.Read(t, th.Path)) {
		switch {
		case strings.Contains(line, `"role":"assistant"`):
			line = line[:len(line)/2]
		case strings.Contains(line, "task_started"):
			line = strings.TrimSuffix(line, "\n")
		}
		glued.WriteString(line)
	}
	livetest.Put(t, th.Path, glued.String())
	d.Restart()
	d.WantReceipts(th.ID, "0 acked", "1 acked", "2 acked")
}

func TestATurnWhoseEndIsBrokenIsUnconfirmed(t *testing.T) {
	d, th, _ := start(t)
	th.Type("answered")
	th.Say("done")
	livetest.Append(t, th.Path, `{"timestamp":"2026-01-02T03:04:05.000Z","type":"event_msg","payload":{"type":"task_complete","tu`+"\n")
	th.Kill()
	d.WantReceipts(th.ID, "answered nacked unconfirmed")
}
