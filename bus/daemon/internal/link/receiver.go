package link

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// sweepPause lets one sweep clear the stream of many packets.
const sweepPause = 500 * time.Millisecond

var errOutOfOrder = errors.New("the message before it has not arrived")

// decrypt decodes msg, if the peer that its subject names has encrypted it for this machine.
func decrypt[T any](l *Link, msg *nats.Msg, into *T) bool {
	l.mu.Lock()
	p := l.member(hubwire.Author(msg.Subject))
	heard := p != nil && !p.Revoked
	l.mu.Unlock()
	if !heard {
		return false
	}
	body, ok := p.channel.Decrypt(msg)
	return ok && json.Unmarshal(body, into) == nil
}

// hearPacket handles a packet as it passes on its way into the stream. If that fails or
// the packet is missed, the sweep that clears the stream handles it.
func (c *connection) hearPacket(msg *nats.Msg) {
	_ = c.receive(msg, 0)
	c.sweepDue.raise()
}

// receive handles a packet once, which has waited for some time in the hub. It returns
// nil if the packet is no longer needed.
func (c *connection) receive(msg *nats.Msg, waited time.Duration) error {
	c.receiving.Lock()
	defer c.receiving.Unlock()
	var in packet
	d := digestOf(msg.Data)
	if c.handled[d] || !decrypt(c.Link, msg, &in) {
		return nil
	}
	if len(c.handled) > backlog {
		clear(c.handled)
	}
	err := c.handle(hubwire.Author(msg.Subject), in, waited)
	c.handled[d] = err == nil
	return err
}

func (c *connection) handle(from bus.Machine, in packet, waited time.Duration) error {
	if err := c.handleTasks(from, in.taskPacket); err != nil {
		return err
	}
	if m := in.Message; m != nil && events.SubjectSafe(m.ID) && events.SubjectSafe(m.Session) {
		_, known := c.Host.Accepted(from, m.ID)
		if _, inOrder := c.Host.Accepted(from, in.After); !known && !inOrder && in.After != "" {
			return errOutOfOrder
		}
		m.TTL -= waited
		r, err := c.Host.Accept(c.ctx, from, *m)
		if err != nil {
			return err
		}
		c.SendReceipt(from, r)
	}
	for _, id := range in.Ask {
		if r, known := c.Host.Accepted(from, id); known {
			c.SendReceipt(from, r)
		} else {
			c.wakeCopier(from, func(e *extras) { e.unknown = append(e.unknown, id) })
		}
	}

	if err := c.handleDoubts(from, in); err != nil {
		return err
	}
	if in.Resend {
		c.wakeCopier(from, func(e *extras) { e.repeat = true })
	}
	if receipts := slices.DeleteFunc(in.Receipts, func(r bus.Receipt) bool { return !wellFormed(r, from) }); len(receipts) > 0 {
		if err := c.Host.Settle(from, receipts, in.Proofs); err != nil {
			return err
		}
	}
	if len(in.Unknown) > 0 {
		return c.Host.Abandon(from, in.Unknown, projections.OwnerForgot)
	}
	return nil
}

// sweep clears this machine's stream, and abandons the messages for machines that are no members any more.
func (c *connection) sweep() {
	// The list is made first: all the receipts of a machine that has left by now are in the stream.
	orphans, lost := c.outboxIDs(c.ownerIsGone), c.orphanedTasks()
	err := c.clearStream()
	if err == nil {
		err = cmp.Or(c.abandon(orphans, projections.OwnerLeft), c.loseTasks(lost), c.raiseDoubts())
	}
	if c.report(sweeping, err); err != nil {
		c.sweepDue.raise()
	}
	sleep(c.ctx, sweepPause)
}

// clearStream handles all that waits in this machine's stream, and then deletes it there.
func (c *connection) clearStream() (err error) {
	c.mu.Lock()
	heard, refuse := c.rosterHeard, !c.revokedMailSwept
	c.revokedMailSwept = heard
	c.mu.Unlock()
	if !heard {
		return errors.New("the hub has not said who its members are")
	}
	// A team's cluster may let a revoked machine go on publishing, so only one sweep logs its messages.
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.revokedMailSwept = c.revokedMailSwept && (err == nil || !refuse)
	}()
	if err := c.Host.RosterHeard(); err != nil {
		return err
	}

	name := hubwire.MessageStream(c.name)
	var stream jetstream.Stream
	var last uint64
	var early []hubwire.Stored
	receive := func(stored hubwire.Stored) error {
		return c.receive(stored.Msg, max(stream.CachedInfo().TimeStamp.Sub(stored.At), 0)) // Both times are by the hub's clock.
	}
	for stored, err := range hubwire.Read(c.ctx, c.nc, name, hubwire.Below(hubwire.MessagePrefix, c.name)) {
		if err == nil && stream == nil {
			stream, err = c.js.Stream(c.ctx, name)
		}
		if err == nil && refuse {
			err = c.refuseRevoked(stored.Msg)
		}
		if err == nil {
			last, err = stored.Seq, receive(stored)
		}
		if errors.Is(err, errOutOfOrder) {
			early = append(early, stored)
		} else if err != nil {
			return err
		}
	}
	if stream == nil {
		return nil
	}

	for count := 0; count != len(early); {
		count = len(early)
		early = slices.DeleteFunc(early, func(stored hubwire.Stored) bool { return receive(stored) == nil })
	}
	if err := stream.Purge(c.ctx, jetstream.WithPurgeSequence(last+1)); err != nil {
		return err
	}
	for _, stored := range early {
		c.wakeCopier(hubwire.Author(stored.Subject), func(e *extras) { e.resend = true })
	}
	return nil
}

// ownerIsGone reports whether the machine that a message was sent to has left, or was revoked.
func (l *Link) ownerIsGone(owner bus.Machine, o Outgoing) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.member(owner)
	return p != nil && p.isHeard() && p.hasLeft() || (p == nil || p.Keys.Login != o.Key) && isRevoked(l.roster, o.Key)
}

// outboxIDs returns, by owner, the ids of the messages in the outbox that match.
func (l *Link) outboxIDs(match func(bus.Machine, Outgoing) bool) map[bus.Machine][]bus.MessageID {
	ids := map[bus.Machine][]bus.MessageID{}
	for owner := range l.Host.Waiting() {
		for _, o := range l.Host.Outbox(owner) {
			if match(owner, o) {
				ids[owner] = append(ids[owner], o.ID)
			}
		}
	}
	return ids
}

func (l *Link) abandon(byOwner map[bus.Machine][]bus.MessageID, cause projections.AbandonCause) (err error) {
	for owner, ids := range byOwner {
		err = cmp.Or(err, l.Host.Abandon(owner, ids, cause))
	}
	return err
}
