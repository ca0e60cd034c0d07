package link_test

import (
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
)

func TestASenderFollowsAMessageThatItsOwnerMoves(t *testing.T) {
	home, away, worker := pair(t)
	third := home.member("third")
	defer away.occupy(worker)()
	middle, last := away.session("middle", home), away.session("last", home)
	defer away.occupy(middle)()
	last.Script(claudesim.Turn{claudesim.Reply("done there")})

	sent := home.send(bus.Message{To: "worker", Body: "work", ID: "job"})
	away.eventually("the message to arrive", func() error { _, err := away.Receipt(away.ctx, sent.MessageID); return err })
	away.send(bus.Message{To: "worker", Body: "near", ID: "near"})
	third.eventually("the hub to have the receipt", func() error { _, err := third.Receipt(third.ctx, sent.MessageID); return err })
	for _, m := range []*machine{home, third} {
		_, err := m.ResendTo(m.ctx, bus.ResendRequest{ID: sent.MessageID, To: "last"})
		m.wantError(err, bus.ErrConflict)
	}

	// The sender is down for the second move, so it gets the receipts in no order.
	_, err := away.Move(away.ctx, bus.MoveRequest{From: "worker", To: "middle"})
	away.must(err)
	home.daemon.Stop()
	_, err = away.Move(away.ctx, bus.MoveRequest{From: "middle", To: "last"})
	away.must(err)
	away.wantAck("near")
	home.daemon.Restart()
	if got := home.wantAck(sent.MessageID); got.Reply != "done there" || got.Key != "job" || string(got.SessionID) != last.ID() {
		t.Errorf("the sender has %+v", got)
	}
	if body, err := home.Body(home.ctx, "job"); err != nil || body.Text != "work" {
		t.Errorf("the sender reads %+v, %v", body, err)
	}
	if again := home.send(bus.Message{To: "worker", Body: "work", ID: "job", AwaitAck: true}); again.Reply != "done there" || len(last.Prompts()) != 2 {
		t.Errorf("the same send again gives %+v", again)
	}
	if overheard := third.wantAck(sent.MessageID); overheard.Reply != "" || string(overheard.SessionID) != last.ID() {
		t.Errorf("a third machine has %+v", overheard)
	}
}
