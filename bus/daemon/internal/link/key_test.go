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
