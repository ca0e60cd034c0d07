package bus_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config/paths"
)

// losingAnswer returns a client that loses its connection in place of the first answer
// with some text in it. meanwhile runs before the client can repeat its request.
func (r *clientRig) losingAnswer(text string, meanwhile func()) *bus.Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	livetest.Must(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	var lost atomic.Bool
	relay := func(client net.Conn) {
		defer client.Close()
		daemon, err := net.Dial("tcp", strings.TrimPrefix(r.daemon.Env.NatsURL, "nats://"))
		if err != nil {
			return
		}
		defer daemon.Close()
		go io.Copy(daemon, client) //nolint:errcheck // It ends with the connection.
		for buffer := make([]byte, 64<<10); ; {
			n, err := daemon.Read(buffer)
			if bytes.Contains(buffer[:n], []byte(text)) && !lost.Swap(true) {
				meanwhile()
				return
			}
			if _, _ = client.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	endpoint, _ := json.Marshal(bus.Env{NatsURL: "nats://" + listener.Addr().String()})
	livetest.Must(r.t, os.WriteFile(paths.Under(r.box.BusHome).Endpoint(), endpoint, 0o600))
	c, err := bus.Connect(r.ctx, bus.Options{Home: r.box.BusHome, NoStart: true})
	livetest.Must(r.t, err)
	r.t.Cleanup(c.Close)
	return c
}

func TestAForcedReleaseThatIsRepeatedSparesTheNextHolder(t *testing.T) {
	r := newClientRig(t)
	r.session("next")
	_, err := r.Claim(r.ctx, bus.ClaimRequest{Name: "db", Session: "worker"})
	livetest.Must(t, err)
	c := r.losingAnswer(`"released"`, func() {
		if _, err := r.Claim(r.ctx, bus.ClaimRequest{Name: "db", Session: "next"}); err != nil {
			t.Error(err)
		}
	})
	if answer, err := c.Release(r.ctx, bus.ReleaseRequest{Name: "db", Force: true}); err != nil || !answer.Released {
		t.Errorf("the answer is %+v, %v", answer, err)
	}
	if claims, err := r.Claims(r.ctx); err != nil || len(claims) != 1 || claims[0].Holder != "next" {
		t.Errorf("the claims are %+v, %v", claims, err)
	}
}

func TestAnUnsealThatIsRepeatedSparesTheNextSeal(t *testing.T) {
	r := newClientRig(t)
	c := r.losingAnswer(`"isSealed"`, func() {
		if _, err := r.Seal(r.ctx, "worker"); err != nil {
			t.Error(err)
		}
	})
	if view, err := c.Unseal(r.ctx, "worker"); err != nil || !view.IsSealed {
		t.Errorf("the session is %+v, %v", view, err)
	}
}
