//go:build live

package e2e

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
)

func TestLiveMCPOneSessionGetsAnothersAck(t *testing.T) {
	t.Parallel()
	claude := claudetest.New(t)
	c := newCLI(t, claude.Box)
	c.setUp("claude")
	claude.Start(claudetest.Options{Name: "worker"})
	parent := claude.Start(claudetest.Options{Name: "parent"})
	// The server that is already running must not go by the id it was started with.
	parent.Clear()

	send := claudetest.MCPTool("ccbus", "send_message")
	claude.Model.On("ask the worker",
		claudetest.ToolSearch(send),
		claudetest.Tool(send, claudetest.Object{"session_id": "worker", "message": "run the tests", "await_ack": true}),
		claudetest.Text("the worker is done"))
	claude.Model.Default(claudetest.Text("12 pass"))
	parent.Type("ask the worker")
	parent.WaitTurns(1)

	requests := claude.Model.Requests("ask the worker")
	if result := requests[len(requests)-1].Latest; !strings.Contains(result, `"state":"acked"`) || !strings.Contains(result, `"reply":"12 pass"`) {
		t.Errorf("the parent's model got %s", result)
	}
	receipts := c.receipts("worker")
	if len(receipts) != 1 || string(receipts[0].From.SessionID) != parent.ID() {
		t.Errorf("the sender should be %s: %+v", parent.ID(), receipts)
	}
}
