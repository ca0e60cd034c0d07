package e2e

import (
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// proxy stands between one member and every node of its hub, so that a test can cut the link.
type proxy struct {
	// urls are for `join --url`.
	urls string

	mu   sync.Mutex
	down bool
	open map[*proxiedConn]bool
}

// proxiedConn is one connection through the proxy: near is the member'c side, and far the hub'c.
type proxiedConn struct {
	near, far net.Conn
	mute      atomic.Bool
}

func newProxy(t testing.TB, h *hubRig) *proxy {
	p := &proxy{open: map[*proxiedConn]bool{}}
	var urls []string
	var carrying sync.WaitGroup
	t.Cleanup(func() {
		p.cut(false)
		carrying.Wait()
	})
	for _, n := range h.nodes {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		livetest.Must(t, err)
		t.Cleanup(func() { _ = l.Close() })
		urls = append(urls, "tls://"+l.Addr().String())
		carrying.Go(func() {
			for near, err := l.Accept(); err == nil; near, err = l.Accept() {
				carrying.Go(func() { p.carry(near, n.address) })
			}
		})
	}
	p.urls = strings.Join(urls, ",")
	return p
}

func (p *proxy) carry(near net.Conn, address string) {
	defer near.Close()
	far, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer far.Close()
	c := &proxiedConn{near: near, far: far}
	p.mu.Lock()
	down := p.down
	p.open[c] = true
	p.mu.Unlock()
	if !down {
		var other sync.WaitGroup
		other.Go(func() { c.pass(near, far) })
		c.pass(far, near)
		other.Wait()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, c)
}

// pass copies one way. A muted connection passes nothing on, not even its own end.
func (c *proxiedConn) pass(to, from net.Conn) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if c.mute.Load() {
			_, _ = io.Copy(io.Discard, from)
			return
		}
		if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
			_ = to.Close()
			return
		}
	}
}

// cut ends the open connections, silently if so asked, and lets no new one through until restore.
func (p *proxy) cut(silently bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = true
	for c := range p.open {
		if c.mute.Store(silently); !silently {
			_, _ = c.near.Close(), c.far.Close()
		}
	}
}

func (p *proxy) restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = false
}
