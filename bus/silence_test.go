package bus_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config/paths"
)

// suspendedAt returns a client to which the daemon falls silent just before it would send some text,
// until resume is called. reached ends at that moment.
func (r *clientRig) suspendedAt(text string) (c *bus.Client, reached context.Context, resume func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	livetest.Must(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	reached, reach := context.WithCancel(r.ctx)
	suspended, resume := context.WithCancel(r.ctx)
	relay := func(client net.Conn) {
		defer client.Close()
		daemon, err := net.Dial("tcp", strings.TrimPrefix(r.daemon.Env.NatsURL, "nats://"))
		if err != nil {
			return
		}
		defer daemon.Close()
		go io.Copy(daemon, client) //nolint:errcheck // It ends with the connection.
		for buffer := make([]byte, 64<<10); err == nil; {
			var n, at int
			n, err = daemon.Read(buffer)
			if found := bytes.Index(buffer[:n], []byte(text)); found >= 0 {
				at, _ = client.Write(buffer[:found])
				reach()
				<-suspended.Done()
			}
			_, _ = client.Write(buffer[at:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	endpoint, _ := json.Marshal(bus.Env{NatsURL: "nats://" + listener.Addr().String()})
	livetest.Must(r.t, os.WriteFile(paths.Under(r.box.BusHome).Endpoint(), endpoint, 0o600))
	c, err = bus.Connect(r.ctx, bus.Options{Home: r.box.BusHome, NoStart: true})
	livetest.Must(r.t, err)
	r.t.Cleanup(c.Close)
	return c, reached, resume
}

// Each call takes the client's whole patience, so they run at once.
func TestATimeoutTellsTheTruthAboutADaemonThatFallsSilent(t *testing.T) {
	r := newClientRig(t)
	r.slowTurn()
	const timeout = bus.Duration(time.Millisecond)
	first, err := r.Send(r.ctx, bus.Message{To: "worker", Body: "first"})
	livetest.Must(t, err)
	var calls sync.WaitGroup

	// Progress has its receipt inside an object, and the answer begins with it.
	afterReceipt, _, _ := r.suspendedAt("\n{\"messageId\"")
	calls.Go(func() {
		receipt, err := afterReceipt.Send(r.ctx, bus.Message{To: "worker", Body: "second", AwaitAck: true, Timeout: timeout})
		if bus.ErrorOf(err).Code != bus.CodeTimeout || receipt.Preview != "second" {
			t.Errorf("a send that was stored gave %+v, %v", receipt, err)
		}
	})
	afterLookup, _, _ := r.suspendedAt("\n[{\"messageId\"")
	calls.Go(func() {
		receipts, err := afterLookup.Lookup(r.ctx, bus.ReceiptRequest{IDs: []bus.MessageID{first.MessageID}, AwaitAck: true, Timeout: timeout})
		if bus.ErrorOf(err).Code != bus.CodeTimeout || len(receipts) != 1 || receipts[0].MessageID != first.MessageID {
			t.Errorf("a wait for a receipt gave %+v, %v", receipts, err)
		}
	})
	beforeReceipt, _, _ := r.suspendedAt(`"messageId"`)
	calls.Go(func() {
		_, err := beforeReceipt.Send(r.ctx, bus.Message{To: "worker", Body: "third", AwaitAck: true, Timeout: timeout})
		advice := regexp.MustCompile("may have been stored.*`ccbus receipt (\\w+)`").FindStringSubmatch(err.Error())
		if bus.ErrorOf(err).Code != bus.CodeUnavailable || advice == nil {
			t.Errorf("a send with no receipt gave %v", err)
		} else if receipt, err := r.Receipt(r.ctx, bus.MessageID(advice[1])); receipt.Preview != "third" {
			t.Errorf("its advice leads to %+v, %v", receipt, err)
		}
	})
	calls.Wait()
}

func TestABarrierWhoseContextEndsDuringASilenceIsLiftedAfterwards(t *testing.T) {
	r := newClientRig(t)
	c, reached, resume := r.suspendedAt(`"ok":true`)
	_, err := c.Barrier(reached, bus.BarrierRequest{Session: "worker"}, func(context.Context, bus.BarrierResult) error { return nil })
	wantErr(t, err, context.Canceled)
	resume()
	livetest.WaitFor(t, "the seal to be lifted", func() bool {
		worker, err := r.Get(r.ctx, "worker")
		return err == nil && !worker.IsSealed
	})
}
