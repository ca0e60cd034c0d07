package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// durableConsumer connects, and returns the consumer "audit" of the receipts.
func durableConsumer(ctx context.Context, t *testing.T, c *cli, create bool) (jetstream.Consumer, *nats.Conn) {
	t.Helper()
	nc := c.connectNATS(nats.NoReconnect())
	js, err := jetstream.New(nc)
	livetest.Must(t, err)
	if create {
		_, err = js.CreateConsumer(ctx, "CCBUS_VIEWS", jetstream.ConsumerConfig{Durable: "audit", FilterSubject: "ccbus.receipt.>"})
		livetest.Must(t, err)
	}
	consumer, err := js.Consumer(ctx, "CCBUS_VIEWS", "audit")
	livetest.Must(t, err)
	return consumer, nc
}

func TestADurableConsumerMissesNoFinalReceiptAcrossCrashes(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), livetest.Timeout)
	defer cancel()
	c := newCLI(t, livetest.Sandbox(t))
	worker := c.replier("worker", "done")
	_, away := durableConsumer(ctx, t, c, true)
	away.Close()

	want := map[bus.MessageID]bus.ReceiptState{}
	send := func(code int, state bus.ReceiptState, flags ...string) {
		args := append([]string{"send", "worker", fmt.Sprint("task ", len(want)), "--json", "--no-retry"}, flags...)
		want[decode[bus.Receipt](t, c.run(code, args...)).MessageID] = state
	}
	// Two messages settle just before a crash.
	send(0, bus.Acked, "--await-ack")
	worker.Script(claudesim.Turn{claudesim.ServerError()})
	send(3, bus.Nacked, "--await-ack")
	c.killDaemon()

	// One turn ends while the daemon is dead, and one message waits behind it.
	finish := make(chan struct{})
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(finish))})
	send(0, bus.Acked)
	send(0, bus.Acked)
	livetest.Must(t, worker.WaitPrompts(ctx, 3))
	c.killDaemon()
	close(finish)
	livetest.Must(t, worker.WaitStatus(ctx, claudesim.Idle))

	consumer, _ := durableConsumer(ctx, t, c, false)
	receipts, err := consumer.Messages()
	livetest.Must(t, err)
	defer receipts.Stop()
	for len(want) > 0 {
		msg, err := receipts.Next(jetstream.NextContext(ctx))
		if err != nil {
			t.Fatalf("%v, with these still missing: %v", err, want)
		}
		livetest.Must(t, msg.Ack())
		if r := decode[bus.Receipt](t, string(msg.Data())); r.State == want[r.MessageID] {
			delete(want, r.MessageID)
		}
	}
}
