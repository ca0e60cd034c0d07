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

// cable stands between one member and every node of its hub, so that a test can cut it.
type cable struct {
	// urls are for `join --url`.
	urls string

	mu   sync.Mutex
	down bool
	open map[*strand]bool
}

// strand is one connection.
type strand struct {
	near, far net.Conn
	mute      atomic.Bool
}

func newCable(t testing.TB, h *hubRig) *cable {
	c := &cable{open: map[*strand]bool{}}
	var urls []string
	var carrying sync.WaitGroup
	t.Cleanup(func() {
		c.cut(false)
		carrying.Wait()
	})
	for _, n := range h.nodes {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		livetest.Must(t, err)
		t.Cleanup(func() { _ = l.Close() })
		urls = append(urls, "tls://"+l.Addr().String())
		carrying.Go(func() {
			for near, err := l.Accept(); err == nil; near, err = l.Accept() {
				carrying.Go(func() { c.carry(near, n.address) })
			}
		})
	}
	c.urls = strings.Join(urls, ",")
	return c
}

func (c *cable) carry(near net.Conn, address string) {
	defer near.Close()
	far, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer far.Close()
	s := &strand{near: near, far: far}
	c.mu.Lock()
	down := c.down
	c.open[s] = true
	c.mu.Unlock()
	if !down {
		var other sync.WaitGroup
		other.Go(func() { s.pass(near, far) })
		s.pass(far, near)
		other.Wait()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, s)
}

// pass copies one way. A mute strand passes nothing on, not even that it has ended.
func (s *strand) pass(to, from net.Conn) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if s.mute.Load() {
			_, _ = io.Copy(io.Discard, from)
			return
		}
		if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
			_ = to.Close()
			return
		}
	}
}

// cut ends the open connections, silently if so asked, and lets no new one through until mend.
func (c *cable) cut(silently bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = true
	for s := range c.open {
		if s.mute.Store(silently); !silently {
			_, _ = s.near.Close(), s.far.Close()
		}
	}
}

func (c *cable) mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = false
}
