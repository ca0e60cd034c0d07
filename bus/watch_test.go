package bus_test

import (
	"context"
	"errors"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// pullWatch returns a function that reads a watch up to the update that stop accepts.
func (r *clientRig) pullWatch(opts bus.WatchOptions) (until func(stop func(bus.Update) bool) []bus.Update) {
	next, end := iter.Pull2(r.Watch(r.ctx, opts))
	r.t.Cleanup(end)
	return func(stop func(bus.Update) bool) (updates []bus.Update) {
		r.t.Helper()
		for {
			update, err, open := next()
			if err != nil || !open {
				r.t.Fatalf("the watch ended with %v, after %+v", err, updates)
			}
			if updates = append(updates, update); stop(update) {
				return updates
			}
		}
	}
}

func isCurrent(u bus.Update) bool { return u.Current }

func TestWatchHasNoGapAcrossARestart(t *testing.T) {
	r := newClientRig(t)
	finish := r.slowTurn()
	pending, err := r.Send(r.ctx, bus.Message{To: "worker", Body: "first"})
	livetest.Must(t, err)
	until := r.pullWatch(bus.WatchOptions{Session: "worker", Receipts: true})
	updates := until(isCurrent)
	if len(updates) != 3 || updates[0].Session == nil || updates[1].Receipt.MessageID != pending.MessageID {
		t.Fatalf("the watch began with %+v", updates)
	}

	// The watcher reads nothing during these steps, and has no connection for most of them.
	r.daemon.Restart()
	finish()
	r.session("other").Type("not watched")
	last, err := r.daemon.Client.Send(r.ctx, bus.Message{To: "worker", Body: "second", AwaitAck: true})
	livetest.Must(t, err)
	updates = append(updates, until(func(u bus.Update) bool {
		return u.Receipt != nil && u.Receipt.MessageID == last.MessageID && u.Receipt.State == bus.Acked
	})...)

	states, revision := map[bus.MessageID][]bus.ReceiptState{}, uint64(0)
	for _, u := range updates {
		if u.Receipt != nil {
			states[u.Receipt.MessageID] = append(states[u.Receipt.MessageID], u.Receipt.State)
		} else if s := u.Session; s != nil {
			if s.Name != "worker" || s.Revision <= revision {
				t.Errorf("after revision %d came %+v", revision, s)
			}
			revision = s.Revision
		}
	}
	if !slices.Contains(states[pending.MessageID], bus.Acked) || states[last.MessageID][0] != bus.Stored || len(states) != 2 {
		t.Errorf("the receipts went through %v", states)
	}
	if !slices.ContainsFunc(updates, func(u bus.Update) bool { return u.Lost }) {
		t.Error("the watch did not say that it had lost the daemon")
	}
}

// lastError returns the error that ends a watch, once interfere has been called after its first views.
func (r *clientRig) lastError(client *bus.Client, opts bus.WatchOptions, interfere func()) error {
	r.t.Helper()
	for update, err := range client.Watch(r.ctx, opts) {
		if err != nil {
			return err
		}
		if update.Current {
			interfere()
		}
	}
	r.t.Fatal("the watch never reported an error")
	return nil
}

func TestWatchReportsThatItsSessionIsNoLongerKnown(t *testing.T) {
	r := newClientRig(t)
	wantErr(t, r.lastError(r.Client, bus.WatchOptions{Session: "worker"}, func() {
		r.daemon.Stop()
		r.worker.Exit()
		livetest.Must(t, errors.Join(os.RemoveAll(r.daemon.Options.Paths.Store()), os.RemoveAll(r.box.Path(".claude"))))
		r.daemon.Restart()
	}), bus.ErrUnknownSession)
}

func TestWatchReportsADaemonThatCannotStart(t *testing.T) {
	r := newClientRig(t)
	client, err := bus.Connect(r.ctx, bus.Options{Home: r.box.BusHome, Command: r.box.Path("missing"), Env: r.box.Env()})
	livetest.Must(t, err)
	defer client.Close()
	err = r.lastError(client, bus.WatchOptions{}, r.daemon.Stop)
	if wantErr(t, err, bus.ErrUnavailable); !strings.Contains(err.Error(), "cannot start") {
		t.Errorf("the error does not name the cause: %v", err)
	}
}

func TestWatchEndsWithItsContextOrOneError(t *testing.T) {
	r := newClientRig(t)
	var errs []error
	for _, err := range r.Watch(r.ctx, bus.WatchOptions{Session: "nobody"}) {
		errs = append(errs, err)
	}
	if wantErr(t, errs[0], bus.ErrUnknownSession); len(errs) != 1 {
		t.Errorf("got %v", errs)
	}

	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	for update, err := range r.Watch(ctx, bus.WatchOptions{}) {
		if livetest.Must(t, err); update.Current {
			cancel()
		}
	}
	livetest.Must(t, r.ctx.Err())
}

func (r *clientRig) connectNATS() *nats.Conn {
	key, err := nats.NkeyOptionFromSeed(r.daemon.Env.NkeyFile)
	livetest.Must(r.t, err)
	nc, err := nats.Connect(r.daemon.Env.NatsURL, key)
	livetest.Must(r.t, err)
	r.t.Cleanup(nc.Close)
	return nc
}

func (r *clientRig) awaitNoConsumer() {
	js, err := jetstream.New(r.connectNATS())
	livetest.Must(r.t, err)
	livetest.WaitFor(r.t, "the consumers to go", func() bool {
		views, err := js.Stream(r.ctx, "CCBUS_VIEWS")
		return err == nil && views.CachedInfo().State.Consumers == 0
	})
}

func TestAWatchLeavesNoConsumerBehind(t *testing.T) {
	r := newClientRig(t)
	for update := range r.Watch(r.ctx, bus.WatchOptions{}) {
		if update.Current {
			break
		}
	}
	// This one cannot clean up, as if it had been killed.
	r.pullWatch(bus.WatchOptions{})(isCurrent)
	r.Close()
	r.awaitNoConsumer()
}

func TestAWatcherThatOutlastsItsConsumerMissesNothing(t *testing.T) {
	r := newClientRig(t)
	until := r.pullWatch(bus.WatchOptions{})
	until(isCurrent)
	r.awaitNoConsumer()
	_, err := r.Seal(r.ctx, "worker")
	livetest.Must(t, err)
	if updates := until(func(u bus.Update) bool { return u.Session == nil || u.Session.IsSealed }); updates[len(updates)-1].Session == nil {
		t.Errorf("got %+v", updates)
	}
}
