package link

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

// seekQuorum ends a connection to a node that is cut off from the hub's other nodes, which no ping shows.
// It stays while no other node is better, since the members of a hub without a quorum still hear each other.
func (c *connection) seekQuorum() {
	c.mu.Lock()
	m, fails := c.Membership, len(c.problems) > 0
	c.mu.Unlock()
	here := c.nc.ConnectedUrl()
	others := slices.DeleteFunc(slices.Clone(m.Address.URLs), func(url string) bool { return url == here })
	if !fails || len(others) == 0 || m.reachesLeader(c.ctx, c.nc) {
		return
	}
	for _, url := range others {
		m.Address.URLs = []string{url}
		nc, err := m.dial(c.ctx)
		if err != nil {
			continue
		}
		// This node is asked again, since an election may just have ended.
		isBetter := m.reachesLeader(c.ctx, nc) && !m.reachesLeader(c.ctx, c.nc)
		if nc.Close(); isBetter {
			c.mu.Lock()
			c.nextNode = url
			c.mu.Unlock()
			c.end(fmt.Errorf("%s is cut off from the hub's other nodes", here))
			return
		}
	}
}

// reachesLeader reports whether a node is in touch with a leader of this machine's stream.
func (m *Membership) reachesLeader(ctx context.Context, nc *nats.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	js, err := jetstream.New(nc)
	if err != nil {
		return false
	}
	stream, err := js.Stream(ctx, hubwire.MessageStream(m.Name))
	if err != nil {
		return false
	}
	cluster := stream.CachedInfo().Cluster
	return cluster == nil || cluster.Leader != ""
}

// dialNode connects to the node that seekQuorum has just found, or else to any.
func (l *Link) dialNode(ctx context.Context, options ...nats.Option) (*nats.Conn, error) {
	l.mu.Lock()
	m := l.Membership
	if l.nextNode != "" {
		m.Address.URLs, l.nextNode = []string{l.nextNode}, ""
	}
	l.mu.Unlock()
	return m.dial(ctx, options...)
}
