package link_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestOnlyTheSenderGetsTheText(t *testing.T) {
	home, away, worker := pair(t)
	third := home.member("third")
	third.wait(worker.ID(), bus.UntilAlive)
	worker.Script(claudesim.Turn{claudesim.Reply("12 pass")})
	parent := home.session("parent")
	sent, err := home.Send(home.as(parent), bus.Message{To: "worker@away", Body: "run the tests", AwaitAck: true})
	home.must(err)
	if sent.Reply != "12 pass" || sent.Preview != "run the tests" || sent.Machine != "away" || sent.Generation != 1 || sent.From.Machine != "home" {
		t.Errorf("the sender has %+v", sent)
	}
	if text := worker.Prompts()[0].Text; !strings.Contains(text, "from parent@home]") {
		t.Errorf("the model read %q", text)
	}
	for _, m := range []*machine{home, away, third} {
		list, err := m.Receipts(m.ctx, "worker")
		m.must(err)
		if len(list) != 1 || list[0].State != bus.Acked || (list[0].Reply == "") != (m == third) || (list[0].Preview == "") != (m == third) {
			t.Errorf("receipts: %+v", list)
		}
	}
	livetest.WaitFor(t, "the hub to have the receipt", func() bool {
		_, err := third.Receipt(third.ctx, sent.MessageID)
		return err == nil
	})
	if overheard := third.wantAck(sent.MessageID); overheard.Reply != "" {
		t.Errorf("a third machine has %+v", overheard)
	}
	_, err = home.Log(home.ctx, "worker")
	home.wantError(err, bus.ErrBadRequest)
}

func TestTheLargestBodyAndReplyCross(t *testing.T) {
	home, _, worker := pair(t)
	body, reply := strings.Repeat("<", bus.MaxBody), strings.Repeat("\x01", 64<<10)
	worker.Script(claudesim.Turn{claudesim.Reply(reply)})
	if r := home.send(bus.Message{To: "worker", Body: body, AwaitAck: true}); string(r.Reply) != reply || !strings.Contains(worker.Prompts()[0].Text, body) {
		t.Errorf("the reply has %d bytes, and the prompt %d", len(r.Reply), len(worker.Prompts()[0].Text))
	}
}

func TestMessagesWaitThroughRestartsAndArriveInOrder(t *testing.T) {
	home, away, worker := pair(t)
	away.daemon.Stop()
	home.sees("away", bus.MachineStopped)
	want := []string{"one", "two", "three"}
	for _, body := range want {
		home.send(bus.Message{To: "worker", Body: body, ID: body})
		home.daemon.Restart()
		home.send(bus.Message{To: "worker", Body: body, ID: body})
	}
	home.send(bus.Message{To: "worker", Body: "stale", ID: "stale", TTL: bus.Duration(time.Millisecond)})
	_, err := home.Rebuild(home.ctx, bus.RebuildRequest{})
	home.must(err)
	_, err = home.Send(home.ctx, bus.Message{To: "worker", Body: "another", ID: "one"})
	home.wantError(err, bus.ErrBadRequest)
	view, err := home.Get(home.ctx, "worker")
	if waiting := home.sees("away", bus.MachineStopped).WaitingMail; err != nil || waiting != 4 || view.QueuedMessagesCount != 4 || view.IsDrained {
		t.Errorf("%d wait for %+v, %v", waiting, view, err)
	}
	_, err = home.Cancel(home.ctx, "one")
	home.wantError(err, bus.ErrUnavailable)

	away.daemon.Restart()
	home.wait("worker", bus.UntilDrained)
	var got []string
	for _, p := range worker.Prompts() {
		_, body, _ := strings.Cut(p.Body(), "\n\n")
		got = append(got, strings.TrimSpace(body))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the worker got %q", got)
	}
	home.wantAck("three")
	home.wantNack("stale", bus.ReasonExpired)
}

func TestWhomAMachineAcceptsCanChange(t *testing.T) {
	home, away, worker := pair(t)
	_, err := away.AcceptFrom(away.ctx)
	away.must(err)
	refused := home.wantNack(home.send(bus.Message{To: "worker", Body: "rm -rf"}).MessageID, bus.ReasonRefused)
	if view, _ := away.Get(away.ctx, "worker"); view.QueueGeneration != 0 || view.UnansweredCount != 0 {
		t.Errorf("a refused message left %+v", view)
	}
	if _, err := away.Resend(away.ctx, refused.MessageID); err == nil {
		t.Error("the owner kept the text of a refused message")
	}
	_, err = home.Seal(home.ctx, "worker")
	home.wantError(err, bus.ErrConflict)
	_, err = home.Barrier(home.ctx, bus.BarrierRequest{Session: "worker", Final: "rm -rf"}, nil)
	home.wantError(err, bus.ErrConflict)

	_, err = away.AcceptFrom(away.ctx, bus.Everyone)
	away.must(err)
	away.daemon.Restart()
	livetest.WaitFor(t, "the refused barrier to be given up", func() bool {
		_, err := home.Resend(home.ctx, refused.MessageID)
		return err == nil
	})
	refused, _ = home.Receipt(home.ctx, refused.MessageID)
	if home.wantAck(refused.ResentAs); len(worker.Prompts()) != 1 {
		t.Errorf("the worker got %+v", worker.Prompts())
	}
}

func TestCancelIsTheOwnersToDecide(t *testing.T) {
	home, away, worker := pair(t)
	third := home.member("third")
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.Forever)})
	taken, waiting := home.send(bus.Message{To: "worker", Body: "one"}), home.send(bus.Message{To: "worker", Body: "two"})
	away.must(worker.WaitPrompts(away.ctx, 1))
	livetest.WaitFor(t, "the hub to have the receipt", func() bool {
		_, err := third.Receipt(third.ctx, waiting.MessageID)
		return err == nil
	})
	_, err := third.Cancel(third.ctx, waiting.MessageID)
	third.wantError(err, bus.ErrConflict)
	if r, err := home.Cancel(home.ctx, waiting.MessageID[:8]); err != nil || r.Reason != bus.ReasonCancelled || r.Preview != "two" {
		t.Errorf("%+v, %v", r, err)
	}
	third.wantNack(waiting.MessageID, bus.ReasonCancelled)
	_, err = home.Cancel(home.ctx, taken.MessageID)
	home.wantError(err, bus.ErrConflict)
}

func TestASenderHearsOfItsMessages(t *testing.T) {
	home, away, worker := pair(t)
	parent := home.session("parent", away)
	worker.Script(claudesim.Turn{claudesim.ServerError()}, claudesim.Turn{claudesim.ServerError()}, claudesim.Turn{claudesim.Reply("12 pass")})
	_, err := home.Send(home.as(parent), bus.Message{To: "worker", Body: "awaited", NoRetry: true, AwaitAck: true, ID: "awaited"})
	home.wantError(err, bus.ErrNacked)
	for _, m := range []bus.Message{{To: "worker", Body: "dropped", NoRetry: true}, {To: "worker", Body: "tests", Notify: true}} {
		_, err := home.Send(home.as(parent), m)
		home.must(err)
	}
	home.must(parent.WaitPrompts(home.ctx, 2))
	if notices := parent.Prompts(); !strings.Contains(notices[0].Text, `("dropped") was nacked (error)`) || !strings.Contains(notices[1].Text, "12 pass") {
		t.Errorf("the notices are %+v", notices)
	}

	_, err = home.Dismiss(home.ctx, "awaited")
	home.must(err)
	for _, m := range []*machine{home, away} {
		if list, err := m.Unanswered(m.ctx, bus.UnansweredRequest{}); err != nil || len(list) != 1 || list[0].Preview != "dropped" || list[0].SessionName != "worker" {
			t.Errorf("unanswered: %+v, %v", list, err)
		}
	}
}

func TestAReplyIsAMessageToItsSender(t *testing.T) {
	home, away, worker := pair(t)
	parent := home.session("parent", away)
	_, err := home.AcceptFrom(home.ctx, "away")
	home.must(err)
	sent, err := home.Send(home.as(parent), bus.Message{To: "worker", Body: "which branch?", AwaitAck: true})
	home.must(err)
	worker.Script(claudesim.Turn{claudesim.SendMessage(worker.Prompts()[0].From, "main"), claudesim.Reply("told")})
	worker.Type("answer")
	home.must(parent.WaitPrompts(home.ctx, 1))
	if text := parent.Prompts()[0].Text; !strings.Contains(text, "from worker@away]") || !strings.Contains(text, "main") {
		t.Errorf("the parent read %q", text)
	}
	livetest.WaitFor(t, "the reply to be on the receipt", func() bool {
		r, _ := home.Receipt(home.ctx, sent.MessageID)
		return slices.Equal(r.Replies, []string{"main"})
	})
}

func TestABroadcastReachesEveryMachine(t *testing.T) {
	home, away, _ := pair(t)
	closed := home.member("closed")
	home.session("local")
	closed.session("private", home)
	away.session("ended", home).Exit()
	home.wait("ended", bus.UntilGone)
	broadcast := bus.Broadcast{Body: "rebase", ID: "once"}
	receipts, err := home.Broadcast(home.ctx, broadcast)
	home.must(err)
	again, err := home.Broadcast(home.ctx, broadcast)
	if err != nil || len(receipts) != 3 || len(again) != 3 {
		t.Fatalf("%+v, then %+v, %v", receipts, again, err)
	}
	for _, r := range again {
		if r.Machine == "closed" {
			home.wantNack(r.MessageID, bus.ReasonRefused)
		} else if r = home.wantAck(r.MessageID); r.Generation != 1 {
			t.Errorf("it was stored twice: %+v", r)
		}
	}
}

func TestAMessageIsNackedWhenAMachineLeavesOrIsRevoked(t *testing.T) {
	departures := map[string]func(home, away *machine) error{
		"revoked": func(_, away *machine) error {
			_, err := away.dir.Revoke(away.ctx, "away")
			return err
		},
		"owner left": func(_, away *machine) error {
			_, err := away.Leave(away.ctx)
			return err
		},
		"sender left": func(home, _ *machine) error {
			_, err := home.Leave(home.ctx)
			return err
		},
	}
	for name, depart := range departures {
		t.Run(name, func(t *testing.T) {
			home, away, worker := pair(t)
			away.occupy(worker)
			sent := home.send(bus.Message{To: "worker", Body: "hello"})
			home.must(depart(home, away))
			if r := home.wantNack(sent.MessageID, bus.ReasonUnconfirmed); r.IsUnanswered || !strings.Contains(string(r.Detail), "may have run") {
				t.Errorf("%+v", r)
			}
			if r, err := home.Dismiss(home.ctx, sent.MessageID); err != nil || r.IsUnanswered {
				t.Errorf("%+v, %v", r, err)
			}
			_, err := home.Send(home.ctx, bus.Message{To: worker.ID(), Body: "more"})
			home.wantError(err, bus.ErrUnknownSession)
		})
	}
}

func TestAMachineGetsNoAckOfAnEarlierOneWithItsName(t *testing.T) {
	home, _, worker := pair(t)
	home.send(bus.Message{To: "worker", Body: "deploy 1", ID: "deploy", AwaitAck: true})
	_, err := home.dir.Revoke(home.ctx, "home")
	home.must(err)
	successor := home.member("home")
	successor.wait(worker.ID(), bus.UntilAlive)
	successor.wantNack(successor.send(bus.Message{To: "worker", Body: "deploy 2", ID: "deploy"}).MessageID, bus.ReasonRefused)
	successor.send(bus.Message{To: "worker", Body: "deploy 2", AwaitAck: true})
}

func TestAResendFromAnotherMachineWakesNothing(t *testing.T) {
	home, away, worker := pair(t)
	away.send(bus.Message{To: "worker", Body: "hello", AwaitAck: true})
	worker.Exit()
	// There is no program to start, so a wake ends in an error.
	first := away.send(bus.Message{To: worker.ID(), Body: "wake up", Wake: true, NoRetry: true})
	away.wantNack(first.MessageID, bus.ReasonError)
	home.eventually("the receipt to cross", func() error {
		r, err := home.Receipt(home.ctx, first.MessageID)
		if err == nil && r.State != bus.Nacked {
			err = errors.New("it is " + string(r.State))
		}
		return err
	})
	again, err := home.Resend(home.ctx, first.MessageID)
	home.must(err)
	r, err := away.Receipt(away.ctx, again.MessageID)
	if err != nil || r.State != bus.Stored || r.Attempts != 0 || !strings.Contains(string(r.Detail), "waits until it is resumed") {
		t.Errorf("the resent message: %+v, %v", r, err)
	}
}
