package link

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/projections"
)

const (
	// beatPause merges the heartbeats that many changes call for at once.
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
	// Awaited has the machines of the other members' sessions in Waits.
	Awaited map[bus.SessionID]bus.Machine `json:"awaited,omitempty"`
	// Sessions counts the views that Digest covers.
	Sessions int `json:"sessions"`
	// UpFor is the age of the connection.
	UpFor time.Duration `json:"upFor"`
}

// signer puts a machine's announcements in one order.
type signer struct {
	sync.Mutex
	stamp hubwire.Stamp
	// digest covers the views that have been published, of so many sessions. Both are right once ready is set.
	digest   digest
	sessions int
	ready    bool
}

// next returns a new stamp. The caller holds the signer until it has published what has that stamp.
func (s *signer) next() hubwire.Stamp {
	s.stamp = max(s.stamp+1, hubwire.Stamp(time.Now().UnixMicro()))
	return s.stamp
}

// sign stamps and signs an announcement. The caller holds the signer until it has published the result.
func (c *connection) sign(a hubwire.Announcement) *nats.Msg {
	a.Stamp = c.signer.next()
	return c.keys.Sign(a)
}

func (c *connection) beat() {
	c.publishHeartbeat(projections.HeartbeatUp)
	sleep(c.ctx, beatPause)
}

// heartbeat returns one that lacks what the signer knows.
func (c *connection) heartbeat(state projections.HeartbeatState) heartbeat {
	h := heartbeat{Instance: c.instance, Connection: c.id, Heartbeat: projections.Heartbeat{
		Machine: c.name, State: state, Version: c.Version, Home: c.Membership.Home,
		Protocol: projections.HubProtocol, OldestProtocol: projections.OldestHubProtocol,
	}}
	if state != projections.HeartbeatLeft {
		h.Waiting, h.Waits, h.Workload = c.Host.Waiting(), c.Host.Waits(), c.Host.Workload()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	h.AcceptFrom, h.TasksFrom, h.ViewKeyID = c.hub.AcceptFrom, c.hub.TasksFrom, c.viewKey.ID()
	h.Awaited, h.UpFor = c.ownersOf(h.Waits), time.Since(c.began)
	return h
}

func (c *connection) publishHeartbeat(state projections.HeartbeatState) {
	h := c.heartbeat(state)
	c.signer.Lock()
	defer c.signer.Unlock()
	h.Digest, h.Sessions = c.signer.digest, c.signer.sessions
	_ = c.nc.PublishMsg(c.sign(announce(hubwire.HeartbeatSubject(c.name), h))) // It fails only on a connection that is ending.
}

// sayGoodbye spares the other machines the wait for the lease to end.
func (c *connection) sayGoodbye() {
	c.mu.Lock()
	state := c.goodbye
	c.mu.Unlock()
	c.publishHeartbeat(state)
	c.saidGoodbye.Store(c.nc.FlushTimeout(time.Second) == nil)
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

// hearHeartbeat takes a peer's heartbeat that has just arrived on its subject. The caller holds mu.
func (c *connection) hearHeartbeat(p *peer, h heartbeat, stamp hubwire.Stamp) {
	if stamp > p.Stamp {
		c.takeHeartbeat(p, h, stamp)
	}
	lacksKey := h.ViewKeyID != "" && h.ViewKeyID != p.viewKey.ID() && projections.Accepts(h.AcceptFrom, c.name)
	if h.Usable() && (p.contact.proven != h.Connection || lacksKey) {
		c.greet(p, false)
	}
}

// takeHeartbeat makes a heartbeat the peer's last. The caller holds mu.
func (c *connection) takeHeartbeat(p *peer, h heartbeat, stamp hubwire.Stamp) {
	p.setLast(lastHeard{h, stamp, time.Now()})
	p.contact.absent = !h.Usable()
	switch {
	case p.hasLeft():
		c.sweepDue.raise()
	case p.isLive() && p.depth >= views:
		c.compare(p)
	}
	c.updateReach(p)
	c.changed.Broadcast()
}
