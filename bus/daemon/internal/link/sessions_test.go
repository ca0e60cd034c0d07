package link_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestANameMeansThisMachinesSessionEvenIfItIsDead(t *testing.T) {
	home, away, _ := pair(t)
	ours := home.session("worker")
	ours.Kill()
	home.wait(ours.ID(), bus.UntilGone)
	result, err := home.Barrier(home.ctx, bus.BarrierRequest{Session: "worker"}, nil)
	if err != nil || string(result.SessionID) != ours.ID() {
		t.Errorf("%+v, %v", result, err)
	}
	if view, err := away.Get(away.ctx, "worker"); err != nil || view.IsRemote || view.IsSealed {
		t.Errorf("%+v, %v", view, err)
	}
}

func TestANameOnTwoOtherMachinesNeedsOne(t *testing.T) {
	home, _, _ := pair(t)
	home.member("third", "home").session("worker", home)
	_, err := home.Get(home.ctx, "worker")
	if ambiguous, _ := errors.AsType[*bus.Error](err); !errors.Is(err, bus.ErrAmbiguousSession) || len(ambiguous.Candidates) != 2 {
		t.Errorf("got %v", err)
	}
}

func TestAMachineCanBeNamedWithItsSession(t *testing.T) {
	home, away, theirs := pair(t)
	ours := home.session("worker", away)
	var err error
	for query, want := range map[string]*claudesim.Session{"worker": ours, "worker@home": ours, "worker@away": theirs, theirs.ID(): theirs, theirs.ID()[:13] + "@away": theirs} {
		if view, err := home.Get(home.ctx, query); err != nil || string(view.SessionID) != want.ID() || view.IsRemote != (want == theirs) {
			t.Errorf("%s: %+v, %v", query, view, err)
		}
	}
	for _, query := range []string{"nobody@away", "worker@nowhere", "self@away"} {
		_, err = home.Get(home.ctx, query)
		home.wantError(err, bus.ErrUnknownSession)
	}
	if list, err := home.List(home.ctx, bus.Filter{State: bus.Idle}); err != nil || len(list) != 2 {
		t.Errorf("%+v, %v", list, err)
	}
	_, err = home.Claim(home.ctx, bus.ClaimRequest{Name: "main", Session: "worker@away"})
	home.wantError(err, bus.ErrBadRequest)

	// The owner is asked for a session that has only just started.
	fresh, err := claudesim.Start(away.box, claudesim.Options{Name: "fresh"})
	away.must(err)
	defer fresh.Close()
	home.send(bus.Message{To: "fresh@away", Body: "hello", AwaitAck: true})
}

func TestAWatchFollowsAnotherMachineAndNeverGuesses(t *testing.T) {
	home, away, worker := pair(t)
	var states []bus.ExecutionState
	steps := []struct {
		at   bus.ExecutionState
		then func()
	}{
		{bus.Idle, func() { away.occupy(worker) }},
		{bus.Running, func() {
			away.daemon.Stop()
			worker.Kill()
		}},
		{bus.Unknown, func() {
			_, err := home.Wait(home.ctx, bus.WaitRequest{Session: "worker", Until: bus.UntilGone, Timeout: bus.Duration(100 * time.Millisecond)})
			home.wantError(err, bus.ErrTimeout)
			if view, _ := home.Get(home.ctx, "worker"); view.IsRunning != nil || !strings.Contains(view.StateReason, "was running") {
				t.Errorf("%+v", view)
			}
			away.daemon.Restart()
		}},
		{bus.Gone, func() {}},
	}
	for update, err := range home.Watch(home.ctx, bus.WatchOptions{Session: "worker@away", Receipts: true}) {
		if home.must(err); update.Session == nil {
			continue
		}
		if states = append(states, update.Session.ExecutionState); update.Session.ExecutionState == steps[0].at {
			if steps[0].then(); len(steps) == 1 {
				return
			}
			steps = steps[1:]
		}
	}
	t.Errorf("the watch saw %v, and never %s", states, steps[0].at)
}

func TestASealCrossesAfterEarlierMessages(t *testing.T) {
	home, away, _ := pair(t)
	earlier := home.send(bus.Message{To: "worker", Body: "earlier"})
	if view, err := home.Seal(home.ctx, "worker"); err != nil || !view.IsSealed {
		t.Fatalf("%+v, %v", view, err)
	}
	home.wantAck(earlier.MessageID)
	for _, m := range []*machine{home, away} {
		_, err := m.Send(m.ctx, bus.Message{To: "worker", Body: "later"})
		m.wantError(err, bus.ErrSealed)
	}

	away.daemon.Stop()
	home.sees("away", bus.MachineStopped)
	unaware := home.send(bus.Message{To: "worker", Body: "unaware"})
	away.daemon.Restart()
	home.wantNack(unaware.MessageID, bus.ReasonSealed)
	home.sees("away", bus.MachineOnline)
	_, err := home.Unseal(home.ctx, "worker")
	home.must(err)
	home.send(bus.Message{To: "worker", Body: "open again", AwaitAck: true})
}

func TestASendFollowsAnUnsealOnAnotherMachineAtOnce(t *testing.T) {
	home, away, worker := pair(t)
	away.occupy(worker)
	for range 10 {
		_, err := home.Seal(home.ctx, worker.ID())
		home.must(err)
		_, err = away.Unseal(away.ctx, worker.ID())
		home.must(err)
		home.send(bus.Message{To: worker.ID() + "@away", Body: "open again"})
	}
}

func TestAKeyOutlastsEveryNameOfItsMachine(t *testing.T) {
	r := newRig(t)
	home := r.alone()
	away := r.member("away", "home")
	worker := home.session("ours")
	var messages []bus.Message
	var ids []bus.MessageID
	sendAll := func(to, key string) {
		t.Helper()
		messages = append(messages, bus.Message{To: to, Body: key, ID: key, AwaitAck: true})
		for i, m := range messages {
			if got := home.send(m).MessageID; i == len(ids) {
				ids = append(ids, got)
			} else if got != ids[i] {
				t.Errorf("the key %s gave %s, and now gives %s", m.ID, ids[i], got)
			}
		}
	}
	sendAll("ours", "first")
	home.daemon.Options.Config.Machine = "renamed"
	home.daemon.Restart()
	sendAll("ours", "second")
	home.join("home")
	away.session("theirs", home)
	sendAll("ours", "third")
	remote := home.send(bus.Message{To: "theirs", Body: "remote", ID: "remote", AwaitAck: true})
	_, err := home.Leave(home.ctx)
	home.must(err)
	home.daemon.Restart()
	sendAll("ours", "fourth")
	if found, err := home.Receipt(home.ctx, "remote"); err != nil || found.MessageID != remote.MessageID || len(worker.Prompts()) != 4 {
		t.Errorf("%+v, %v, after the prompts %v", found, err, worker.Prompts())
	}
}

func TestABarrierWaitsForMessagesOnTheirWay(t *testing.T) {
	home, away, worker := pair(t)
	away.daemon.Stop()
	home.sees("away", bus.MachineStopped)
	_, err := home.Barrier(home.ctx, bus.BarrierRequest{Session: "worker"}, nil)
	home.wantError(err, bus.ErrUnavailable)
	for range 3 {
		home.send(bus.Message{To: "worker", Body: "follow-up"})
	}
	ok := claudesim.Turn{claudesim.Reply("ok")}
	worker.Script(ok, ok, ok, claudesim.Turn{claudesim.Reply("READY")})
	away.daemon.Restart()
	home.sees("away", bus.MachineOnline)
	result, err := home.Barrier(home.ctx, bus.BarrierRequest{Session: "worker", Final: "push", Expect: "READY"}, func(context.Context, bus.BarrierResult) error {
		_, err := home.Send(home.ctx, bus.Message{To: "worker", Body: "too late"})
		home.wantError(err, bus.ErrSealed)
		return nil
	})
	if err != nil || result.Generation != 4 || result.Machine != "away" || len(worker.Prompts()) != 4 {
		t.Errorf("%+v, %v", result, err)
	}
	if view, _ := home.Get(home.ctx, "worker"); !view.IsSealed {
		t.Error("the seal did not stay")
	}
}

func TestAFailedBarrierLiftsItsSealOnTheOwner(t *testing.T) {
	home, away, worker := pair(t)
	open := func() bool {
		view, err := away.Get(away.ctx, "worker")
		return err == nil && !view.IsSealed
	}
	release := away.occupy(worker)
	_, err := home.Barrier(home.ctx, bus.BarrierRequest{Session: "worker", Timeout: bus.Duration(200 * time.Millisecond)}, nil)
	home.wantError(err, bus.ErrTimeout)
	livetest.WaitFor(t, "the seal to be lifted", open)

	// Its caller gives up.
	ctx, giveUp := context.WithCancel(home.ctx)
	defer giveUp()
	_, err = home.Barrier(bus.WithProgress(ctx, func(bus.Progress) { giveUp() }), bus.BarrierRequest{Session: "worker"}, nil)
	home.wantError(err, context.Canceled)
	livetest.WaitFor(t, "the seal to be lifted", open)

	// Its own daemon restarts, which is no failure, and then a message that it waits for is cancelled.
	var sent bus.Receipt
	livetest.WaitFor(t, "the way to be open", func() bool {
		sent, err = home.Send(home.ctx, bus.Message{To: "worker", Body: "follow-up"})
		return err == nil
	})
	steps := 0
	result, err := home.Barrier(bus.WithProgress(home.ctx, func(bus.Progress) {
		if steps++; steps == 1 {
			home.daemon.Restart()
		} else if steps == 2 {
			_, err := away.Cancel(away.ctx, sent.MessageID)
			away.must(err)
			release()
		}
	}), bus.BarrierRequest{Session: "worker"}, nil)
	if result.Reason != bus.BarrierMailNacked || !open() {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestAWaitInACircleOfMachinesIsRefused(t *testing.T) {
	home, away, worker := pair(t)
	parent := home.session("parent", away)
	ctx, stop := context.WithCancel(home.as(parent))
	defer stop()
	// Whichever of the two is later is refused.
	refusals := make(chan error, 1)
	go func() {
		_, err := home.Wait(ctx, bus.WaitRequest{Session: "worker", Until: bus.UntilGone})
		refusals <- err
	}()
	livetest.WaitFor(t, "a wait to be refused", func() bool {
		_, err := away.Wait(away.as(worker), bus.WaitRequest{Session: "parent", Until: bus.UntilGone, Timeout: bus.Duration(time.Millisecond)})
		select {
		case err = <-refusals:
		default:
		}
		return errors.Is(err, bus.ErrDeadlock)
	})
}

func TestOneOfTwoWaitsThatCloseACircleUnawareGivesWay(t *testing.T) {
	r := newRig(t)
	home, away := r.member("home", "away"), r.member("away", "home")
	parent, worker := home.session("parent", away), away.session("worker", home)
	releases := map[*machine]func(){home: home.occupy(parent), away: away.occupy(worker)}
	r.stopHub()
	type end struct {
		on      *machine
		receipt bus.Receipt
		err     error
	}
	ends := make(chan end, 2)
	ask := func(m *machine, caller *claudesim.Session, to string) {
		stored := make(chan struct{})
		begun := sync.OnceFunc(func() { close(stored) })
		go func() {
			defer begun()
			receipt, err := m.Send(bus.WithProgress(m.as(caller), func(bus.Progress) { begun() }), bus.Message{To: to, Body: "ready?", AwaitAck: true})
			ends <- end{m, receipt, err}
		}()
		<-stored
	}
	ask(home, parent, "worker")
	ask(away, worker, "parent")
	r.serveHub()

	first := <-ends
	home.wantError(first.err, bus.ErrDeadlock)
	releases[first.on]()
	second := <-ends
	home.must(second.err)
	releases[second.on]()
	first.on.wantAck(first.receipt.MessageID)
}
