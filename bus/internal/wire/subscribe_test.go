package wire_test

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

func TestASubscriberGetsTheStateAndThenEveryChange(t *testing.T) {
	r := newRig(t)
	r.sendAndAwait("before")
	began := r.drained()
	everything, err := r.nc.SubscribeSync("ccbus.session.>")
	r.must(err)
	// The subscriber joins while the session changes.
	for i := range 3 {
		ask[bus.Receipt](r, "send", fmt.Sprintf(`{"to":"worker","body":"task %d"}`, i))
	}
	consumer, err := r.js.OrderedConsumer(r.ctx, wire.ViewsStream, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{"ccbus.session.>"}, DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy,
	})
	r.must(err)
	views, err := consumer.Messages()
	r.must(err)
	defer views.Stop()
	r.sendAndAwait("after")
	ended := r.drained()

	published := func() uint64 {
		msg, err := everything.NextMsgWithContext(r.ctx)
		r.must(err)
		return decode[bus.Session](t, msg.Data).Revision
	}
	for seen := uint64(0); seen < ended.Revision; {
		msg, err := views.Next(jetstream.NextContext(r.ctx))
		r.must(err)
		revision, next := decode[bus.Session](t, msg.Data()).Revision, published()
		for seen == 0 && next < revision {
			next = published()
		}
		if revision <= began.Revision || revision != next || revision <= seen {
			t.Fatalf("after revision %d came %d, while %d was published", seen, revision, next)
		}
		seen = revision
	}
}

// deafConn is the connection of a client that stops reading, as a suspended one does.
type deafConn struct {
	net.Conn
	deaf *atomic.Bool
	end  <-chan struct{}
}

func (c deafConn) Dial(network, address string) (_ net.Conn, err error) {
	if c.Conn, err = net.Dial(network, address); err != nil {
		return nil, err
	}
	return c, c.Conn.(*net.TCPConn).SetReadBuffer(4096)
}

func (c deafConn) Read(p []byte) (int, error) {
	if c.deaf.Load() {
		<-c.end
	}
	return c.Conn.Read(p)
}

func TestASubscriberThatStopsReadingHoldsUpNobody(t *testing.T) {
	r := newRig(t)
	var deaf atomic.Bool
	slow := r.dial(nats.SetCustomDialer(deafConn{deaf: &deaf, end: t.Context().Done()}))
	// Each subscription gets its own copy: in all far more than the server buffers for a client.
	for range 500 {
		_, err := slow.SubscribeSync("ccbus.>")
		r.must(err)
	}
	r.must(slow.FlushWithContext(r.ctx))
	deaf.Store(true)

	acks, err := r.nc.SubscribeSync("ccbus.receipt.>")
	r.must(err)
	const messages = 4
	for i := range messages {
		r.worker.Script(claudesim.Turn{claudesim.Reply(strings.Repeat("long ", 12_000))})
		r.sendAndAwait(fmt.Sprint("task ", i))
	}
	for acked := map[bus.MessageID]bool{}; len(acked) < messages; {
		msg, err := acks.NextMsgWithContext(r.ctx)
		r.must(err)
		if receipt := decode[bus.Receipt](t, msg.Data); receipt.State == bus.Acked {
			acked[receipt.MessageID] = true
		}
	}
}
