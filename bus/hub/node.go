package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/metrics"
	"github.com/ccbus/ccbus/projections"
)

const (
	// syncSubject carries the member list between nodes, and from the commands to
	// them. A node answers a command once it enforces the list.
	syncSubject = "ccbus.hub.sync"
	adminInbox  = "_CCBUS_HUB"

	syncEvery = 2 * time.Second
	// retryEvery paces a node that waits for its peers or for its streams.
	retryEvery = 250 * time.Millisecond
)

// syncMessage is what passes on syncSubject, and the answer to it.
type syncMessage struct {
	// Node names the sender, and is empty if that is a command.
	Node      string                  `json:"node,omitempty"`
	Roster    json.RawMessage         `json:"roster"`
	Addresses hubwire.SignedAddresses `json:"addresses,omitempty"`
}

// node keeps a running server's users and streams in step with the member list.
type node struct {
	layout
	dir     Dir
	log     *slog.Logger
	options *server.Options
	server  *server.Server

	mu     sync.Mutex
	roster hubwire.Roster
	// informed says that the node has had another node's list. Until then it lets no
	// member in, because it may have been down during a revocation.
	informed bool
}

// withUsers returns the server's options with the keys that may connect.
func (n *node) withUsers(roster hubwire.Roster, informed bool) *server.Options {
	o := n.options.Clone()
	o.Nkeys = []*server.NkeyUser{{Nkey: n.Secret.Keys().Public().Login}}
	if !informed {
		return o
	}
	for _, m := range roster.Active() {
		p := m.Permissions()
		o.Nkeys = append(o.Nkeys, &server.NkeyUser{Nkey: m.Keys.Login, Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: p.Publish}, Subscribe: &server.SubjectPermission{Allow: p.Subscribe},
		}})
	}
	return o
}

func (n *node) run(ctx context.Context, ready func(Serving)) error {
	keys := n.Secret.Keys()
	nc, err := nats.Connect("", nats.InProcessServer(n.server), nats.Nkey(keys.Public().Login, keys.Login.Sign),
		nats.CustomInboxPrefix(adminInbox), nats.Timeout(time.Minute), nats.MaxReconnects(-1), nats.ReconnectWait(retryEvery))
	if err != nil {
		return err
	}
	defer nc.Close()
	if _, err := nc.Subscribe(syncSubject, n.hear); err != nil {
		return err
	}
	if !n.clustered() {
		if err := n.dir.provision(ctx, nc, n.identity, n.current()); err != nil && ctx.Err() == nil {
			return err
		}
	}
	serving := Serving{Listen: n.Listen, URLs: n.Address.URLs, Dir: n.dir}
	if n.Metrics != "" {
		monitor, err := metrics.Listen(n.Metrics, func() projections.Measurement { return n.measure(ctx, nc) })
		if err != nil {
			return fmt.Errorf("%w; give --metrics another address, or off", err)
		}
		defer monitor.Close()
		serving.Metrics = bus.Text(monitor.URL)
	}
	ready(serving)

	var background sync.WaitGroup
	background.Go(func() { repeat(ctx, func() bool { return n.share(nc) }) })
	var lastProblem string
	repeat(ctx, func() bool {
		// Asking a cluster that is still forming would only wait for the time-out.
		if !n.server.JetStreamIsLeader() {
			return false
		}
		err := n.dir.provision(ctx, nc, n.identity, n.current())
		if err != nil && ctx.Err() == nil && err.Error() != lastProblem {
			lastProblem = err.Error()
			n.log.Warn("the hub's streams are not ready", "cause", err)
		}
		return err == nil
	})
	background.Wait()
	return nil
}

// repeat calls step until ctx ends: every syncEvery, or every retryEvery while step is not done.
func repeat(ctx context.Context, step func() (done bool)) {
	for {
		wait := retryEvery
		if step() {
			wait = syncEvery
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

func (n *node) current() hubwire.Roster {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.roster
}

// share enforces any change that a command has written to disk, and sends the list to the other nodes.
func (n *node) share(nc *nats.Conn) (informed bool) {
	if err := n.adopt(nil, false); err != nil {
		n.log.Error("cannot apply the member list", "cause", err)
	}
	if n.clustered() {
		_ = nc.Publish(syncSubject, n.message()) // The next round repeats it.
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.informed
}

func (n *node) message() []byte {
	addresses, _ := n.dir.mergeAddresses(n.identity, "") // The leader's provision reports a folder that cannot be read.
	data, _ := json.Marshal(syncMessage{Node: n.name(n.index), Roster: n.Secret.Keys().SignRoster(n.current()), Addresses: addresses})
	return data
}

func (n *node) hear(msg *nats.Msg) {
	var heard syncMessage
	if json.Unmarshal(msg.Data, &heard) != nil || heard.Node == n.name(n.index) {
		return
	}
	roster, err := n.key().Roster(heard.Roster)
	if err != nil {
		return
	}
	if _, err := n.dir.mergeAddresses(n.identity, heard.Addresses); err != nil {
		n.log.Error("cannot save the hub's addresses", "cause", err)
	}
	if err := n.adopt(roster, heard.Node != ""); err != nil {
		n.log.Error("cannot apply the member list", "cause", err)
	} else if strings.HasPrefix(msg.Reply, adminInbox+".") {
		_ = msg.Respond(n.message()) // The command names each node that it has not heard from.
	}
}

// adopt merges changes into the member list, and disconnects whoever is no longer on it.
func (n *node) adopt(changes hubwire.Roster, fromPeer bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	merged, err := n.dir.merge(n.identity, n.roster.Merge(changes))
	if err != nil || merged.Version() == n.roster.Version() && (n.informed || !fromPeer) {
		return err
	}
	if err := n.server.ReloadOptions(n.withUsers(merged, n.informed || fromPeer)); err != nil {
		return err
	}
	n.roster, n.informed = merged, n.informed || fromPeer
	n.log.Info("the member list is in force", "members", len(merged.Active()))
	return nil
}
