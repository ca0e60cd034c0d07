package mcpserver

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestAQuestionReachesItsSenderWholeAndCallsForAttentionUntilItIsAnswered(t *testing.T) {
	r := newRig(t)
	lead, worker, asked := r.session("lead"), r.session("worker"), make(chan struct{})
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(asked)), claudesim.Reply("I have asked")})
	sender := r.agentIn(lead)
	sent := use[bus.Receipt](sender, "send_message", object{"session_id": "worker", "message": "migrate"})
	r.daemon.AwaitReceipts(worker.ID(), "migrate processing")
	question := strings.Repeat("Which database?\n\n", 100) + "The old one or the new one?"
	use[bus.Receipt](r.agentIn(worker), "nack_message", object{"message_id": sent.MessageID, "question": question})
	close(asked)

	livetest.Must(t, lead.WaitPrompts(r.ctx, 1))
	if notice := lead.Prompts()[0].Text; !strings.Contains(notice, question) || !strings.Contains(notice, "ccbus send "+worker.ID()) {
		t.Errorf("the notice is %q", notice)
	}
	if s := r.daemon.Session(worker.ID()); s.Attention != bus.AttentionQuestion || s.Question.MessageID != sent.MessageID || !strings.HasPrefix(string(s.Question.Preview), "Which") {
		t.Errorf("the worker is %+v", s)
	}
	use[bus.Receipt](sender, "send_message", object{"session_id": "worker", "message": "the new one", "await_ack": true})
	if s := r.daemon.Session(worker.ID()); s.Attention != "" || s.Question != nil {
		t.Errorf("after the answer the worker is %+v", s)
	}
}
