package wire_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

type stopAnswer struct {
	Error  bus.Error
	Resume struct {
		Verb    string
		Request json.RawMessage
	}
}

// begin makes a plain request that waits, and returns a function that requires the answer of a stopping daemon.
func (r *rig) begin(verb, payload string) (stopped func() stopAnswer) {
	// A channel still has what has arrived when the connection closes.
	answers, closed := make(chan *nats.Msg, 1), make(chan struct{})
	nc := r.dial(nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
	inbox := nc.NewInbox()
	_, err := nc.ChanSubscribe(inbox, answers)
	r.must(err)
	r.must(nc.PublishRequest("ccbus.api.v1."+verb, inbox, []byte(payload)))
	r.must(nc.Flush())
	return func() stopAnswer {
		r.t.Helper()
		if <-closed; len(answers) == 0 {
			r.t.Fatalf("%s %s got no answer", verb, payload)
		}
		reply := <-answers
		answer := decode[stopAnswer](r.t, reply.Data)
		if answer.Error.Code != bus.CodeUnavailable || reply.Header.Get(micro.ErrorCodeHeader) != "unavailable" || reply.Header.Get("Ccbus-Stopping") == "" {
			r.t.Fatalf("%s got %s with %v", verb, reply.Data, reply.Header)
		}
		return answer
	}
}

func TestAStopTellsEveryWaiterHowToGoOn(t *testing.T) {
	r := newRig(t)
	other, err := claudesim.Start(r.box, claudesim.Options{Name: "other"})
	r.must(err)
	defer other.Close()
	finish := make(chan struct{})
	r.worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(finish)), claudesim.Reply("finished")})
	ask[bus.Claim](r, "claim", `{"name":"db","session":"worker"}`)

	send := r.begin("send", `{"to":"worker","body":"build","awaitAck":true}`)
	livetest.WaitFor(t, "the turn", func() bool { return len(r.worker.Prompts()) == 1 })
	id := ask[[]bus.Receipt](r, "receipts", `{"session":"worker"}`)[0].MessageID
	receipt := r.begin("receipt", `{"ids":["`+string(id)+`"],"awaitAck":true}`)
	wait := r.begin("wait", `{"session":"worker","until":"drained"}`)
	claim := r.begin("claim", `{"name":"db","wait":true,"caller":{"sessionId":"`+other.ID()+`"}}`)
	barrier := r.begin("barrier", `{"session":"worker"}`)
	livetest.WaitFor(t, "the seal", func() bool { return ask[bus.Session](r, "show", `{"session":"worker"}`).IsSealed })
	r.restart()
	close(finish)

	if answer := send(); !strings.Contains(answer.Error.Message, string(id)+" is stored") {
		t.Errorf("the send was told: %s", answer.Error.Message)
	} else if got := ask[[]bus.Receipt](r, answer.Resume.Verb, string(answer.Resume.Request)); got[0].Reply != "finished" {
		t.Errorf("the send went on to %+v", got)
	}
	if next := receipt().Resume; ask[[]bus.Receipt](r, next.Verb, string(next.Request))[0].State != bus.Acked {
		t.Error("the wait for the receipt did not go on to its ack")
	}
	if next := wait().Resume; !ask[bus.Session](r, next.Verb, string(next.Request)).IsDrained {
		t.Error("the wait did not go on to the drain")
	}
	if next := barrier().Resume; !ask[bus.BarrierResult](r, next.Verb, string(next.Request)).OK {
		t.Error("the barrier did not go on to pass")
	}
	ask[bus.Released](r, "release", `{"name":"db","force":true}`)
	if next := claim().Resume; ask[bus.Claim](r, next.Verb, string(next.Request)).Holder != "other" {
		t.Error("the claim did not go on for its caller")
	}
	if prompts := r.worker.Prompts(); len(prompts) != 1 {
		t.Errorf("the prompts were %+v", prompts)
	}
}
