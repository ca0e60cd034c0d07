package link

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// sweepPause lets one sweep clear the stream of many posts.
const sweepPause = 500 * time.Millisecond

// inbox has posts handled one at a time. A post is handled as it passes on its way
// into the stream, and the sweep that clears the stream finds those that did not.
type inbox struct {
	sync.Mutex
	// handled holds the digests of posts that the next sweep need not handle again.
	handled map[digest]bool
}

var errOutOfOrder = errors.New("the letter before it has not arrived")

// arrival is a post that its sender has sealed.
type arrival struct {
	post
	from bus.Machine
}

func (c *connection) open(msg *nats.Msg) (arrival, bool) {
	p := c.peer(hubwire.Author(msg.Subject))
	if p == nil {
		return arrival{}, false
	}
	a := arrival{from: p.Name}
	body, sealed := p.channel.Decrypt(msg)
	return a, sealed && json.Unmarshal(body, &a.post) == nil
}

func (c *connection) hearMail(msg *nats.Msg) {
	defer c.sweepDue.raise()
	a, sealed := c.open(msg)
	if !sealed || c.handle(a) != nil {
		return
	}
	c.inbox.Lock()
	defer c.inbox.Unlock()
	if c.inbox.handled == nil || len(c.inbox.handled) > backlog {
		c.inbox.handled = map[digest]bool{}
	}
	c.inbox.handled[digestOf(msg.Data)] = true
}

func (c *connection) wasHandled(msg *nats.Msg) bool {
	d := digestOf(msg.Data)
	c.inbox.Lock()
	defer c.inbox.Unlock()
	defer delete(c.inbox.handled, d)
	return c.inbox.handled[d]
}

// handle returns nil once the post is no longer needed.
func (c *connection) handle(a arrival) error {
	c.inbox.Lock()
	defer c.inbox.Unlock()
	if letter := a.Letter; letter != nil && events.SubjectSafe(letter.ID) && events.SubjectSafe(letter.Session) {
		_, known := c.host.Accepted(a.from, letter.ID)
		if _, inOrder := c.host.Accepted(a.from, a.After); !known && !inOrder && a.After != "" {
			return errOutOfOrder
		}
		r, err := c.host.Accept(c.ctx, a.from, *letter)
		if err != nil {
			return err
		}
		c.SendReceipt(a.from, r)
	}
	for _, id := range a.Ask {
		if r, known := c.host.Accepted(a.from, id); known {
			c.SendReceipt(a.from, r)
		} else {
			c.errand(a.from, func(e *errands) { e.unknown = append(e.unknown, id) })
		}
	}

	if a.Resend {
		c.errand(a.from, func(e *errands) { e.repeat = true })
	}
	if receipts := slices.DeleteFunc(a.Receipts, func(r bus.Receipt) bool { return !wellFormed(r, a.from) }); len(receipts) > 0 {
		if err := c.host.Settle(a.from, receipts); err != nil {
			return err
		}
	}
	if len(a.Unknown) > 0 {
		return c.host.Abandon(a.from, a.Unknown, projections.OwnerForgot)
	}
	return nil
}

func (c *connection) sweep() {
	// Whoever has gone by now has nothing more on its way than the stream holds.
	parted := c.parted()
	err := c.clearStream()
	for _, part := range parted {
		if err == nil {
			err = c.host.Abandon(part.machine, part.ids, projections.OwnerLeft)
		}
	}
	if c.report(sweeping, err); err != nil {
		c.sweepDue.raise()
	}
	sleep(c.ctx, sweepPause)
}

// clearStream handles all that waits in this machine's stream, and then deletes it there.
func (c *connection) clearStream() error {
	c.mu.Lock()
	blind := c.roster == nil
	c.mu.Unlock()
	if blind {
		return errors.New("the hub has not said who its members are")
	}

	name := hubwire.MessageStream(c.name)
	var stream jetstream.Stream
	var last uint64
	var early []arrival
	for stored, err := range hubwire.Read(c.ctx, c.nc, name, hubwire.Below(hubwire.MessagePrefix, c.name)) {
		if err == nil && stream == nil {
			stream, err = c.stream(name)
		}
		if err != nil {
			return err
		}
		last = stored.Seq
		a, sealed := c.open(stored.Msg)
		if !sealed || c.wasHandled(stored.Msg) {
			continue
		}
		if a.Letter != nil {
			// Both times are the hub's.
			a.Letter.TTL -= max(stream.CachedInfo().TimeStamp.Sub(stored.At), 0)
		}
		if err := c.handle(a); errors.Is(err, errOutOfOrder) {
			early = append(early, a)
		} else if err != nil {
			return err
		}
	}
	if stream == nil {
		return nil
	}

	for count := 0; count != len(early); {
		count = len(early)
		early = slices.DeleteFunc(early, func(a arrival) bool { return c.handle(a) == nil })
	}
	ctx, cancel := context.WithTimeout(c.ctx, storeTimeout)
	defer cancel()
	if err := stream.Purge(ctx, jetstream.WithPurgeSequence(last+1)); err != nil {
		return err
	}
	for _, a := range early {
		c.errand(a.from, func(e *errands) { e.wantResend = true })
	}
	return nil
}

func (c *connection) stream(name string) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(c.ctx, storeTimeout)
	defer cancel()
	return c.js.Stream(ctx, name)
}

// parting is mail for a machine that is no longer a member.
type parting struct {
	machine bus.Machine
	ids     []bus.MessageID
}

func (c *connection) parted() []parting {
	var parted []parting
	for machine := range c.host.Waiting() {
		c.mu.Lock()
		p, roster := c.peers[machine], c.roster
		hasLeft := p != nil && p.card.State == left
		c.mu.Unlock()
		part := parting{machine: machine}
		for _, o := range c.host.Outbox(machine) {
			if hasLeft || (p == nil || p.Keys.Login != o.Key) && isRevoked(roster, o.Key) {
				part.ids = append(part.ids, o.ID)
			}
		}
		if len(part.ids) > 0 {
			parted = append(parted, part)
		}
	}
	return parted
}
