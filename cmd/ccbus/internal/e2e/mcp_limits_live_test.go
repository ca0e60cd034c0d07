//go:build live

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/copilottest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

// toolUser has a real client's model call a tool of ccbus, and returns what the client shows that model.
type toolUser func(tool string, arguments openaimock.Object) string

func claudeToolUser(c *cli, rig *claudetest.Rig) toolUser {
	id := rig.Start(claudetest.Options{}).ID()
	return func(name string, arguments openaimock.Object) string {
		marker, tool := rand.Text(), claudetest.MCPTool("ccbus", name)
		rig.Model.On(marker, claudetest.ToolSearch(tool), claudetest.Tool(tool, arguments))
		c.run(0, "send", id, marker, "--await-ack")
		requests := rig.Model.Requests(marker)
		return requests[len(requests)-1].Latest
	}
}

func (p liveSession) toolUser(call func(string, openaimock.Object) openaimock.Reply) toolUser {
	return func(name string, arguments openaimock.Object) string {
		marker := rand.Text()
		p.model.On(marker, call(name, arguments))
		p.run(0, "send", p.id, marker, "--await-ack")
		requests := p.model.Requests(marker)
		conversation := decode[[]struct{ Content, Output json.RawMessage }](p.t, requests[len(requests)-1])
		last := conversation[len(conversation)-1]
		return decode[string](p.t, string(last.Content)+string(last.Output))
	}
}

// shownResult is a result of get_receipts or read_more, as a model gets it.
type shownResult struct {
	Error struct{ Code bus.Code }
	More  []struct{ Field, Cursor string }
	Next  string
	Text  string
	// The text of an error has the receipts in Result.
	Receipts []bus.Receipt
	Result   struct{ Receipts []bus.Receipt }
}

// result decodes the first JSON value that the model got, since a client may put a heading before it.
func (use toolUser) result(t *testing.T, tool string, arguments openaimock.Object) (got shownResult) {
	t.Helper()
	shown := use(tool, arguments)
	err := json.NewDecoder(strings.NewReader(shown[max(0, strings.Index(shown, "{")):])).Decode(&got)
	if err != nil || strings.Contains(shown, "truncated") {
		t.Fatalf("for %s the model got %d bytes that are not whole JSON (%v): %.300s", tool, len(shown), err, shown)
	}
	return got
}

// withEachToolUser runs a test beside each real client.
func withEachToolUser(t *testing.T, test func(*testing.T, *cli, toolUser)) {
	t.Parallel()
	for client, start := range map[string]func(t *testing.T) (*cli, toolUser){
		"claude": func(t *testing.T) (*cli, toolUser) {
			rig := claudetest.New(t)
			c := newCLI(t, rig.Box)
			c.setUp("claude")
			return c, claudeToolUser(c, rig)
		},
		"codex": func(t *testing.T) (*cli, toolUser) {
			box := livetest.Sandbox(t)
			rig := codextest.New(t, box)
			c := newCLI(t, box, rig.Env()...)
			c.setUpCodex(rig)
			p, _ := startCodex(c, rig)
			return c, p.toolUser(codextest.BusTool)
		},
		"copilot": func(t *testing.T) (*cli, toolUser) {
			box := livetest.Sandbox(t)
			rig := copilottest.New(t, box)
			c := newCLI(t, box, rig.Env()...)
			c.setUp("copilot")
			p := liveSession{c, rig.Model, rig.Start(c.env).ID}
			p.waitState(bus.Idle)
			return c, p.toolUser(copilottest.BusTool)
		},
	} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			c, use := start(t)
			test(t, c, use)
		})
	}
}

func TestLiveMCPALongReplyReachesEachModelWhole(t *testing.T) {
	withEachToolUser(t, func(t *testing.T, c *cli, use toolUser) {
		reply := strings.Repeat("One more test of \"a<b\" passes in 日本.\n", 550) + "READY"
		c.replier("worker", reply)
		c.run(0, "send", "worker", "report", "--id", "long", "--await-ack")
		c.simulate(claudesim.Options{Name: "busy"}).Script(claudesim.Turn{claudesim.Tool(claudesim.Forever)})
		c.run(0, "send", "busy", "build", "--id", "pending")

		// An error that has a result meets each client's lowest limit.
		wait := openaimock.Object{"message_ids": []string{"long", "pending"}, "await_ack": true, "timeout": "100ms"}
		if *long {
			delete(wait, "timeout") // The default must end the call before the client does.
		}
		got := use.result(t, "get_receipts", wait)
		receipts := slices.Concat(got.Receipts, got.Result.Receipts)
		if got.Error.Code != bus.CodeTimeout || len(receipts) != 2 || !strings.Contains(got.Next, "read_more") || !strings.Contains(got.Next, "go on waiting") {
			t.Fatalf("the model got the error %q, %d receipts and the advice %q", got.Error.Code, len(receipts), got.Next)
		}
		read := string(receipts[0].Reply)
		for len(got.More) > 0 {
			got = use.result(t, "read_more", openaimock.Object{"cursor": got.More[0].Cursor})
			read = strings.TrimSuffix(read, "\n[ccbus: cut here; read_more has the rest]") + got.Text
		}
		if read != reply {
			t.Errorf("the model read %d bytes of the reply, want %d", len(read), len(reply))
		}
	})
}
