package daemon_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestAWaitThatHasFollowedAMoveIsForTheNewSession(t *testing.T) {
	r := newRig(t)
	lead, first, second := r.session("lead"), r.session("first"), r.session("second")
	for _, s := range []*claudesim.Session{first, second} {
		r.send(bus.Message{To: s.ID(), Body: "hello", AwaitAck: true})
		s.Exit()
	}
	waitsAt := map[bus.SessionID]chan struct{}{bus.SessionID(first.ID()): make(chan struct{}), bus.SessionID(second.ID()): make(chan struct{})}
	var told sync.Map
	ended := make(chan error, 1)
	go func() {
		_, err := r.Client.Send(bus.WithProgress(r.as(lead), func(p bus.Progress) {
			if p.Receipt == nil {
				return
			}
			if _, again := told.LoadOrStore(p.Receipt.SessionID, true); !again {
				close(waitsAt[p.Receipt.SessionID])
			}
		}), bus.Message{To: "first", Body: "work", ID: "work", AwaitAck: true})
		ended <- err
	}()
	<-waitsAt[bus.SessionID(first.ID())]
	if _, err := r.Client.Move(r.ctx, bus.MoveRequest{From: "first", To: "lead"}); !errors.Is(err, bus.ErrDeadlock) {
		t.Fatalf("a move to the session that waits: %v", err)
	}

	_, err := r.Client.Move(r.ctx, bus.MoveRequest{From: "first", To: "second"})
	livetest.Must(t, err)
	<-waitsAt[bus.SessionID(second.ID())]
	waitForLead := func(s *claudesim.Session) error {
		_, err := r.Client.Wait(r.as(s), bus.WaitRequest{Session: "lead", Until: bus.UntilIdle})
		return err
	}
	livetest.WaitFor(t, "the first session to be free to wait", func() bool { return waitForLead(first) == nil })
	livetest.WaitFor(t, "the second session to close a circle", func() bool { return errors.Is(waitForLead(second), bus.ErrDeadlock) })
	livetest.Must(t, second.Resume())
	livetest.Must(t, <-ended)

	_, err = r.Client.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{"work"}})
	livetest.Must(t, err)
	r.WantReceipts(first.ID(), "hello acked", "nacked moved")
}

func TestTheKeyOfABroadcastsOnlyCopyFollowsItsMove(t *testing.T) {
	r := newRig(t)
	busy := r.session("busy", claudesim.Turn{claudesim.Tool(claudesim.On(make(chan struct{})))})
	busy.Type("work")
	livetest.Must(t, busy.WaitStatus(r.ctx, claudesim.Busy))
	_, err := r.Client.Broadcast(r.ctx, bus.Broadcast{Body: "rebase", ID: "all"})
	livetest.Must(t, err)
	spare := r.session("spare")
	_, err = r.Client.Move(r.ctx, bus.MoveRequest{From: "busy", To: "spare"})
	livetest.Must(t, err)
	found, err := r.Client.Find(r.ctx, "all")
	if err != nil || found[0].Status != bus.Found || string(found[0].Receipt.SessionID) != spare.ID() {
		t.Errorf("found %+v, %v", found, err)
	}
}
