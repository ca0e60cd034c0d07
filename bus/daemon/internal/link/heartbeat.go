package link

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/projections"
)

const (
	// beatPause merges the heartbeats that many machines ask for at once.
	beatPause    = 50 * time.Millisecond
	probeTimeout = 2 * time.Second
)

// heartbeat is what a machine publishes of itself, every beatEvery and whenever one is due.
type heartbeat struct {
	projections.Heartbeat
	Waits projections.Waits `json:"waits,omitempty"`
	// Digest covers every session view that the machine has published before this heartbeat.
	Digest digest `json:"digest,string"`
	// Instance identifies the run of its daemon, and Connection its connection to the hub.
	Instance   string `json:"instance"`
	Connection string `json:"connection"`
	// ViewKeyID names the key with which the machine encrypts its sessions' private text.
	ViewKeyID string `json:"viewKeyId,omitempty"`
	greeting
}

// greeting is what a heartbeat says to particular machines.
type greeting struct {
	// Greets lists connections that the sender has just heard of. A heartbeat that holds
	// the reader's own connection cannot be a replay, so no clock is needed to trust it.
	Greets []string `json:"greets,omitempty"`
	// Asks lists machines that are to send a heartbeat now.
	Asks []bus.Machine `json:"asks,omitempty"`
	// Doubts lists machines whose views on the hub do not match their digest.
	Doubts []bus.Machine `json:"doubts,omitempty"`
	// ViewKeys has the sender's view key, encrypted for each of some machines.
	ViewKeys map[bus.Machine][]byte `json:"viewKeys,omitempty"`
}

// signer puts a machine's announcements in one order.
type signer struct {
	sync.Mutex
	stamp hubwire.Stamp
	// digest covers the views that have been published.
	digest digest
}

// sign stamps and signs an announcement. The caller holds the signer until it has published the result.
func (c *connection) sign(a hubwire.Announcement) *nats.Msg {
	c.signer.stamp = max(c.signer.stamp+1, hubwire.Stamp(time.Now().UnixMicro()))
	a.Stamp = c.signer.stamp
	return c.keys.Sign(a)
}

func (c *connection) beat() {
	c.publishHeartbeat(projections.HeartbeatUp)
	sleep(c.ctx, beatPause)
}

func (c *connection) publishHeartbeat(state projections.HeartbeatState) {
	h := heartbeat{Instance: c.instance, Connection: c.id, Heartbeat: projections.Heartbeat{
		Machine: c.name, State: state, Version: c.Version, Home: c.Membership.Home,
		Protocol: projections.HubProtocol, OldestProtocol: projections.OldestHubProtocol,
	}}
	if state != projections.HeartbeatLeft {
		h.Waiting, h.Waits = c.Host.Waiting(), c.Host.Waits()
	}
	c.mu.Lock()
	h.AcceptFrom, h.ViewKeyID, h.greeting, c.greeting = c.hub.AcceptFrom, c.viewKey.ID(), c.greeting, greeting{}
	h.TasksFrom = c.hub.TasksFrom
	c.mu.Unlock()

	c.signer.Lock()
	defer c.signer.Unlock()
	h.Digest = c.signer.digest
	_ = c.nc.PublishMsg(c.sign(announce(hubwire.HeartbeatSubject(c.name), h))) // It fails only on a connection that is ending.
}

// sayGoodbye spares the other machines the wait for the lease to end.
func (c *connection) sayGoodbye() {
	c.mu.Lock()
	state := c.goodbye
	c.mu.Unlock()
	c.publishHeartbeat(state)
	_ = c.nc.FlushTimeout(time.Second)
}

func heartbeatIn(a hubwire.Announcement) (h heartbeat, valid bool) {
	// A later protocol may give a field another type. The other fields still decode.
	err := json.Unmarshal(a.Body, &h)
	return h, (err == nil || errors.As(err, new(*json.UnmarshalTypeError))) && h.State != ""
}

// checkAlone asks whether another daemon is on the hub under this machine's name. The server says at
// once that nobody listens, unless an earlier connection was cut silently; then the probe times out.
func (c *connection) checkAlone() error {
	channel, subject := c.keys.Channel(c.public), hubwire.CallSubject(c.name, c.name)
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
	defer cancel()
	nonce := rand.Text()
	answer, err := c.nc.RequestMsgWithContext(ctx, channel.Encrypt(subject, []byte(nonce)))
	if err != nil {
		return context.Cause(c.ctx)
	}
	if body, ok := channel.Decrypt(answer); ok && string(body) == nonce {
		return projections.ErrSecondCopy
	}
	return nil
}

func (c *connection) answerProbe(msg *nats.Msg) {
	channel := c.keys.Channel(c.public)
	if nonce, ok := channel.Decrypt(msg); ok {
		_ = c.nc.PublishMsg(channel.Encrypt(msg.Reply, nonce)) // If this is lost, hearOwn finds the second copy.
	}
}

// hearHeartbeat takes a peer's heartbeat that has just arrived. The caller holds mu.
func (c *connection) hearHeartbeat(p *peer, h heartbeat, stamp hubwire.Stamp) {
	if slices.Contains(h.Greets, c.id) && !slices.Contains(p.contact.proven, h.Connection) {
		p.contact.proven = append(p.contact.proven, h.Connection)
		p.Stamp = stamp - 1 // The peer's clock may have been set back since its last connection.
		c.copier(p).again()
	}
	if h.Usable() && (p.contact.greeted != h.Connection || slices.Contains(h.Asks, c.name) || slices.Contains(h.Doubts, c.name)) {
		p.contact.greeted = h.Connection
		c.greeting.Greets = append(c.greeting.Greets, h.Connection)
		c.giveViewKey(p)
		c.beatDue.raise()
	}
	if stamp <= p.Stamp {
		return
	}
	if slices.Contains(h.Doubts, c.name) {
		c.wantAudit()
	}
	c.takeViewKey(p, h)
	known := p.Last.Connection == h.Connection
	p.lastHeard, p.beatStamp = lastHeard{h, stamp, time.Now()}, stamp
	switch {
	case p.hasLeft():
		c.sweepDue.raise()
	case p.isLive():
		c.compare(p)
	case h.Usable() && known:
		// The heartbeat in which the peer greeted this connection was lost.
		c.greeting.Asks = append(c.greeting.Asks, p.Name)
	}
	c.updateReach(p)
}
