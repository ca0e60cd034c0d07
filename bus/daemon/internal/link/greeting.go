package link

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/projections"
)

// A member greets each machine that it begins to follow, on a subject that only that machine hears. The answer has the
// greeting's nonce, so it cannot be a replay, and no clock is needed to trust it. It also sets the stamp that later announcements must pass.

// greeting is the Body of a call that greets.
type greeting struct {
	// Doubts says that the reader's views on the hub do not match its digest.
	Doubts bool `json:"doubts,omitempty"`
}

// welcome is the Body of the answer.
type welcome struct {
	Heartbeat heartbeat     `json:"heartbeat"`
	Stamp     hubwire.Stamp `json:"stamp"`
	// ViewKey is given to a machine that is accepted.
	ViewKey hubwire.ViewKey `json:"viewKey,omitzero"`
}

// listenTo subscribes to what a peer's depth takes, and to nothing else of it. If that is more
// than before, nothing that was heard counts as current any more. The caller holds mu.
func (c *connection) listenTo(p *peer, more bool) {
	var subjects []string
	if p.depth >= heartbeats {
		subjects = append(subjects, hubwire.HeartbeatSubject(p.Name))
	}
	if p.depth >= views {
		subjects = append(subjects, hubwire.Below(wire.SessionPrefix, p.Name), hubwire.Below(wire.ReceiptPrefix, p.Name))
	}
	// Both fail only on a connection that is ending.
	for len(p.subscriptions) > len(subjects) {
		last := len(p.subscriptions) - 1
		_ = p.subscriptions[last].Unsubscribe()
		p.subscriptions = p.subscriptions[:last]
	}
	for _, subject := range subjects[len(p.subscriptions):] {
		subscription, _ := c.nc.ChanSubscribe(subject, c.heard)
		p.subscriptions = append(p.subscriptions, subscription)
	}
	switch {
	case p.depth == unfollowed:
		if p.contact = (contact{}); p.copier != nil {
			p.copier.due.raise() // It may have held receipts back for what was heard of the peer.
		}
	case more:
		p.contact = contact{began: time.Now(), fetchWanted: true}
		c.greet(p, false)
		c.fetchDue.raise()
	}
}

// absencePrefix begins the subjects on which the server says that nobody has heard a greeting.
func (c *connection) absencePrefix() string { return hubwire.InboxPrefix(c.name) + ".absent." }

// greet asks a peer for a heartbeat. If that is lost, the peer's next heartbeat leads to another try. The caller holds mu.
func (c *connection) greet(p *peer, doubts bool) {
	if p.contact.absent = false; p.contact.nonce == "" {
		p.contact.nonce = rand.Text()
	}
	msg := p.channel.Encrypt(hubwire.CallSubject(p.Name, c.name), Encode(call{Kind: greets, ID: p.contact.nonce, For: p.Last.Connection, Body: Encode(greeting{doubts})}))
	msg.Reply = c.absencePrefix() + string(p.Name)
	_ = c.nc.PublishMsg(msg)
}

// hearAbsence spares the callers their wait. Anybody can have the server say this, so it changes nothing else.
func (c *connection) hearAbsence(msg *nats.Msg) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.known[bus.Machine(strings.TrimPrefix(msg.Subject, c.absencePrefix()))]; p != nil && p.contact.nonce != "" {
		p.contact.absent = true
		c.changed.Broadcast()
	}
}

// answerGreeting sends a heartbeat to one machine, in its place among this machine's announcements.
func (c *connection) answerGreeting(from bus.Machine, m call) {
	var g greeting
	if json.Unmarshal(m.Body, &g) != nil {
		return
	}
	w := welcome{Heartbeat: c.heartbeat(projections.HeartbeatUp)}
	c.mu.Lock()
	p := c.member(from)
	if projections.Accepts(c.hub.AcceptFrom, from) && c.viewKey == c.currentViewKey() {
		w.ViewKey = c.viewKey
	}
	if g.Doubts && m.For == c.id {
		c.wantAudit()
	}
	c.mu.Unlock()

	c.signer.Lock()
	defer c.signer.Unlock()
	// Until the digest covers the views there is no answer. The first heartbeat then has the other machine greet again.
	if p != nil && c.signer.ready {
		w.Heartbeat.Digest, w.Heartbeat.Sessions, w.Stamp = c.signer.digest, c.signer.sessions, c.signer.next()
		_ = c.nc.PublishMsg(p.channel.Encrypt(hubwire.CallSubject(from, c.name), Encode(call{Kind: welcomes, ID: m.ID, Body: Encode(w)})))
	}
}

// hearWelcome takes the answer to a greeting.
func (c *connection) hearWelcome(from bus.Machine, m call) {
	var w welcome
	valid := json.Unmarshal(m.Body, &w) == nil && w.Heartbeat.Usable()
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.known[from]
	if !valid || c.conn != c || p == nil || p.contact.nonce == "" || p.contact.nonce != m.ID {
		return
	}
	if p.contact.proven != w.Heartbeat.Connection && p.copier != nil {
		p.copier.again()
	}
	p.contact.nonce, p.contact.absent, p.contact.proven = "", false, w.Heartbeat.Connection
	c.takeViewKey(p, w.ViewKey)
	// The stamp may be lower than the last, if the peer's clock has been set back since its last connection.
	c.takeHeartbeat(p, w.Heartbeat, w.Stamp)
}
