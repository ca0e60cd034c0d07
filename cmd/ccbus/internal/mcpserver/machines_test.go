package mcpserver

import (
	"context"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/bus/hub"
)

func TestTheToolsReachAnotherMachine(t *testing.T) {
	home, box := newRig(t), livetest.Sandbox(t)
	away := &rig{t, home.ctx, box, daemontest.Start(t, box), home.patience, anAgent}
	dir, ready, ended := hub.Dir(t.TempDir()), make(chan struct{}), make(chan error, 1)
	serving, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		ended <- hub.Serve(serving, hub.Options{Dir: dir, Listen: "127.0.0.1:0", Ready: func(hub.Serving) { close(ready) }})
	}()
	select {
	case err := <-ended:
		t.Fatal(err)
	case <-ready:
		t.Cleanup(func() { livetest.Must(t, <-ended) })
	}
	for name, r := range map[bus.Machine]*rig{"home": home, "away": away} {
		invitation, err := dir.Invite(r.ctx, name)
		livetest.Must(t, err)
		_, err = r.daemon.Client.Join(r.ctx, bus.JoinRequest{Token: invitation.Token, AcceptFrom: []bus.Machine{"home"}})
		livetest.Must(t, err)
	}
	parent, worker := home.session("parent"), away.session("worker")
	worker.Script(claudesim.Turn{claudesim.Reply("12 pass")})
	a := home.agentIn(parent)

	use[bus.Session](a, "wait_for_session", object{"session_id": "worker@away", "until": "alive"})
	receipt := use[bus.Receipt](a, "send_message", object{"session_id": worker.ID(), "message": "run the tests", "await_ack": true})
	if receipt.Reply != "12 pass" || receipt.Machine != "away" || string(receipt.From.SessionID) != parent.ID() {
		t.Errorf("receipt: %+v", receipt)
	}
	if result := use[bus.BarrierResult](a, "barrier", object{"session_id": "worker"}); !result.OK || result.Generation != 1 {
		t.Errorf("barrier: %+v", result)
	}
	if page := use[struct{ Sessions []bus.Session }](a, "list_sessions", nil); len(page.Sessions) != 1 || !page.Sessions[0].IsSealed {
		t.Errorf("sessions: %+v", page)
	}
	if page := use[struct{ Sessions []bus.Session }](a, "list_sessions", object{"machine": "home"}); len(page.Sessions) != 0 {
		t.Errorf("the other sessions of this machine: %+v", page)
	}
	if sent := use[struct{ Receipts []bus.Receipt }](a, "broadcast_message", object{"message": "hi", "machine": "home"}); len(sent.Receipts) != 0 {
		t.Errorf("a broadcast to this machine: %+v", sent)
	}
	refused[struct{}](a, bus.CodeBadRequest, "list_sessions", object{"machine": "nowhere"})
}
