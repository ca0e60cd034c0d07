package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func withoutDaemon(t *testing.T) *agent {
	return startAgent(t.Context(), t, anAgent, defaultPatience, Options{Connect: func(context.Context) (*bus.Client, error) {
		return nil, bus.Errorf(bus.CodeUnavailable, "no daemon")
	}})
}

func TestEveryToolIsAnnotatedAndDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/orchestrating.md")
	livetest.Must(t, err)
	for tool, err := range withoutDaemon(t).Tools(t.Context(), nil) {
		livetest.Must(t, err)
		if tool.OutputSchema == nil || !strings.Contains(string(page), "`"+tool.Name+"`") {
			t.Errorf("%s lacks an output schema or its line in the docs", tool.Name)
		}
		verb, _, _ := strings.Cut(tool.Name, "_")
		if reads := slices.Contains([]string{"get", "list", "read", "wait", "find"}, verb); tool.Annotations.ReadOnlyHint != reads {
			t.Errorf("%s is read-only: %t", tool.Name, tool.Annotations.ReadOnlyHint)
		}
	}
}

func TestBadArgumentsAreNamedBeforeTheBusIsAsked(t *testing.T) {
	a := withoutDaemon(t)
	for _, c := range []struct {
		tool string
		args object
		want string
	}{
		{"send_message", object{"session_id": "x"}, "message"},
		{"send_message", object{"session_id": "x", "message": "hi", "awaitAck": true}, "awaitAck"},
		{"send_message", object{"session_id": "x", "message": "hi", "timeout": "soon"}, "duration"},
		{"wait_for_session", object{"session_id": "x", "until": "done"}, "drained"},
		{"wait_for_session", object{"session_id": "x", "until": strings.Repeat("x", 50_000)}, "until"},
		{"read_more", object{"cursor": "old"}, "get_receipts"},
		{"list_sessions", object{"limit": -1}, "limit"},
		{"release_claim", object{"name": "main", "force": true}, "force"},
	} {
		if result := a.call(&mcp.CallToolParams{Name: c.tool, Arguments: c.args}); !result.IsError || !strings.Contains(text(result), c.want) {
			t.Errorf("%s %v gave %s, want %q named", c.tool, c.args, text(result), c.want)
		}
	}
	refused[struct{}](a, bus.CodeUnavailable, "list_sessions", nil)
}

func TestTheDesktopAppsArgumentsWork(t *testing.T) {
	r := newRig(t)
	parent, worker := r.session("parent"), r.session("worker")
	r.session("other")
	worker.Script(claudesim.Turn{claudesim.Reply("12 pass")})
	a := r.agentIn(parent)

	receipt := use[bus.Receipt](a, "send_message", object{"session_id": "worker", "message": "run the tests", "await_ack": true})
	if receipt.State != bus.Acked || receipt.Reply != "12 pass" || string(receipt.From.SessionID) != parent.ID() {
		t.Errorf("receipt: %+v", receipt)
	}
	if s := use[bus.Session](a, "get_session", object{"session_id": worker.ID()}); s.LastTurnOutcome != bus.Completed {
		t.Errorf("session: %+v", s)
	}
	all := use[sessionList](a, "list_sessions", object{"include_archived": true})
	if len(all.Sessions) != 2 || all.HasMore || slices.ContainsFunc(all.Sessions, func(s bus.Session) bool { return s.Name == "parent" }) {
		t.Errorf("the list should have all but the caller: %+v", all)
	}
	if first := use[sessionList](a, "list_sessions", object{"limit": 1}); len(first.Sessions) != 1 || first.Sessions[0].Name != "worker" || !first.HasMore {
		t.Errorf("limit 1: %+v", first)
	}
	if outside := use[sessionList](r.agent(bus.Caller{}), "list_sessions", nil); len(outside.Sessions) != 3 {
		t.Errorf("a caller that is no session got %+v", outside)
	}
}

func TestTheCallerIsIdentifiedOnEachCall(t *testing.T) {
	r := newRig(t)
	s, thread := r.session("one"), r.session("two")
	a, self := r.agentIn(s), object{"session_id": "self"}
	before := use[bus.Session](a, "get_session", self).SessionID
	s.Clear()
	livetest.WaitFor(t, "a new id", func() bool { return s.ID() != string(before) })
	if after := use[bus.Session](a, "get_session", self).SessionID; string(after) != s.ID() {
		t.Errorf("after /clear, self is %s, want %s", after, s.ID())
	}
	named := a.call(&mcp.CallToolParams{Name: "get_session", Arguments: self, Meta: mcp.Meta{"threadId": thread.ID()}})
	if got := output[bus.Session](t, named).Name; got != "two" {
		t.Errorf("with a thread named in the call, self is %s", got)
	}
}

func TestAFailedTurnIsAnErrorAndCanBeResentOrDismissed(t *testing.T) {
	r := newRig(t)
	worker, a := r.session("worker"), r.agent(bus.Caller{})
	worker.Script(claudesim.Turn{claudesim.ServerError()}, claudesim.Turn{claudesim.ServerError()})
	var dropped []bus.MessageID
	for _, body := range []string{"first", "second"} {
		failed := refused[bus.Receipt](a, bus.CodeNacked, "send_message", object{"session_id": "worker", "message": body, "await_ack": true, "no_retry": true})
		dropped = append(dropped, failed.Result.MessageID)
	}
	if result := refused[bus.BarrierResult](a, bus.CodeBarrierFailed, "barrier", object{"session_id": "worker"}).Result; result.OK || result.Reason == "" {
		t.Errorf("barrier: %+v", result)
	}
	if page := use[unansweredPage](a, "list_unanswered", object{"limit": 1}); len(page.Unanswered) != 1 || page.Unanswered[0].MessageID != dropped[1] || !page.HasMore {
		t.Errorf("unanswered: %+v", page)
	}

	use[bus.Receipt](a, "dismiss_message", object{"message_id": dropped[0]})
	again := use[bus.Receipt](a, "resend_message", object{"message_id": dropped[1]})
	use[receiptList](a, "get_receipts", object{"message_ids": []any{again.MessageID}, "await_ack": true})
	if page := use[unansweredPage](a, "list_unanswered", nil); len(page.Unanswered) != 0 {
		t.Errorf("still unanswered: %+v", page)
	}
	if page := use[receiptPage](a, "list_receipts", object{"session_id": "worker"}); len(page.Receipts) != 3 || page.Receipts[2].State != bus.Acked {
		t.Errorf("receipts: %+v", page)
	}
}

func TestALongWaitReportsProgressAndCanBeCancelled(t *testing.T) {
	r := newRig(t)
	worker, a, done := r.session("worker"), r.agent(bus.Caller{}), make(chan struct{})
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(done))})

	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	go func() {
		for message := range a.progress {
			if strings.Contains(message, "is processing") {
				cancel()
				return
			}
		}
	}()
	params := &mcp.CallToolParams{Name: "send_message", Arguments: object{"session_id": "worker", "message": "build", "await_ack": true, "id": "key"}}
	params.SetProgressToken("t")
	if _, err := a.CallTool(ctx, params); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}

	pending := refused[receiptList](a, bus.CodeTimeout, "get_receipts", object{"message_ids": []string{"key"}, "await_ack": true, "timeout": "10ms"})
	if pending.Result.Receipts[0].State != bus.Processing {
		t.Errorf("after the wait was cancelled: %+v", pending.Result)
	}
	refused[bus.Receipt](a, bus.CodeConflict, "cancel_message", object{"message_id": "key"})
	next := use[bus.Receipt](a, "send_message", object{"session_id": "worker", "message": "never mind"})
	if got := use[bus.Receipt](a, "cancel_message", object{"message_id": next.MessageID}); got.Reason != bus.ReasonCancelled {
		t.Errorf("cancel: %+v", got)
	}
	close(done)
	use[receiptList](a, "get_receipts", object{"message_ids": []string{"key"}, "await_ack": true})
}

func TestAQuietWaitRepeatsItsLastProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notices []string
		report, stop := startReporter(func(n int, message string) { notices = append(notices, fmt.Sprint(n, " ", message)) })
		time.Sleep(heartbeat + time.Second)
		report("queued")
		time.Sleep(heartbeat + time.Second)
		stop()
		if want := []string{"1 waiting", "2 queued", "3 queued"}; !slices.Equal(notices, want) {
			t.Errorf("got %q, want %q", notices, want)
		}
	})
}

func TestTheReceiverAcksOrNacks(t *testing.T) {
	r := newRig(t)
	worker, next := r.session("worker"), make(chan struct{})
	sender, receiver := r.agent(bus.Caller{}), r.agentIn(worker)
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(next))}, claudesim.Turn{claudesim.Tool(claudesim.Forever)})
	taken := func(n int) bus.MessageID {
		receipt := use[bus.Receipt](sender, "send_message", object{"session_id": "worker", "message": fmt.Sprint("task ", n), "explicit_ack": true})
		livetest.WaitFor(t, "a turn to take it", func() bool {
			return use[receiptList](sender, "get_receipts", object{"message_ids": []any{receipt.MessageID}}).Receipts[0].State == bus.Processing
		})
		return receipt.MessageID
	}

	id := taken(1)
	use[bus.Receipt](receiver, "ack_message", object{"message_id": id, "reply": "my word"})
	close(next)
	if got := use[receiptList](sender, "get_receipts", object{"message_ids": []any{id}, "await_ack": true}).Receipts[0]; got.Reply != "my word" {
		t.Errorf("ack: %+v", got)
	}
	if got := use[bus.Receipt](receiver, "nack_message", object{"message_id": taken(2), "question": "which?"}); got.Reason != bus.ReasonNeedsInput {
		t.Errorf("nack: %+v", got)
	}
}

func TestTheBarrierSealsUntilItIsLifted(t *testing.T) {
	r := newRig(t)
	parent, worker := r.session("parent"), r.session("worker")
	worker.Script(claudesim.Turn{claudesim.Reply("all pushed\nREADY")})
	a, target := r.agentIn(parent), object{"session_id": "worker"}

	refused[struct{}](a, bus.CodeDeadlock, "barrier", object{"session_id": "self"})
	result := use[bus.BarrierResult](a, "barrier", object{"session_id": "worker", "final": "stop now", "expect": "READY"})
	if s := use[bus.Session](a, "wait_for_session", object{"session_id": "worker", "until": "drained"}); !result.OK || !s.IsSealed || s.QueueGeneration != result.Generation {
		t.Errorf("result %+v, session %+v", result, s)
	}
	refused[struct{}](a, bus.CodeSealed, "send_message", object{"session_id": "worker", "message": "one more"})
	if sent := use[receiptList](a, "broadcast_message", object{"message": "all"}).Receipts; len(sent) != 1 || sent[0].State != bus.Nacked {
		t.Errorf("broadcast: %+v", sent)
	}
	if use[bus.Session](a, "unseal_session", target).IsSealed || !use[bus.Session](a, "seal_session", target).IsSealed {
		t.Error("unseal or seal had no effect")
	}
}

func TestAClaimIsTheCallersOwn(t *testing.T) {
	r := newRig(t)
	a, b, lock := r.agentIn(r.session("a")), r.agentIn(r.session("b")), object{"name": "main"}
	first := use[bus.Claim](a, "claim", lock)
	refused[struct{}](b, bus.CodeClaimed, "claim", lock)
	refused[struct{}](b, bus.CodeClaimed, "release_claim", lock)
	for _, tool := range []string{"claim", "release_claim"} {
		refused[struct{}](a, bus.CodeUnknownSession, tool, object{"name": "main", "on": "nowhere"})
	}
	refused[struct{}](a, bus.CodeUnknownSession, "list_claims", object{"on": "nowhere"})
	use[bus.Released](a, "release_claim", lock)
	use[bus.Claim](b, "claim", lock)
	if held := use[claimList](a, "list_claims", nil).Claims; len(held) != 1 || held[0].Holder != "b" || held[0].Token <= first.Token {
		t.Errorf("claims: %+v", held)
	}
}
