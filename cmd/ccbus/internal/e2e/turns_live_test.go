//go:build live

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// settledByPreview waits for the receipt of a session's message with this preview to be final.
func (r claudeRig) settledByPreview(session, preview string) (receipt bus.Receipt) {
	r.t.Helper()
	livetest.Poll(r.t, 100*time.Millisecond, preview+" to settle", func() bool {
		all := r.pollReceipts(session)
		i := slices.IndexFunc(all, func(each bus.Receipt) bool { return string(each.Preview) == preview })
		if i >= 0 {
			receipt = all[i]
		}
		return receipt.State.Final()
	})
	return receipt
}

func TestLiveASecondTerminalAnswersNoBusMessage(t *testing.T) {
	r := newClaudeRig(t)
	first := r.worker()
	id := first.ID()
	r.sendOnce("warm up")().want(t, 0)

	// The second terminal opens while the bus message's turn hangs, and completes a turn of its own.
	hangs := r.Gate()
	r.Model.Script(claudetest.Text("the first's reply").After(hangs), claudetest.Text("the other's reply"))
	r.run(0, "send", id, "hanging message", "--id", "hangs")
	r.waitReceipt("hangs", bus.Processing)
	r.Model.WaitRequest("hanging message")
	second := r.Start(claudetest.Options{Args: []string{"--resume", id}})
	second.Type("typed in the second")
	if typed, sent := r.settledByPreview(id, "typed in the second"), r.receipt("hangs"); typed.State != bus.Acked || sent.State != bus.Processing {
		t.Fatalf("the prompt is %+v, and the bus message %+v", typed, sent)
	}
	hangs.Open()
	if got := r.waitReceipt("hangs", bus.Acked); got.Reply != "the first's reply" || got.Attempts != 1 {
		t.Errorf("receipt: %+v", got)
	}

	// A bus message starts a turn in the first terminal while the second is at work, and fails. The second terminal replies after that.
	slow := r.Gate()
	r.Model.Script(claudetest.Text("the other's reply").After(slow), claudetest.ServerError())
	second.Type("slow in the second")
	r.Model.WaitRequest("slow in the second")
	second.WaitTranscript("slow in the second")
	wait := r.start("send", id, "failing message", "--steer", "--await-ack", "--no-retry", "--json")
	first.WaitTranscript("API Error")
	slow.Open()
	r.wantNack(wait(), bus.ReasonError)
	if typed := r.settledByPreview(id, "slow in the second"); typed.State != bus.Acked {
		t.Errorf("the second's prompt: %+v", typed)
	}
}

func TestLiveAGoalAcksOnlyItself(t *testing.T) {
	r := newClaudeRig(t)
	r.Settings(claudetest.Object{"hooks": claudetest.Hook("UserPromptSubmit", `grep -q frozen || exit 0; echo '{"continue":false,"stopReason":"not now"}'`)})
	worker := r.worker()
	if got := r.wantNack(r.sendOnce("deploy the frozen tree")(), bus.ReasonRefused); !strings.Contains(string(got.Detail), "not now") {
		t.Errorf("stopped by a hook: %+v", got)
	}

	// A goal that is set during a turn wakes the session with the origin of a continuation.
	limit := r.Gate()
	r.Model.Script(claudetest.UsageLimit(time.Now().Add(2*time.Hour)).After(limit), claudetest.Text("the goal is met"))
	worker.Type("translate the messages")
	r.Model.WaitRequest("translate the messages")
	worker.Type("/goal the build is green")
	worker.WaitTranscript("Goal set: the build is green")
	limit.Open()
	worker.WaitTranscript("the goal is met")
	if got := r.settledByPreview("worker", "translate the messages"); got.Reason != bus.ReasonUsageLimited {
		t.Errorf("the prompt that met the limit: %+v", got)
	}

	worker.Type("/goal the tests pass")
	if got := r.settledByPreview("worker", "/goal the tests pass"); got.State != bus.Acked {
		t.Errorf("the goal: %+v", got)
	}
}

func TestLiveATeammatesMessageAcksOnlyItself(t *testing.T) {
	r := newClaudeRig(t)
	worker := r.Start(claudetest.Options{
		Name: "worker", Args: []string{"--teammate-mode", "in-process"}, Env: []string{"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS=1", "ENABLE_TOOL_SEARCH=false"},
	})
	r.sendOnce("warm up")().want(t, 0)
	report := r.Gate()
	var reported atomic.Bool
	r.Model.Route(func(q claudetest.Request) (claudetest.Reply, bool) {
		switch {
		case strings.Contains(q.Text, "warm up"):
			return claudetest.Reply{}, false
		case reported.CompareAndSwap(false, true):
			return claudetest.SendMessage("team-lead", "all tests pass").After(report), true
		}
		return claudetest.Text("the teammate is done"), true
	})
	r.Model.Script(claudetest.Tool("Agent", claudetest.Object{"name": "mate", "description": "tests", "prompt": "run the tests"}), claudetest.Text("spawned"), claudetest.ServerError())
	r.run(0, "send", "worker", "form a team", "--id", "team")
	worker.WaitTranscript(`"text":"spawned"`)
	worker.Type("publish the notes")
	worker.WaitTranscript("API Error")
	report.Open()

	reportReceipt, failed := r.settledByPreview("worker", "all tests pass"), r.settledByPreview("worker", "publish the notes")
	if reportReceipt.State != bus.Acked || reportReceipt.Source != bus.FromPeer || failed.Reason != bus.ReasonError {
		t.Errorf("the teammate's message is %+v, and the failed prompt %+v", reportReceipt, failed)
	}
	if got := r.waitReceipt("team", bus.Acked); got.Attempts != 1 || got.Reply != "spawned" {
		t.Errorf("the message that formed the team: %+v", got)
	}
}

// slowServer serves an MCP tool named wait that returns when the gate opens.
func slowServer(t *testing.T, gate *livetest.Gate) (url string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "slow", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "wait"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, struct{}, error) {
		gate.Pass(t.Context())
		return nil, struct{}{}, nil
	})
	return livetest.Serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
}

func TestLiveTheBarrierWaitsForAnMCPCallInTheBackground(t *testing.T) {
	r := newClaudeRig(t)
	gate := r.Gate()
	r.Settings(claudetest.Object{"permissions": claudetest.Object{"allow": []string{"mcp__slow"}}})
	worker := r.Start(claudetest.Options{
		Name: "worker", Env: []string{"CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS=500"},
		Args: []string{"--mcp-config", fmt.Sprintf(`{"mcpServers":{"slow":{"type":"http","url":%q}}}`, slowServer(t, gate))},
	})
	wait := claudetest.MCPTool("slow", "wait")
	r.Model.Script(claudetest.ToolSearch(wait), claudetest.Tool(wait, nil), claudetest.Text("waiting"), claudetest.Text("it has reported"))
	got := decode[bus.Receipt](t, r.sendOnce("call the slow tool")().want(t, 0))
	r.run(4, "barrier", "worker", "--timeout", "3s")
	if !got.BackgroundPending || !r.show("worker").BackgroundPending {
		t.Errorf("during the call: %+v", got)
	}
	gate.Open()
	r.run(0, "barrier", "worker")
	if !strings.Contains(string(worker.Transcript()), "it has reported") {
		t.Error("the barrier passed before the call had woken the session")
	}
	if found := r.start("doctor", "--json")().stdout; strings.Contains(found, "unknown_records") {
		t.Errorf("doctor: %s", found)
	}
}
