//go:build live

package e2e

import (
	"slices"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/copilottest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/openaimock"
	"github.com/ccbus/ccbus/bus"
)

func TestLiveCopilotAndCodexMessageEachOtherOverMCP(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	copilotRig, codexRig := copilottest.New(t, box), codextest.New(t, box)
	c := newCLI(t, box, slices.Concat(copilotRig.Env(), codexRig.Env())...)
	c.setUp("copilot")
	c.setUpCodex(codexRig)
	codex, terminal := startCodex(c, codexRig)
	copilot := liveSession{c, copilotRig.Model, copilotRig.Start(c.env).ID}
	copilot.waitState(bus.Idle)

	ask := func(from, to liveSession, tool func(string, openaimock.Object) openaimock.Reply, approve func()) {
		t.Helper()
		order, question, answer := "order-for-"+from.id, "question-for-"+to.id, "answer-of-"+to.id
		from.model.On(order, tool("send_message", openaimock.Object{"session_id": to.id, "message": question, "await_ack": true}))
		to.model.On(question, openaimock.Text(answer))
		from.send(order)
		approve()
		from.wantAck(order, "ok", 1)
		all := c.receipts(to.id)
		if len(all) == 0 || string(all[len(all)-1].From.SessionID) != from.id || len(from.model.Requests(answer)) != 1 {
			t.Errorf("the sender's model saw %q\nthe receiver has %+v", from.model.Requests(order), all)
		}
	}
	ask(copilot, codex, copilottest.BusTool, func() {})
	ask(codex, copilot, codextest.BusTool, func() {
		// Setup allows no tool.
		terminal.WaitScreen("enter to submit")
		terminal.Keys("Enter")
	})
}
