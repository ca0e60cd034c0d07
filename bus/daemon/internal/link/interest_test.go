package link_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

// bystander is a fake member with the idle session "s".
func (r *rig) bystander() *fakeMember {
	r.t.Helper()
	p := r.fakeMember("bystander")
	p.beat(time.Now(), speaking("1"))
	p.show("s", link.Encode(bus.Session{SessionID: "s", Machine: p.name, ExecutionState: bus.Idle}), false)
	go p.keepBeating()
	return p
}

// local connects to the machine's daemon as any NATS client does.
func (m *machine) local() (*nats.Conn, jetstream.Stream) {
	m.t.Helper()
	key, err := nats.NkeyOptionFromSeed(m.daemon.Env.NkeyFile)
	m.must(err)
	nc, err := nats.Connect(m.daemon.Env.NatsURL, key, nats.NoReconnect())
	m.must(err)
	m.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	m.must(err)
	stream, err := js.Stream(m.ctx, wire.ViewsStream)
	m.must(err)
	return nc, stream
}

// holds waits until the last view on a subject of the stream has some text. With no text, it waits until there is none.
func (m *machine) holds(stream jetstream.Stream, subject, text string) (view bus.Session) {
	m.t.Helper()
	livetest.WaitFor(m.t, subject+" to have "+text, func() bool {
		last, err := stream.GetLastMsgForSubject(m.ctx, subject)
		if text == "" {
			return errors.Is(err, jetstream.ErrMsgNotFound)
		}
		return err == nil && strings.Contains(string(last.Data), text) && json.Unmarshal(last.Data, &view) == nil
	})
	return view
}

// watchUntilCurrent returns what a watch gives before it is first up to date, and its cursor then.
func (m *machine) watchUntilCurrent(opts bus.WatchOptions) (updates []bus.Update, cursor bus.Cursor) {
	m.t.Helper()
	for update, err := range m.Watch(m.ctx, opts) {
		if m.must(err); update.Current {
			return updates, update.Cursor
		}
		updates = append(updates, update)
	}
	m.t.Fatal("the watch has ended")
	return nil, ""
}

func TestAMemberFollowsOnlyTheMachinesThatItNeeds(t *testing.T) {
	r := newRig(t)
	bystander, home, away := r.bystander(), r.member("home", bus.Everyone), r.member("away", bus.Everyone)
	away.session("worker")
	parent := home.session("parent")
	// The rig has waited for each session by its id, which could have been any machine's.
	home.daemon.Restart()
	before := bystander.greetingsOfHome()
	_, stream := home.local()

	_, err := home.Send(home.as(parent), bus.Message{To: "worker@away", Body: "there", AwaitAck: true})
	home.must(err)
	away.send(bus.Message{To: "parent@home", Body: "back", AwaitAck: true})
	home.send(bus.Message{To: "parent", Body: "here", AwaitAck: true})
	home.wait("parent", bus.UntilIdle)
	home.wait("worker@away", bus.UntilAlive)
	home.watchUntilCurrent(bus.WatchOptions{Session: "parent", Receipts: true})
	_, unlisted := home.Unanswered(home.ctx, bus.UnansweredRequest{})
	_, err = home.Status(home.ctx)
	home.must(errors.Join(unlisted, err))
	home.holds(stream, wire.SessionSubject("away", "*"), "")
	home.watchUntilCurrent(bus.WatchOptions{Session: "worker@away", Receipts: true})
	if count := bystander.greetingsOfHome() - before; count != 0 {
		t.Errorf("a machine that nothing needs was greeted %d times", count)
	}

	// Its presence is all that a list of machines takes, and a second list of sessions takes nothing more.
	home.daemon.Stop()
	home.must(os.RemoveAll(filepath.Join(home.box.BusHome, "machines")))
	home.daemon.Restart()
	if m := home.sees("away", bus.MachineOnline); m.Sessions != 1 {
		t.Errorf("%+v", m)
	}
	home.daemon.Restart()
	if files, _ := os.ReadDir(filepath.Join(home.box.BusHome, "machines")); len(files) > 0 {
		t.Errorf("the views of %v were fetched", files)
	}
	listsAll := func() bool {
		list, err := home.List(home.ctx, bus.Filter{State: bus.Idle})
		return err == nil && len(list) == 3
	}
	livetest.WaitFor(t, "every machine's session", listsAll)
	if before = bystander.greetingsOfHome(); !listsAll() {
		t.Error("a session has gone from the list")
	}
	if count := bystander.greetingsOfHome() - before; count != 0 {
		t.Errorf("listing again took %d greetings", count)
	}
}

func TestSubscribersSeeEveryMachineAndNoStaleViewAfterThem(t *testing.T) {
	home, away, worker := pair(t)
	session := wire.SessionSubject("away", bus.SessionID(worker.ID()))
	release := away.occupy(worker)
	own := home.send(bus.Message{To: "worker@away", Body: "own"})
	_, cursor := home.watchUntilCurrent(bus.WatchOptions{Receipts: true})
	other := away.send(bus.Message{To: "worker", Body: "another's"})
	receiptOf := func(r bus.Receipt) string { return wire.ReceiptSubject("away", r.SessionID, r.MessageID) }
	_, stream := home.local()
	home.holds(stream, receiptOf(other), `"state"`)
	running := home.holds(stream, session, `"executionState":"running"`)
	// A copy of the folder is what a daemon leaves that is killed now.
	killed := t.TempDir()
	home.eventually("a copy", func() error { return errors.Join(os.RemoveAll(killed), os.CopyFS(killed, os.DirFS(home.box.BusHome))) })

	unfollowed := home.holds(stream, session, "is not followed")
	if unfollowed.ExecutionState != bus.Unknown || unfollowed.IsRunning != nil || unfollowed.Revision <= running.Revision {
		t.Errorf("after %+v came %+v", running, unfollowed)
	}
	home.holds(stream, receiptOf(other), "")
	home.holds(stream, receiptOf(own), `"preview":"own"`)

	// A watch that goes on from its cursor gets what has changed meanwhile.
	release()
	away.wantAck(other.MessageID)
	listener := home.fakeMember("listener")
	livetest.WaitFor(t, "the hub to have the ack", func() bool {
		stored := listener.stored(hubwire.ReceiptsStream, receiptOf(other))
		return len(stored) == 1 && strings.Contains(string(stored[0].Data), `"state":"acked"`)
	})
	acked := false
	updates, _ := home.watchUntilCurrent(bus.WatchOptions{Receipts: true, Cursor: cursor})
	for _, update := range updates {
		acked = acked || update.Receipt != nil && update.Receipt.MessageID == other.MessageID && update.Receipt.State == bus.Acked
	}
	if idle := home.holds(stream, session, `"executionState":"idle"`); !acked || idle.Revision <= unfollowed.Revision {
		t.Errorf("the watch had the ack: %t; after %+v came %+v", acked, unfollowed, idle)
	}

	home.daemon.Stop()
	home.must(errors.Join(os.RemoveAll(home.box.BusHome), os.CopyFS(home.box.BusHome, os.DirFS(killed))))
	home.daemon.Restart()
	_, stream = home.local()
	home.holds(stream, session, "is not followed")
	home.holds(stream, receiptOf(other), "")
}

func TestAPlainSubscriberAndADurableConsumerEachHaveMachinesFollowed(t *testing.T) {
	home, away, worker := pair(t)
	nc, _ := home.local()
	heard, err := nc.SubscribeSync("ccbus.receipt.>")
	home.must(errors.Join(err, nc.Flush()))
	hear := func(acked bus.Receipt) {
		for r := (bus.Receipt{}); r.MessageID != acked.MessageID || r.State != bus.Acked; {
			msg, err := heard.NextMsgWithContext(home.ctx)
			home.must(err)
			home.must(json.Unmarshal(msg.Data, &r))
		}
	}
	// This settles before the daemon has noticed its subscriber.
	hear(away.send(bus.Message{To: "worker", Body: "first", AwaitAck: true}))

	// This one settles while the hub is down. Either machine may be back first.
	home.stopHub()
	second := away.send(bus.Message{To: "worker", Body: "second", AwaitAck: true})
	home.serveHub()
	hear(second)

	_, stream := home.local()
	_, err = stream.CreateConsumer(home.ctx, jetstream.ConsumerConfig{Durable: "audit", FilterSubject: "ccbus.session.away.*"})
	home.must(err)
	home.daemon.Restart()
	away.occupy(worker)
	_, stream = home.local()
	home.holds(stream, wire.SessionSubject("away", bus.SessionID(worker.ID())), `"executionState":"running"`)
}

func TestAKnownSessionTakesMailWhileTheHubIsDown(t *testing.T) {
	home, _, worker := pair(t)
	home.stopHub()
	home.daemon.Restart()
	if view, err := home.Get(home.ctx, "worker"); err != nil || view.ExecutionState != bus.Unknown {
		t.Errorf("%+v, %v", view, err)
	}
	sent := home.send(bus.Message{To: "worker@away", Body: "hello"})
	// No command needs the owner in this run.
	home.daemon.Restart()
	home.serveHub()
	home.must(worker.WaitPrompts(home.ctx, 1))
	home.wantAck(sent.MessageID)
}

func TestSessionsThatWereNeverFollowedAreNotCalledAbsentWhileTheHubIsDown(t *testing.T) {
	r := newRig(t)
	home := r.member("home")
	r.member("away", "home").session("worker")
	home.sees("away", bus.MachineOnline)
	r.stopHub()
	home.seesProblem("nothing answers")

	var warnings atomic.Int32
	ctx := bus.WithProgress(r.ctx, func(p bus.Progress) {
		if strings.Contains(p.Step, "other machines' sessions may be missing") {
			warnings.Add(1)
		}
	})
	for machine, want := range map[bus.Machine]int32{"": 2, "away": 2, "home": 0} {
		_, err := home.List(ctx, bus.Filter{Machine: machine})
		r.must(err)
		if _, err = home.Broadcast(ctx, bus.Broadcast{Machine: machine, Body: "hello"}); machine == "away" {
			r.wantError(err, bus.ErrUnavailable)
		} else {
			r.must(err)
		}
		if got := warnings.Swap(0); got != want {
			t.Errorf("%d warnings for the machine %q", got, machine)
		}
	}
}

func TestAnEarlierAnswerToAGreetingProvesNothing(t *testing.T) {
	r := newRig(t)
	p, home := r.bystander(), r.member("home")
	home.listsAlive("s")
	p.mu.Lock()
	p.replay = p.answered
	p.mu.Unlock()
	home.daemon.Restart()
	if list, err := home.List(home.ctx, bus.Filter{All: true}); err != nil || len(list) != 1 || list[0].ExecutionState != bus.Unknown {
		t.Errorf("%+v, %v", list, err)
	}
}

func TestAWaitInACircleOfThreeMachinesIsRefused(t *testing.T) {
	r := newRig(t)
	names := []bus.Machine{"a", "b", "c"}
	var machines []*machine
	var sessions []*claudesim.Session
	for _, name := range names {
		m := r.alone()
		machines, sessions = append(machines, m), append(sessions, m.session("s"))
		m.join(name)
	}
	wait := func(i int, timeout time.Duration) error {
		_, err := machines[i].Wait(machines[i].as(sessions[i]), bus.WaitRequest{Session: "s@" + string(names[(i+1)%3]), Until: bus.UntilGone, Timeout: bus.Duration(timeout)})
		return err
	}
	for i := range names {
		machines[i].wait("s@"+string(names[(i+1)%3]), bus.UntilAlive)
	}
	// No machine has dealings with the one that waits for it.
	refused, refuse := context.WithCancelCause(r.ctx)
	defer refuse(nil)
	for i := range 2 {
		go func() { refuse(wait(i, 0)) }()
	}
	livetest.WaitFor(t, "a wait to be refused", func() bool {
		return errors.Is(wait(2, time.Millisecond), bus.ErrDeadlock) || errors.Is(context.Cause(refused), bus.ErrDeadlock)
	})
}
