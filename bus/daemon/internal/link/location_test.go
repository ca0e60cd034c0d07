package link_test

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
)

func (m *machine) awaitLocation(id bus.MessageID, at bus.Location) bus.Receipt {
	m.t.Helper()
	return m.awaitReceipt(id, "at "+string(at), func(r bus.Receipt) bool { return r.Location == at })
}

func TestAReceiptSaysWhereItsMessageIs(t *testing.T) {
	home, away, worker := cabledPair(t)
	release := away.occupy(worker)
	if r := home.send(bus.Message{To: "worker", Body: "well"}); !strings.Contains(string(r.Detail), "which is online") {
		t.Errorf("with all well: %s", r.Detail)
	}
	away.daemon.Stop()
	home.sees("away", bus.MachineStopped)
	home.cut()

	var steps []bus.Location
	next := map[bus.Location]func(){bus.AtSender: home.mend, bus.InHub: away.daemon.Restart, bus.AtOwner: release}
	words := map[bus.Location]string{bus.AtSender: "link to the hub is down", bus.InHub: "waits in the hub"}
	ctx := bus.WithProgress(home.ctx, func(p bus.Progress) {
		if r := p.Receipt; r != nil && next[r.Location] != nil {
			if steps = append(steps, r.Location); !strings.Contains(string(r.Detail), words[r.Location]) {
				t.Errorf("at %s: %s", r.Location, r.Detail)
			}
			next[r.Location]()
			delete(next, r.Location)
		}
	})
	if _, err := home.Send(ctx, bus.Message{To: "worker", Body: "hello", AwaitAck: true}); err != nil || len(next) > 0 {
		t.Errorf("it was at %v: %v", steps, err)
	}
}

func TestOnlyAMessageThatNeverLeftIsCancelledWithoutItsOwner(t *testing.T) {
	home, away, worker := cabledPair(t)
	home.cut()
	var sent []bus.Receipt
	for _, body := range []string{"one", "cancelled", "three"} {
		sent = append(sent, home.send(bus.Message{To: "worker", Body: body}))
	}
	home.daemon.Restart()
	if r, err := home.Cancel(home.ctx, sent[1].MessageID); err != nil || r.Reason != bus.ReasonCancelled {
		t.Fatalf("%+v, %v", r, err)
	}
	away.daemon.Stop()
	home.mend()
	home.awaitLocation(sent[2].MessageID, bus.InHub)
	home.cut()
	home.daemon.Restart()
	_, err := home.Cancel(home.ctx, sent[2].MessageID)
	home.wantError(err, bus.ErrUnavailable)

	away.daemon.Restart()
	home.mend()
	home.wantAck(sent[2].MessageID)
	if _, err := away.Receipt(away.ctx, sent[1].MessageID); err == nil || len(worker.Prompts()) != 2 {
		t.Errorf("the worker got %+v", worker.Prompts())
	}
}
