package link

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// fetchers is how many machines are read from the hub at once.
const fetchers = 16

// signedAt is an announcement, and when the hub stored it.
type signedAt struct {
	hubwire.Announcement
	at time.Time
}

// readSigned returns, by subject, the announcements in a stream that match a filter and that keys have signed.
func readSigned(ctx context.Context, nc *nats.Conn, stream, filter string, keys hubwire.PublicKeys) (map[string]signedAt, error) {
	found := map[string]signedAt{}
	for stored, err := range hubwire.Read(ctx, nc, stream, filter) {
		if err != nil {
			return nil, err
		}
		if a, signed := keys.Verify(stored.Msg); signed {
			found[a.Subject] = signedAt{a, stored.At}
		}
	}
	return found, nil
}

// readMembers reads the roster.
func (c *connection) readMembers() error {
	signed, err := readRoster(c.ctx, c.nc)
	if err == nil {
		c.hearRoster(signed)
	}
	return err
}

// verify returns the announcement in msg, if the peer that its subject names has signed it.
func (c *connection) verify(msg *nats.Msg) (*peer, hubwire.Announcement, bool) {
	p := c.peer(hubwire.Author(msg.Subject))
	if p == nil {
		return nil, hubwire.Announcement{}, false
	}
	n, signed := p.Keys.Verify(msg)
	return p, n, signed
}

func (c *connection) hearAnnouncement(msg *nats.Msg) {
	p, n, signed := c.verify(msg)
	if !signed {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.conn != c || c.known[p.Name] != p || p.depth == unfollowed:
	case strings.HasPrefix(n.Subject, hubwire.HeartbeatPrefix):
		if h, valid := heartbeatIn(n); valid {
			c.hearHeartbeat(p, h, n.Stamp)
		}
	case n.Stamp <= p.Stamp || p.depth < views:
	case strings.HasPrefix(n.Subject, wire.SessionPrefix):
		p.Stamp = n.Stamp
		if view := c.mirror(p, n); view != nil {
			view.heard = time.Now()
		}
	default:
		p.Stamp = n.Stamp
		if r, valid := receiptIn(n, p.Name); valid && (p.isLive() || p.isHeard() && r.Revision > p.relayed[r.MessageID]) {
			c.relayReceipt(p, r)
		}
	}
}

func receiptIn(a hubwire.Announcement, owner bus.Machine) (r bus.Receipt, valid bool) {
	err := json.Unmarshal(a.Body, &r)
	return r, err == nil && wellFormed(r, owner) && a.Subject == wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID)
}

// mirror applies the view in a peer's announcement, and returns its mirror. It returns nil if
// the view is malformed or its session is forgotten. The caller holds mu.
func (l *Link) mirror(p *peer, n hubwire.Announcement) *mirrored {
	var s sharedSession
	if json.Unmarshal(n.Body, &s) != nil || s.Machine != p.Name || !events.SubjectSafe(s.SessionID) || n.Subject != wire.SessionSubject(p.Name, s.SessionID) {
		return nil
	}
	view, held := p.views[s.SessionID]
	if !held {
		view = &mirrored{}
		l.saveDue.raise()
	}
	d := digestOf(n.Body)
	if view.missing = false; view.Digest == d && !n.Forgotten {
		return view
	}
	p.digest += d - view.Digest
	view.Session, view.Encrypted, view.Digest, p.views[s.SessionID], p.unsaved = s.Session, s.Encrypted, d, view, true
	p.decrypt(view)
	if held || !n.Forgotten {
		l.show(p, view)
	}
	l.changed.Broadcast()
	if n.Forgotten {
		p.digest -= d
		delete(p.views, s.SessionID)
		return nil
	}
	return view
}

// compare checks the mirror against the digest in the peer's last heartbeat. It drops the missing
// views if they account for the whole difference, and else has the views fetched. The caller holds mu.
func (c *connection) compare(p *peer) {
	if p.digest != p.Last.Digest {
		without := p.digest
		for _, view := range p.views {
			if view.missing {
				without -= view.Digest
			}
		}
		if without == p.Last.Digest {
			maps.DeleteFunc(p.views, func(_ bus.SessionID, view *mirrored) bool { return view.missing })
			p.digest, p.unsaved = without, true
		}
	}
	if p.contact.current = p.digest == p.Last.Digest; p.contact.current {
		p.contact.fetches = 0
	} else {
		p.contact.fetchWanted = true
		c.fetchDue.raise()
	}
}

// fetch reads from the hub's stream what is known there of each peer that has begun to be followed, or whose mirror is behind.
func (c *connection) fetch() {
	c.mu.Lock()
	_, failed := c.problems[fetching]
	behind := slices.DeleteFunc(slices.Collect(maps.Values(c.known)), func(p *peer) bool { return !p.contact.fetchWanted })
	c.mu.Unlock()
	var err error
	if failed {
		err = c.readMembers()
	}

	var repeated atomic.Bool
	reads, ctx := errgroup.WithContext(c.ctx)
	reads.SetLimit(fetchers)
	for _, p := range behind {
		reads.Go(func() error {
			fetches, err := c.fetchPeer(ctx, p)
			if fetches > 1 {
				repeated.Store(true)
			}
			return err
		})
	}
	err = cmp.Or(reads.Wait(), err)
	if c.report(fetching, err); err != nil {
		c.fetchDue.raise()
	}
	if err != nil || repeated.Load() {
		sleep(c.ctx, retryPause)
	}
}

// fetchPeer reads one peer's last heartbeat unless the peer has given it, and its views unless they are not followed or
// match that heartbeat. It returns how many fetches in a row have left the mirror behind.
func (c *connection) fetchPeer(ctx context.Context, p *peer) (fetches int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Broadcast()
	contactBegan := p.contact.began
	// read lets go of mu meanwhile, and reports whether what it has found is still of use.
	read := func(filter string) (found map[string]signedAt, ok bool) {
		c.mu.Unlock()
		found, err = readSigned(ctx, c.nc, hubwire.ViewsStream, filter, p.Keys)
		c.mu.Lock()
		ok = c.conn == c && c.known[p.Name] == p && p.depth > unfollowed && p.contact.began.Equal(contactBegan)
		p.contact.tried = p.contact.tried || ok && err != nil
		return found, ok && err == nil
	}

	if subject := hubwire.HeartbeatSubject(p.Name); !p.isHeard() {
		found, ok := read(subject)
		if !ok {
			return 0, err
		}
		stored := found[subject]
		if h, valid := heartbeatIn(stored.Announcement); valid && stored.Stamp > p.Stamp && p.contact.proven == "" {
			p.setLast(lastHeard{h, stored.Stamp, stored.at})
		}
	}
	if p.depth >= views && !p.contact.current && !p.hasLeft() && (p.Last.State == "" || p.Last.Digest != p.digest) {
		began := time.Now()
		found, ok := read(hubwire.Below(wire.SessionPrefix, p.Name))
		if !ok {
			return 0, err
		}
		if p.depth >= views && !p.contact.current {
			fetches = c.takeFetched(p, found, began)
		}
	}

	if !p.isHeard() && p.copier != nil {
		p.copier.again()
	}
	if p.contact.fetchWanted, p.contact.tried, p.contact.read = false, true, true; p.hasLeft() {
		c.sweepDue.raise()
	} else if fetches == 0 && p.depth >= views && p.isLive() && !p.contact.current {
		c.greet(p, false) // The views that have arrived since the last heartbeat are to be compared with a new one.
	}
	return fetches, nil
}

// takeFetched mirrors the views whose reading began at a time, and returns how many fetches
// in a row have left the mirror behind. The caller holds mu.
func (c *connection) takeFetched(p *peer, fetched map[string]signedAt, began time.Time) int {
	for id, view := range p.views {
		if view.missing = view.heard.Before(began); !view.missing {
			delete(fetched, wire.SessionSubject(p.Name, id))
		}
	}
	for _, n := range fetched {
		c.mirror(p, n.Announcement)
	}
	live := p.isLive()
	if live && p.Stamp == p.beatStamp {
		c.compare(p)
		c.updateReach(p)
	}
	if !live || p.contact.current {
		return 0
	}
	p.contact.fetches++
	c.greet(p, p.contact.fetches > 1)
	return p.contact.fetches
}
