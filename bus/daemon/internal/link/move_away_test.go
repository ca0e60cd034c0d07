package link_test

import (
	"bytes"
	"context"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// move wants two messages to arrive in a session, with their text.
func (m *machine) move(request bus.MoveRequest, to *claudesim.Session) {
	m.t.Helper()
	moved, err := m.Move(m.ctx, request)
	if err != nil || len(moved) != 2 || string(moved[0].SessionID) != to.ID() || moved[0].Preview == "" {
		m.t.Fatalf("%+v gives %+v, %v", request, moved, err)
	}
}

func wantRuns(t *testing.T, s *claudesim.Session, want ...string) {
	t.Helper()
	var got []string
	for _, p := range s.Prompts() {
		body := strings.TrimSpace(p.Body())
		if text := body[strings.LastIndexByte(body, '\n')+1:]; text != "work" {
			got = append(got, text)
		}
	}
	if strings.Join(got, ",") != strings.Join(want, ",") {
		t.Errorf("the session has run %q, want %q", got, want)
	}
}

func TestASenderMovesItsMessagesFromMachineToMachine(t *testing.T) {
	home, away, worker := pair(t)
	third := home.member("third", "home")
	spare, own, last := away.session("spare", home), home.session("own"), third.session("last", home)
	releases := []func(){away.occupy(worker), away.occupy(spare), home.occupy(own)}
	home.send(bus.Message{To: "own", Body: "one", ID: "one"})
	home.send(bus.Message{To: "own", Body: "two", ID: "two"})
	waited := make(chan bus.Receipt)
	go func() {
		r, _ := home.Await(home.ctx, "two")
		waited <- r
	}()

	home.move(bus.MoveRequest{From: "own", To: "worker"}, worker)
	home.move(bus.MoveRequest{From: "worker", To: "spare"}, spare)
	home.move(bus.MoveRequest{From: "spare", To: "own"}, own)
	both := []bus.MessageID{"one", "two"}
	home.move(bus.MoveRequest{IDs: both, To: "worker"}, worker)

	// Another sender's message stays on its machine, and moves there only with the grant.
	near := away.send(bus.Message{To: "worker", Body: "the owner's own"})
	for _, request := range []bus.MoveRequest{{From: "worker", To: "last"}, {From: "worker", To: "own"}, {From: "worker", To: "spare"}} {
		_, err := home.Move(home.ctx, request)
		home.wantError(err, bus.ErrConflict)
	}
	home.move(bus.MoveRequest{IDs: both, To: "last"}, last)
	home.move(bus.MoveRequest{IDs: both, To: "last"}, last)
	_, err := away.AcceptTasksFrom(away.ctx, "home")
	away.must(err)
	if moved, err := home.Move(home.ctx, bus.MoveRequest{From: "worker", To: "spare"}); err != nil || len(moved) != 1 || moved[0].Preview != "" {
		t.Fatalf("with the grant: %+v, %v", moved, err)
	}

	if r := <-waited; r.State != bus.Acked || r.Machine != "third" || r.Key != "two" {
		t.Errorf("the wait ends with %+v", r)
	}
	if body, err := home.Body(home.ctx, "one"); err != nil || body.Text != "one" {
		t.Errorf("the sender reads %+v, %v", body, err)
	}
	for _, release := range releases {
		release()
	}
	away.wantAck(near.MessageID)
	home.wait("worker", bus.UntilDrained)
	home.wait("own", bus.UntilDrained)
	wantRuns(t, last, "one", "two")
	wantRuns(t, spare, "the owner's own")
	wantRuns(t, worker)
	wantRuns(t, own)
	home.daemon.WantOnDisk(false, "at the end", "the owner's own")
}

func TestAResendGoesToAnotherMachineOnce(t *testing.T) {
	home, away, worker := pair(t)
	own := home.session("own")
	defer away.occupy(worker)()
	sent := home.send(bus.Message{To: "worker", Body: "one"})
	_, err := home.Cancel(home.ctx, sent.MessageID)
	home.must(err)
	for range 2 {
		again, err := home.ResendTo(home.ctx, bus.ResendRequest{ID: sent.MessageID, To: "own"})
		home.must(err)
		home.wantAck(again.MessageID)
	}
	if there, err := away.Resend(away.ctx, sent.MessageID); err == nil && there.Machine != "home" {
		t.Errorf("the owner has resent it too: %+v", there)
	}
	wantRuns(t, own, "one")
}

func TestAMoveGoesOnAfterItsSenderWasDownAsTheOwnerHandedBack(t *testing.T) {
	home, away, worker := pair(t)
	own := home.session("own")
	defer away.occupy(worker)()
	sent := home.send(bus.Message{To: "worker", Body: "one"})
	away.eventually("the message to arrive", func() error { _, err := away.Receipt(away.ctx, sent.MessageID); return err })

	// The owner reads its settings before it serves a request, so a move can be held up there.
	asked, goOn, settings := make(chan struct{}), make(chan struct{}), away.daemon.Options.Config
	hold := sync.OnceFunc(func() { close(asked); <-goOn })
	away.daemon.Options.Reread = func() config.Reading {
		if bytes.Contains(debug.Stack(), []byte("service.host.Answer")) {
			hold()
		}
		return config.Reading{Config: &settings}
	}
	away.daemon.Restart()
	ctx, giveUp := context.WithCancel(home.ctx)
	ended := make(chan error)
	go func() {
		_, err := home.Move(ctx, bus.MoveRequest{IDs: []bus.MessageID{sent.MessageID}, To: own.ID()})
		ended <- err
	}()
	<-asked
	giveUp()
	home.wantError(<-ended, context.Canceled)
	home.daemon.Stop()
	close(goOn)
	livetest.WaitFor(t, "the owner to hand it back", func() bool {
		r, err := away.Receipt(away.ctx, sent.MessageID)
		return err == nil && r.Reason == bus.ReasonMoved
	})
	away.daemon.Restart()
	home.daemon.Restart()
	home.wantAck(sent.MessageID)
	wantRuns(t, own, "one")
}
