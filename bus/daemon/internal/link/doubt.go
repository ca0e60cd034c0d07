package link

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

// raiseDoubts asks, once for each connection, about the messages that this machine has given up without their owners' word.
// After a join it also tells the senders of this machine's messages that they can ask. Only sweep calls it.
func (c *connection) raiseDoubts() error {
	if c.doubtsRaised {
		return nil
	}
	b := &batch{c: c}
	for owner, ids := range c.Host.InDoubt() {
		c.doubt(b, owner, ids)
	}
	if c.HasJoined {
		for _, sender := range c.Host.Correspondents() {
			c.post(b, sender, "back", packet{Back: true})
		}
	}
	err := b.wait()
	c.doubtsRaised = err == nil
	return err
}

func (c *connection) doubt(b *batch, owner bus.Machine, ids []bus.MessageID) {
	for ids := range slices.Chunk(ids, maxIDs) {
		c.post(b, owner, fmt.Sprintf("doubt-%x", digestOf(Encode(ids))), packet{InDoubt: ids})
	}
}

// post adds a packet for a machine to a batch, if that machine is a member.
func (c *connection) post(b *batch, to bus.Machine, key string, content packet) {
	if p := c.peer(to); p != nil {
		b.add(p.channel.Encrypt(hubwire.MessageSubject(to, c.name, key), Encode(content)))
		b.pace()
	}
}

// handleDoubts deals with the part of a packet that is about messages in doubt.
func (c *connection) handleDoubts(from bus.Machine, in packet) error {
	for _, id := range in.InDoubt {
		if r, known := c.Host.ReceiptInDoubt(from, id); known {
			c.SendReceipt(from, r)
		}
	}
	// An owner reports changes only to the name that has sent a message, so a sender with a new name must ask again.
	var again []bus.MessageID
	for _, r := range in.Receipts {
		if !r.State.Final() && r.From.Machine != c.name {
			again = append(again, r.MessageID)
		}
	}
	if len(again) > 0 {
		c.tasks.Go(func() {
			for err := errNotAsked; err != nil && c.ctx.Err() == nil; {
				sleep(c.ctx, beatEvery)
				err = c.askAbout(from, again)
			}
		})
	}
	if in.Back {
		// It may be back under a new name, so it is asked about all. An id is no secret.
		return c.askAbout(from, slices.Concat(slices.Collect(maps.Values(c.Host.InDoubt()))...))
	}
	return nil
}

var errNotAsked = errors.New("it has not been asked yet")

func (c *connection) askAbout(owner bus.Machine, ids []bus.MessageID) error {
	b := &batch{c: c}
	c.doubt(b, owner, ids)
	return b.wait()
}
