package mcpserver

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// impatient returns a rig whose servers end a wait soon.
func impatient(t *testing.T) *rig {
	r := newRig(t)
	r.patience.wait = 100 * time.Millisecond
	return r
}

func TestEveryWaitEndsByItselfAndSaysHowToGoOn(t *testing.T) {
	r := impatient(t)
	worker, a := r.session("worker"), r.agentIn(r.session("parent"))
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.Forever)})
	use[bus.Claim](a, "claim", object{"name": "main", "session_id": "worker"})
	for _, c := range []struct {
		tool string
		args object
		want string
	}{
		{"send_message", object{"session_id": "worker", "message": "build", "await_ack": true, "id": "key"}, "call get_receipts with"},
		{"get_receipts", object{"message_ids": []string{"key"}, "await_ack": true}, "again with the same arguments"},
		{"wait_for_session", object{"session_id": "worker", "until": "gone"}, "again with the same arguments"},
		{"claim", object{"name": "main", "wait": true}, "again with the same arguments"},
		{"barrier", object{"session_id": "worker", "timeout": "1ms"}, "has lifted its seal"},
		{"barrier", object{"session_id": "worker"}, "seal stay up"},
	} {
		result := a.call(&mcp.CallToolParams{Name: c.tool, Arguments: c.args})
		shown := []string{text(result)}
		if result.StructuredContent != nil { // Codex then shows its model only this.
			data, _ := json.Marshal(result.StructuredContent)
			shown = append(shown, string(data))
		}
		for _, data := range shown {
			var got notes
			if err := json.Unmarshal([]byte(data), &got); err != nil || !result.IsError || got.Error == nil || got.Error.Code != bus.CodeTimeout || !strings.Contains(got.Next, c.want) {
				t.Errorf("%s gave %s, want a time-out and %q", c.tool, data, c.want)
			}
		}
	}
}

func TestAProgramThatAsksForProgressWaitsWithNoDefaultTimeout(t *testing.T) {
	r := newRig(t)
	r.client, r.patience = "orchestrator", patience{time.Nanosecond, time.Nanosecond}
	r.session("worker")
	a := r.agent(bus.Caller{})
	refused[bus.Session](a, bus.CodeTimeout, "wait_for_session", object{"session_id": "worker", "until": "gone"})
	for _, params := range []*mcp.CallToolParams{
		{Name: "send_message", Arguments: object{"session_id": "worker", "message": "build", "await_ack": true}},
		{Name: "barrier", Arguments: object{"session_id": "worker"}},
	} {
		params.SetProgressToken(params.Name)
		output[object](t, a.call(params))
	}
}

func TestACallEndsInTimeThoughTheDaemonIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startAgent(t.Context(), t, anAgent, defaultPatience, Options{Connect: func(ctx context.Context) (*bus.Client, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}})
		began := time.Now()
		if failed := refused[struct{}](a, bus.CodeTimeout, "list_sessions", nil); failed.Next == "" || time.Since(began) >= time.Minute {
			t.Errorf("got %+v after %v", failed, time.Since(began))
		}
		began = time.Now()
		if refused[struct{}](a, bus.CodeTimeout, "claim", object{"name": "main", "wait": true, "timeout": "2h"}); time.Since(began) < 2*time.Hour {
			t.Errorf("a wait of two hours ended after %v", time.Since(began))
		}
	})
}

func TestASendThatTimedOutIsNotSentTwiceByAccident(t *testing.T) {
	r := impatient(t)
	worker, a, done := r.session("worker"), r.agent(bus.Caller{}), make(chan struct{})
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(done))})
	send := object{"session_id": "worker", "message": "deploy", "await_ack": true}
	first := refused[bus.Receipt](a, bus.CodeTimeout, "send_message", send).Result.MessageID
	if again := refused[bus.Receipt](a, bus.CodeConflict, "send_message", send); again.Result.MessageID != first || !strings.Contains(again.Next, string(first)) {
		t.Errorf("the repeat gave %+v", again)
	}
	if all := use[receiptPage](a, "list_receipts", object{"session_id": "worker"}).Receipts; len(all) != 1 {
		t.Errorf("receipts: %+v", all)
	}
	if meant := use[bus.Receipt](a, "send_message", object{"session_id": "worker", "message": "deploy", "id": "second"}); meant.MessageID == first {
		t.Error("a repeat with an id of its own was not sent")
	}
	close(done)
	use[receiptList](a, "get_receipts", object{"message_ids": []any{first}, "await_ack": true, "timeout": "2m"})
	if later := use[bus.Receipt](a, "send_message", object{"session_id": "worker", "message": "deploy"}); later.MessageID == first {
		t.Error("a repeat after the ack got the first message's receipt")
	}
}

// passBarrier repeats a call for as long as the barrier stands.
func passBarrier(a *agent, args object) bus.BarrierResult {
	a.t.Helper()
	for {
		if result := a.call(&mcp.CallToolParams{Name: "barrier", Arguments: args}); !strings.Contains(text(result), "has not passed yet") {
			return output[bus.BarrierResult](a.t, result)
		}
	}
}

func TestABarrierStandsBetweenCallsAndSendsItsFinalOnce(t *testing.T) {
	r := impatient(t)
	worker, a, done := r.session("worker"), r.agent(bus.Caller{}), make(chan struct{})
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(done)), claudesim.Reply("READY")})
	target, barrier := object{"session_id": "worker"}, object{"session_id": "worker", "final": "push", "expect": "READY"}
	livetest.WaitFor(t, "a turn to take the final message", func() bool {
		refused[struct{}](a, bus.CodeTimeout, "barrier", barrier)
		return use[bus.Session](a, "get_session", target).ExecutionState == bus.Running
	})
	refused[struct{}](a, bus.CodeSealed, "send_message", object{"session_id": "worker", "message": "one more"})
	close(done)
	result := passBarrier(a, barrier)
	if all := use[receiptPage](a, "list_receipts", target).Receipts; !result.OK || result.Reply != "READY" || len(all) != 1 {
		t.Errorf("result %+v, receipts %+v", result, all)
	}
}

// passUnseen has an agent's barrier on a new session pass after the call that raised it has timed out.
func (r *rig) passUnseen() (*claudesim.Session, *agent, object) {
	r.t.Helper()
	worker, a, done := r.session("worker"), r.agent(bus.Caller{}), make(chan struct{})
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(done))})
	target := object{"session_id": "worker"}
	use[bus.Receipt](a, "send_message", object{"session_id": "worker", "message": "build"})
	refused[struct{}](a, bus.CodeTimeout, "barrier", target)
	livetest.WaitFor(r.t, "the seal", func() bool { return use[bus.Session](a, "get_session", target).IsSealed })
	close(done)
	livetest.WaitFor(r.t, "the barrier to pass, and another to be let in", func() bool {
		_, err := r.daemon.Client.Barrier(r.ctx, bus.BarrierRequest{Session: "worker"}, nil)
		return err == nil
	})
	return worker, a, target
}

func TestABarrierThatPassedUnseenCountsOnlyWhileItHolds(t *testing.T) {
	r := impatient(t)
	_, a, target := r.passUnseen()

	use[bus.Session](a, "unseal_session", target)
	use[bus.Receipt](a, "send_message", object{"session_id": "worker", "message": "more work"})
	if result := passBarrier(a, target); result.Generation != 2 || !use[bus.Session](a, "get_session", target).IsSealed {
		t.Errorf("got the result from before the second message: %+v", result)
	}
}

func TestABarrierThatPassedUnseenDoesNotCountForTheNextSessionOfItsName(t *testing.T) {
	r := impatient(t)
	first, a, target := r.passUnseen()

	first.Exit()
	next := r.session("worker")
	if result := passBarrier(a, target); string(result.SessionID) != next.ID() {
		t.Errorf("got the result of the session that has ended: %+v", result)
	}
}

func TestABarrierIsLiftedWhenItsCallIsCancelledOrItsClientLeaves(t *testing.T) {
	r := impatient(t)
	worker, a := r.session("worker"), r.agent(bus.Caller{})
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.Forever)})
	use[bus.Receipt](a, "send_message", object{"session_id": "worker", "message": "build"})
	waitSealed := func(want bool) {
		livetest.WaitFor(t, "the seal to change", func() bool {
			s, err := r.daemon.Client.Get(r.ctx, "worker")
			return err == nil && s.IsSealed == want
		})
	}
	refused[struct{}](a, bus.CodeTimeout, "barrier", object{"session_id": "worker"})
	waitSealed(true)
	livetest.Must(t, a.Close())
	waitSealed(false)

	ctx, cancel := context.WithCancel(r.ctx)
	a = r.agent(bus.Caller{})
	go func() {
		_, _ = a.CallTool(ctx, &mcp.CallToolParams{Name: "barrier", Arguments: object{"session_id": "worker", "timeout": "1h"}})
	}()
	waitSealed(true)
	cancel()
	waitSealed(false)
}
