package link

import (
	"context"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

// This file passes other machines' views and receipts on to the host's subscribers, for as long as there are any.

const (
	// lookEvery is how soon a subscriber is noticed that has not called Relay.
	lookEvery = 500 * time.Millisecond
	// maxRelayed bounds the receipts of one machine that are remembered as passed on.
	maxRelayed = 1024
)

// changes are views that wait to be passed on, in order.
type changes struct {
	sessions []bus.Session
	receipts []bus.Receipt
}

// toShow is what the host has not been told yet.
type toShow struct {
	// withdrawn are the machines that are no longer relayed. That comes before the changes.
	withdrawn []bus.Machine
	changes
	// stirred means that a mirror has changed, relayed or not.
	stirred bool
}

// Relay has the host shown some machines' views from now on, for as long as it has subscribers for them, and returns
// once it has been. Unless since is zero, it is also shown their receipts that have changed since. No names means every machine.
func (l *Link) Relay(ctx context.Context, since time.Time, machines ...bus.Machine) {
	defer l.follow(ctx, relayed, machines)()
	if !since.IsZero() {
		l.relayStored(ctx, since, machines)
	}
	l.showChanges()
}

// serveSubscribers relays the machines that the host's subscribers listen to, until ctx ends.
func (l *Link) serveSubscribers(ctx context.Context) {
	// looked is when the last look began that had a connection, which was through.
	var through *connection
	looked := time.Now()
	look := func() {
		l.mu.Lock()
		c, since := l.conn, looked
		l.mu.Unlock()
		reconnected := c != nil && c != through
		if reconnected && through != nil {
			since = since.Add(-lease) // The last connection may have been dead for that long before it ended.
		}
		if c != nil {
			through, looked = c, time.Now()
		}
		var unserved []bus.Machine
		for _, name := range l.Host.Watched(ctx) {
			l.mu.Lock()
			if reconnected || l.needs[need{name, relayed}] == nil && l.needs[need{bus.Everyone, relayed}] == nil {
				unserved = append(unserved, name)
			}
			l.renew(need{name, relayed})
			l.mu.Unlock()
		}
		if slices.Contains(unserved, bus.Everyone) {
			l.Relay(ctx, since)
		} else if len(unserved) > 0 {
			l.Relay(ctx, since, unserved...)
		}
	}
	look()
	every(ctx, lookEvery, nil, look)
}

// relayStored passes on the receipts that the hub has stored since a time of this machine's clock.
func (l *Link) relayStored(ctx context.Context, since time.Time, machines []bus.Machine) {
	l.mu.Lock()
	c := l.conn
	l.mu.Unlock()
	if c == nil {
		return
	}
	stream, err := c.js.Stream(ctx, hubwire.MessageStream(l.name))
	if err != nil {
		return // The sweep reports a hub that does not answer.
	}
	from, filter := stream.CachedInfo().TimeStamp.Add(-time.Since(since)), wire.ReceiptPrefix+">"
	if len(machines) == 1 {
		filter = hubwire.Below(wire.ReceiptPrefix, machines[0])
	}
	for stored, err := range hubwire.ReadSince(ctx, c.nc, hubwire.ReceiptsStream, filter, from) {
		if err != nil {
			l.Logger.Warn("cannot read the other machines' earlier receipts", "cause", err)
			return
		}
		if len(machines) > 0 && !slices.Contains(machines, hubwire.Author(stored.Subject)) {
			continue
		}
		if p, n, signed := c.verify(stored.Msg); signed {
			l.mu.Lock()
			if r, valid := receiptIn(n, p.Name); valid && r.Revision > p.relayed[r.MessageID] {
				l.relayReceipt(p, r)
			}
			l.mu.Unlock()
		}
	}
}

// relayReceipt passes a receipt on, if its owner is relayed. The caller holds mu.
func (l *Link) relayReceipt(p *peer, r bus.Receipt) {
	if p.depth < relayed {
		return
	}
	if p.relayed == nil || len(p.relayed) >= maxRelayed {
		p.relayed = map[bus.MessageID]uint64{}
	}
	p.relayed[r.MessageID], l.toShow.receipts = r.Revision, append(l.toShow.receipts, r)
	l.showDue.raise()
}

// show gives a view a new revision, and has the host told. The caller holds mu.
func (l *Link) show(p *peer, view *mirrored) {
	view.Shown = max(view.Shown+1, uint64(time.Now().UnixMilli()))
	l.relay(p, view)
}

// relay passes a view on, if its owner is relayed. Either way the host's waits are woken. The caller holds mu.
func (l *Link) relay(p *peer, view *mirrored) {
	if l.toShow.stirred = true; p.depth == relayed {
		l.toShow.sessions = append(l.toShow.sessions, p.render(view))
	}
	l.showDue.raise()
}

// withdraw has the host told that a peer's views are no longer kept up. The caller holds mu.
func (l *Link) withdraw(p *peer) {
	due := &l.toShow
	due.sessions = slices.DeleteFunc(due.sessions, func(s bus.Session) bool { return s.Machine == p.Name })
	due.receipts = slices.DeleteFunc(due.receipts, func(r bus.Receipt) bool { return r.Machine == p.Name })
	due.withdrawn, p.relayed = append(due.withdrawn, p.Name), nil
	for _, view := range p.views {
		view.supersede()
	}
	l.showDue.raise()
}

// supersede gives a view a revision above the one with which the host withdraws it.
func (view *mirrored) supersede() { view.Shown = max(view.Shown+2, uint64(time.Now().UnixMilli())) }

func (l *Link) showChanges() {
	l.showing.Lock()
	defer l.showing.Unlock()
	l.mu.Lock()
	due := l.toShow
	l.toShow = toShow{}
	// A withdrawal that has failed is tried again, and a machine that is relayed by then is shown anew after it.
	for _, p := range l.known {
		if len(l.unwithdrawn) == 0 {
			break
		}
		if p.depth == relayed && (slices.Contains(l.unwithdrawn, p.Name) || slices.Contains(l.unwithdrawn, bus.Everyone)) {
			for _, view := range p.views {
				view.supersede()
				due.sessions, due.stirred = append(due.sessions, p.render(view)), true
			}
		}
	}
	l.mu.Unlock()
	due.withdrawn, l.unwithdrawn = slices.Compact(slices.Sorted(slices.Values(append(due.withdrawn, l.unwithdrawn...)))), nil
	if len(due.withdrawn) > 0 {
		if err := l.Host.Withdraw(due.withdrawn); err != nil {
			l.Logger.Warn("cannot withdraw the views of machines that are no longer followed", "cause", err)
			l.unwithdrawn = due.withdrawn
		}
	}
	if due.stirred || len(due.receipts) > 0 {
		l.Host.Show(due.sessions, due.receipts)
	}
}
