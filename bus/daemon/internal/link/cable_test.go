package link_test

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// cabled is a member whose link to the hub the test can cut.
type cabled struct {
	*machine
	url string

	mu         sync.Mutex
	down, mute bool
	open       []net.Conn
}

func (r *rig) cabled(name bus.Machine, accept ...bus.Machine) *cabled {
	r.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	c := &cabled{machine: r.alone(), url: "tls://" + listener.Addr().String()}
	var carrying sync.WaitGroup
	r.t.Cleanup(func() {
		_ = listener.Close()
		c.set(true, false)
		carrying.Wait()
	})
	carrying.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", r.address)
			c.mu.Lock()
			switch {
			case err != nil:
				_ = near.Close()
			case c.down:
				_, _ = near.Close(), far.Close()
			default:
				c.open = append(c.open, near, far)
				carrying.Go(func() { c.pass(near, far) })
				carrying.Go(func() { c.pass(far, near) })
			}
			c.mu.Unlock()
		}
	})
	c.token = r.invite(name)
	c.rejoin(accept...)
	return c
}

// cabledPair is pair, with links that can be cut.
func cabledPair(t *testing.T) (home, away *cabled, worker *claudesim.Session) {
	t.Helper()
	r := newRig(t)
	home, away = r.cabled("home"), r.cabled("away", "home")
	return home, away, away.session("worker", home.machine)
}

func (c *cabled) rejoin(accept ...bus.Machine) {
	c.t.Helper()
	_, err := c.Join(c.ctx, bus.JoinRequest{Token: c.token, AcceptFrom: accept, URLs: []string{c.url}})
	c.must(err)
}

func (c *cabled) pass(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
		c.mu.Lock()
		mute := c.mute
		c.mu.Unlock()
		if mute {
			return len(data), nil
		}
		return to.Write(data)
	}), from)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (c *cabled) set(down, mute bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !mute {
		for _, conn := range c.open {
			_ = conn.Close()
		}
		c.open = nil
	}
	c.down, c.mute = down, mute
}

// silence drops all traffic, and tells neither end.
func (c *cabled) silence() { c.set(true, true) }

// cut returns once the machine knows that its link is down, and mend once it is up again.
func (c *cabled) cut() {
	c.t.Helper()
	c.set(true, false)
	c.awaitLink(bus.LinkDown)
}

func (c *cabled) mend() {
	c.t.Helper()
	c.set(false, false)
	c.awaitLink(bus.LinkUp)
}

func (c *cabled) awaitLink(state bus.LinkState) {
	c.t.Helper()
	livetest.WaitFor(c.t, "the link to be "+string(state), func() bool {
		status, err := c.Status(c.ctx)
		return err == nil && status.Hub.Link == state
	})
}

// awaitReceipt waits until this machine has a receipt that meets a condition.
func (m *machine) awaitReceipt(id bus.MessageID, what string, met func(bus.Receipt) bool) (r bus.Receipt) {
	m.t.Helper()
	livetest.WaitFor(m.t, "the message to be "+what, func() bool {
		var err error
		r, err = m.Receipt(m.ctx, id)
		return err == nil && met(r)
	})
	return r
}

// handOver sends a message to the worker, and returns once its sender knows that the owner has it.
func (m *machine) handOver(body string) bus.Receipt {
	m.t.Helper()
	return m.awaitReceipt(m.send(bus.Message{To: "worker", Body: body}).MessageID, "with its owner", func(r bus.Receipt) bool { return r.Generation != 0 })
}
