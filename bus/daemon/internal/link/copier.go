package link

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// packet is one entry in a machine's message stream. Any packet may arrive twice, late
// or not at all: the sender of a message asks until it has a final receipt.
type packet struct {
	Message *Message `json:"letter,omitempty"`
	// After is the message before this one, if the owner had not confirmed that yet.
	// The owner takes no message ahead of it, whatever the hub has lost.
	After bus.MessageID `json:"after,omitempty"`
	// Ask lists confirmed messages whose present receipts the sender wants.
	Ask []bus.MessageID `json:"ask,omitempty"`

	// InDoubt lists messages that the sender has given up, whose receipts it wants if the owner has them.
	InDoubt []bus.MessageID `json:"inDoubt,omitempty"`

	Receipts []bus.Receipt      `json:"receipts,omitempty"`
	Proofs   projections.Proofs `json:"proofs,omitempty"`
	// Back says that the owner has joined the hub, perhaps after a leave.
	Back bool `json:"back,omitempty"`
	// Unknown lists messages that were asked about, and that the owner no longer has.
	Unknown []bus.MessageID `json:"unknown,omitempty"`
	// Resend says that the owner has dropped a message that came out of order.
	Resend bool `json:"resend,omitempty"`

	taskPacket
}

const (
	// askEvery makes up for a receipt that was lost while both connections stood.
	askEvery = 30 * time.Second
	// maxPacket keeps a packet within the 1 MiB that a NATS server takes by default.
	maxPacket = 900 << 10
	maxIDs    = 1000
	// proofSize is what the proof of a receipt adds to a packet, at most.
	proofSize = 128
)

// Encode returns JSON without the escapes for HTML, which is how the limit on a message's body counts.
func Encode[T any](value T) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value) // These types always encode.
	return buf.Bytes()
}

// copier copies the outbox and the receipts for one peer to that peer's message stream on
// the hub. It lasts for one connection, or until the peer is dropped.
type copier struct {
	c    *connection
	p    *peer
	due  signal
	stop context.CancelFunc

	// next is guarded by the link's mu.
	next extras

	copied map[bus.MessageID]bool
	// head is the oldest message that is not confirmed.
	head               bus.MessageID
	headSince, askedAt time.Time
	tasks              taskCopier
}

// extras are what a copier's next round sends besides new messages and receipts.
type extras struct {
	// repeat copies the unconfirmed messages again. The other fields fill those of a packet.
	repeat, ask, resend bool
	unknown             []bus.MessageID
}

// copier returns the peer's copier, and starts it at the first call. The caller holds mu,
// and c is the link's connection.
func (c *connection) copier(p *peer) *copier {
	if p.copier == nil {
		ctx, stop := context.WithCancel(c.ctx)
		k := &copier{c: c, p: p, due: newSignal(), stop: stop, next: extras{ask: true}, copied: map[bus.MessageID]bool{}}
		p.copier = k
		k.due.raise()
		c.tasks.Go(func() { every(ctx, beatEvery, k.due, k.round) })
	}
	return p.copier
}

func (k *copier) activity() activity { return activity("storing messages for " + k.p.Name) }

// again makes up for what the peer may have missed or failed to send. The caller holds mu.
func (k *copier) again() {
	k.next.repeat, k.next.ask, k.p.used = true, true, time.Now()
	k.due.raise()
}

// wakeCopier has a peer's copier run a round, if there is a connection. add may add to the round.
func (l *Link) wakeCopier(to bus.Machine, add func(*extras)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.member(to); p != nil && l.conn != nil {
		if p.depth == unfollowed {
			l.tendDue.raise()
		}
		k := l.conn.copier(p)
		add(&k.next)
		k.due.raise()
	}
}

// OutboxChanged says that the outbox has a new message for a machine. It never blocks.
func (l *Link) OutboxChanged(to bus.Machine) {
	l.wakeCopier(to, func(*extras) {})
	l.routeDue.raise()
}

// AskForReceipts asks a machine for the present receipts of the pending messages that it has from this one. It never blocks.
func (l *Link) AskForReceipts(owner bus.Machine) {
	l.wakeCopier(owner, func(e *extras) { e.ask = true })
}

// SendReceipt sends a receipt, with its text, to the machine that sent the message. It never blocks.
func (l *Link) SendReceipt(to bus.Machine, r bus.Receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.member(to)
	if p == nil || p.receipts[r.MessageID].Revision > r.Revision {
		return
	}
	if p.receipts[r.MessageID] = r; l.conn != nil {
		l.conn.copier(p).due.raise()
	}
}

func (k *copier) round() {
	c, p := k.c, k.p
	c.mu.Lock()
	next, receipts, live := k.next, slices.Collect(maps.Values(p.receipts)), p.isLive()
	// Messages wait until the owner's heartbeat has been read, since it may not be able to take them.
	heard := p.isHeard()
	skip := c.known[p.Name] != p || heard && (p.hasLeft() || p.Last.Incompatible())
	k.next = extras{}
	c.mu.Unlock()
	if skip {
		return
	}

	b := &batch{c: c}
	k.copyReceipts(b, receipts)
	for ids := range slices.Chunk(next.unknown, maxIDs) {
		k.send(b, rand.Text(), packet{Unknown: ids})
	}
	if next.resend {
		k.send(b, "resend", packet{Resend: true})
	}
	var published projections.StoredInHub
	if heard {
		published = k.copyOutbox(b, next, live)
	}
	k.copyOrders(b, next, heard, live)
	reportsStored := k.copyReports(b)
	err := b.wait()
	if err == nil && !live && len(published) > 0 {
		err = c.Host.Locate(published)
	}

	c.mu.Lock()
	if c.known[p.Name] == p {
		c.record(k.activity(), err)
	}
	if err == nil {
		reportsStored()
		for _, r := range receipts {
			if p.receipts[r.MessageID].Revision == r.Revision {
				delete(p.receipts, r.MessageID)
			}
		}
	} else {
		k.again()
	}
	c.mu.Unlock()
	if err != nil {
		sleep(c.ctx, retryPause)
	}
}

func (k *copier) send(b *batch, key string, content packet) {
	b.add(k.p.channel.Encrypt(hubwire.MessageSubject(k.p.Name, k.c.name, key), Encode(content)))
	b.pace()
}

// copyOutbox returns the messages that the owner has not confirmed. The hub has them all once the batch has succeeded.
func (k *copier) copyOutbox(b *batch, next extras, live bool) (published projections.StoredInHub) {
	outbox, err := k.departures()
	if err != nil {
		b.err = err
		return nil
	}
	var head, after bus.MessageID
	if i := slices.IndexFunc(outbox, func(o Outgoing) bool { return !o.Confirmed }); i >= 0 {
		head = outbox[i].ID
	}
	stuck := live && head == k.head && time.Since(k.headSince) >= beatEvery
	if next.repeat || stuck {
		clear(k.copied)
	}
	if head != k.head || stuck {
		k.head, k.headSince = head, time.Now()
	}

	var confirmed []bus.MessageID
	for _, o := range outbox {
		if o.Confirmed {
			confirmed = append(confirmed, o.ID)
			continue
		}
		if !k.copied[o.ID] {
			k.copied[o.ID] = true
			k.send(b, string(o.ID), packet{Message: &o.Message, After: after})
		}
		after, published = o.ID, append(published, o.ID)
	}
	if head == "" {
		clear(k.copied)
	}

	if next.ask || live && time.Since(k.askedAt) >= askEvery {
		k.askedAt = time.Now()
		for ids := range slices.Chunk(confirmed, maxIDs) {
			// The hub keeps one packet for each key, so the same question waits there only once.
			k.send(b, fmt.Sprintf("ask-%x", digestOf(Encode(ids))), packet{Ask: ids})
		}
	}
	return published
}

// copyReceipts groups receipts into packets. A receipt that is too large alone loses its oldest
// replies, and then most of its detail.
func (k *copier) copyReceipts(b *batch, receipts []bus.Receipt) {
	var group []bus.Receipt
	size := 0
	for _, r := range receipts {
		length := len(Encode(r))
		for ; length > maxPacket && len(r.Replies) > 0; length = len(Encode(r)) {
			r.Replies = r.Replies[1:]
		}
		if length > maxPacket {
			r.Detail = bus.Text(events.Preview(string(r.Detail)))
		}
		if size += length + proofSize; size > maxPacket && len(group) > 0 {
			k.send(b, rand.Text(), packet{Receipts: group, Proofs: k.c.Host.Proofs(group)})
			group, size = nil, length
		}
		group = append(group, r)
	}
	if len(group) > 0 {
		k.send(b, rand.Text(), packet{Receipts: group, Proofs: k.c.Host.Proofs(group)})
	}
}
