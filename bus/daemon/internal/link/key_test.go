package link_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

func TestAKeyStaysOnItsSendersMachineUntilItIsForgotten(t *testing.T) {
	home, away, worker := pair(t)
	far := home.send(bus.Message{To: "worker", Body: "far", ID: "HOME-KEY", AwaitAck: true})
	near := away.send(bus.Message{To: "worker", Body: "near", ID: "AWAY-KEY", AwaitAck: true})
	if none := home.send(bus.Message{To: "worker", Body: "none", AwaitAck: true}); far.Key != "HOME-KEY" || near.Key != "AWAY-KEY" || none.Key != "" {
		t.Errorf("the keys are %q, %q and %q", far.Key, near.Key, none.Key)
	}
	_, err := home.Send(home.ctx, bus.Message{To: "worker", Body: "long", ID: strings.Repeat("k", 1025)})
	home.wantError(err, bus.ErrBadRequest)

	listed, err := home.Receipts(home.ctx, worker.ID())
	if home.must(err); listed[0].Key != "HOME-KEY" || listed[1].Key != "" {
		t.Errorf("the owner's list is %+v", listed)
	}
	listener := home.fakeMember("listener")
	livetest.WaitFor(t, "the hub to have the receipt", func() (has bool) {
		for _, stored := range listener.stored(hubwire.ReceiptsStream, ">") {
			if has = has || bytes.Contains(stored.Data, []byte(near.MessageID)); bytes.Contains(stored.Data, []byte("-KEY")) {
				t.Errorf("the hub holds %s", stored.Data)
			}
		}
		return has
	})
	away.daemon.WantOnDisk(false, "on the owner's machine", "HOME-KEY")

	for m, key := range map[*machine]bus.MessageID{home: "HOME-KEY", away: "AWAY-KEY"} {
		m.daemon.WantOnDisk(true, "at first", string(key))
		_, err := m.Forget(m.ctx, bus.ForgetRequest{IDs: []bus.MessageID{key}})
		m.must(err)
		m.daemon.WantOnDisk(false, "after forget", string(key))
		if r := m.wantAck(key); r.Key != "" {
			t.Errorf("the forgotten receipt is %+v", r)
		}
	}
}

func TestAMessagesTextAndItsSendersListStayWithItsTwoMachines(t *testing.T) {
	home, away, worker := pair(t)
	third := home.member("third", "away")
	third.wait("worker", bus.UntilAlive)
	sent, err := home.Send(bus.WithSender(home.ctx, "nightly"), bus.Message{To: "worker", Body: "SECRET", ID: "job", AwaitAck: true})
	home.must(err)
	_, err = away.Send(bus.WithSender(away.ctx, "nightly"), bus.Message{To: "worker", Body: "its own", AwaitAck: true})
	away.must(err)

	for m, from := range map[*machine]string{home: "nightly", away: "name:nightly@home"} {
		if body, err := m.Body(m.ctx, sent.MessageID); err != nil || body.Text != "SECRET" {
			t.Errorf("got %+v, %v", body, err)
		}
		if list, err := m.Sent(m.ctx, bus.SentRequest{From: from, Session: worker.ID()}); err != nil || len(list) != 1 || list[0].MessageID != sent.MessageID {
			t.Errorf("from %s are %+v, %v", from, list, err)
		}
	}
	if list, err := away.Sent(away.ctx, bus.SentRequest{From: "nightly"}); err != nil || len(list) != 1 || list[0].Preview != "its own" {
		t.Errorf("the owner's own are %+v, %v", list, err)
	}
	for m, want := range map[*machine]bus.FindStatus{home: bus.Found, away: bus.NotFound} {
		if found, err := m.Find(m.ctx, "job"); err != nil || found[0].Status != want {
			t.Errorf("found %+v, %v", found, err)
		}
	}
	third.eventually("the hub to have the receipt", func() error {
		_, err := third.Receipt(third.ctx, sent.MessageID)
		return err
	})
	_, err = third.Body(third.ctx, sent.MessageID)
	third.wantError(err, bus.ErrConflict)
}
