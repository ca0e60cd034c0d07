package link

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/events"
)

// post is one message in a machine's mail stream. Any of it may arrive twice, late
// or not at all: the sender asks until it has a final receipt.
type post struct {
	Letter *Message `json:"letter,omitempty"`
	// After is the letter before this one, if the owner had not confirmed that yet.
	// The owner takes no letter ahead of it, whatever the hub has lost.
	After bus.MessageID `json:"after,omitempty"`
	// Ask lists confirmed mail of which the sender wants the present receipts.
	Ask []bus.MessageID `json:"ask,omitempty"`

	Receipts []bus.Receipt `json:"receipts,omitempty"`
	// Unknown lists mail that was asked about, and that the owner no longer has.
	Unknown []bus.MessageID `json:"unknown,omitempty"`
	// Resend: the owner has dropped a letter that came out of order.
	Resend bool `json:"resend,omitempty"`
}

const (
	// askEvery covers a receipt that was lost with no connection ending.
	askEvery = 30 * time.Second
	// maxPost keeps a post within the 1 MiB that a NATS server takes by default.
	maxPost = 900 << 10
	maxIDs  = 1000
)

// Encode returns JSON without the escapes for HTML, as the limit on a body does.
func Encode[T any](value T) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value) // These types always encode.
	return buf.Bytes()
}

// courier posts to one peer over one connection.
type courier struct {
	c   *connection
	p   *peer
	due signal

	// next is guarded by the link's mu.
	next errands

	posted map[bus.MessageID]bool
	// head is the oldest letter that is not confirmed, and has been since a time.
	head        bus.MessageID
	since, asks time.Time
}

// errands are what a courier has to do besides new mail and receipts.
type errands struct {
	repeat, ask, wantResend bool
	unknown                 []bus.MessageID
}

// courier returns the peer's courier, and starts it at first. The caller holds mu,
// and c is the link's connection.
func (c *connection) courier(p *peer) *courier {
	if p.stay.courier == nil {
		k := &courier{c: c, p: p, due: newSignal(), next: errands{ask: true}, posted: map[bus.MessageID]bool{}}
		p.stay.courier = k
		c.tasks.Go(func() { every(c.ctx, beatEvery, k.due, k.round) })
	}
	return p.stay.courier
}

// again makes up for what the peer may have missed or failed to send. The caller holds mu.
func (k *courier) again() {
	k.next.repeat, k.next.ask = true, true
	k.due.raise()
}

// errand changes what a peer's courier has to do, if there is a connection.
func (l *Link) errand(to bus.Machine, change func(*errands)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.peers[to]; p != nil && l.conn != nil {
		k := l.conn.courier(p)
		change(&k.next)
		k.due.raise()
	}
}

// OutboxChanged says that the outbox has new mail for a machine. It never blocks.
func (l *Link) OutboxChanged(to bus.Machine) { l.errand(to, func(*errands) {}) }

// SendReceipt sends a receipt, with its text, to the machine that sent the mail. It never blocks.
func (l *Link) SendReceipt(to bus.Machine, r bus.Receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.peers[to]
	if p == nil || p.owed[r.MessageID].Revision > r.Revision {
		return
	}
	if p.owed[r.MessageID] = r; l.conn != nil {
		l.conn.courier(p).due.raise()
	}
}

func (k *courier) round() {
	c, p := k.c, k.p
	c.mu.Lock()
	next, owed, live := k.next, slices.Collect(maps.Values(p.owed)), p.isLive()
	skip := c.peers[p.Name] != p || p.card.State == left || p.card.State != "" && !p.card.compatible()
	k.next = errands{}
	c.mu.Unlock()
	if skip {
		return
	}

	b := &batch{c: c}
	k.returnReceipts(b, owed)
	for ids := range slices.Chunk(next.unknown, maxIDs) {
		k.post(b, rand.Text(), post{Unknown: ids})
	}
	if next.wantResend {
		k.post(b, "resend", post{Resend: true})
	}
	k.postLetters(b, next, live)
	err := b.wait()
	c.report(chore("storing mail for "+p.Name), err)

	c.mu.Lock()
	if err == nil {
		for _, r := range owed {
			if p.owed[r.MessageID].Revision == r.Revision {
				delete(p.owed, r.MessageID)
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

func (k *courier) post(b *batch, key string, content post) {
	b.add(k.p.channel.Encrypt(hubwire.MessageSubject(k.p.Name, k.c.name, key), Encode(content)))
	b.pace()
}

func (k *courier) postLetters(b *batch, next errands, live bool) {
	outbox := slices.DeleteFunc(k.c.host.Outbox(k.p.Name), func(o Outgoing) bool { return o.Key != k.p.Keys.Login })
	var head, after bus.MessageID
	if i := slices.IndexFunc(outbox, func(o Outgoing) bool { return !o.Confirmed }); i >= 0 {
		head = outbox[i].ID
	}
	stuck := live && head == k.head && time.Since(k.since) >= beatEvery
	if next.repeat || stuck {
		clear(k.posted)
	}
	if head != k.head || stuck {
		k.head, k.since = head, time.Now()
	}

	var confirmed []bus.MessageID
	for _, o := range outbox {
		if o.Confirmed {
			confirmed = append(confirmed, o.ID)
			continue
		}
		if !k.posted[o.ID] {
			k.posted[o.ID] = true
			k.post(b, string(o.ID), post{Letter: &o.Message, After: after})
		}
		after = o.ID
	}
	if head == "" {
		clear(k.posted)
	}

	if next.ask || live && time.Since(k.asks) >= askEvery {
		k.asks = time.Now()
		for ids := range slices.Chunk(confirmed, maxIDs) {
			// The same question waits in the hub only once.
			k.post(b, fmt.Sprintf("ask-%x", digestOf(Encode(ids))), post{Ask: ids})
		}
	}
}

func (k *courier) returnReceipts(b *batch, receipts []bus.Receipt) {
	var group []bus.Receipt
	size := 0
	for _, r := range receipts {
		length := len(Encode(r))
		for ; length > maxPost && len(r.Replies) > 0; length = len(Encode(r)) {
			r.Replies = r.Replies[1:]
		}
		if length > maxPost {
			r.Detail = bus.Text(events.Preview(string(r.Detail)))
		}
		if size += length; size > maxPost && len(group) > 0 {
			k.post(b, rand.Text(), post{Receipts: group})
			group, size = nil, length
		}
		group = append(group, r)
	}
	if len(group) > 0 {
		k.post(b, rand.Text(), post{Receipts: group})
	}
}
