package link

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// changes are views that wait to be passed on, in order.
type changes struct {
	sessions []bus.Session
	receipts []bus.Receipt
}

func (l *Link) showChanges() {
	l.mu.Lock()
	due := l.changes
	l.changes = changes{}
	l.mu.Unlock()
	if len(due.sessions)+len(due.receipts) > 0 {
		l.Host.Show(due.sessions, due.receipts)
	}
}

// readSigned returns, by subject, the announcements in a stream that match a filter and that keys have signed.
func readSigned(ctx context.Context, nc *nats.Conn, stream, filter string, keys hubwire.PublicKeys) (map[string]hubwire.Announcement, error) {
	found := map[string]hubwire.Announcement{}
	for stored, err := range hubwire.Read(ctx, nc, stream, filter) {
		if err != nil {
			return nil, err
		}
		if a, signed := keys.Verify(stored.Msg); signed {
			found[a.Subject] = a
		}
	}
	return found, nil
}

// readMembers reads the roster, and each member's last heartbeat.
func (c *connection) readMembers() error {
	signed, err := readRoster(c.ctx, c.nc)
	if err != nil {
		return err
	}
	c.hearRoster(signed)

	for stored, err := range hubwire.Read(c.ctx, c.nc, hubwire.ViewsStream, hubwire.HeartbeatPrefix+"*") {
		if err != nil {
			return err
		}
		p, n, signed := c.verify(stored.Msg)
		h, valid := heartbeatIn(n)
		c.mu.Lock()
		if signed && valid && n.Stamp > p.Stamp {
			p.lastHeard, p.beatStamp = lastHeard{h, n.Stamp, stored.At}, n.Stamp
			c.fetchIfBehind(p)
		}
		c.mu.Unlock()
	}
	return nil
}

// fetchIfBehind has a peer's views fetched if they do not match its last heartbeat. The caller holds mu.
func (c *connection) fetchIfBehind(p *peer) {
	if p.contact.fetchWanted = p.Last.State != "" && !p.Last.Incompatible() && p.Last.Digest != p.digest; p.contact.fetchWanted {
		p.fetching = true
		c.fetchDue.raise()
	}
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

func (l *Link) peer(name bus.Machine) *peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.peers[name]
}

func (c *connection) hearAnnouncement(msg *nats.Msg) {
	if msg.Subject == hubwire.RosterSubject {
		c.hearRoster(msg.Data)
		return
	}
	if hubwire.Author(msg.Subject) == c.name {
		c.hearOwn(msg)
		return
	}
	p, n, signed := c.verify(msg)
	if !signed {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.conn != c || c.peers[p.Name] != p:
	case strings.HasPrefix(n.Subject, hubwire.HeartbeatPrefix):
		if h, valid := heartbeatIn(n); valid {
			c.hearHeartbeat(p, h, n.Stamp)
		}
	case n.Stamp <= p.Stamp || p.Last.Incompatible():
	case strings.HasPrefix(n.Subject, wire.SessionPrefix):
		p.Stamp = n.Stamp
		if view := c.mirror(p, n); view != nil {
			view.heard = time.Now()
		}
	default:
		p.Stamp = n.Stamp
		if r, valid := receiptIn(n, p.Name); valid && p.isLive() {
			c.changes.receipts = append(c.changes.receipts, r)
			c.showDue.raise()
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
	view.Session, view.Encrypted, view.Digest, p.views[s.SessionID], l.unsaved = s.Session, s.Encrypted, d, view, true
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
			p.digest = without
		}
	}
	if p.contact.current = p.digest == p.Last.Digest; p.contact.current {
		p.contact.fetches = 0
	} else {
		p.contact.fetchWanted = true
		c.fetchDue.raise()
	}
}

// fetch reads from the hub's stream the views of each peer whose mirror is behind.
func (c *connection) fetch() {
	c.mu.Lock()
	_, failed := c.problems[fetching]
	c.mu.Unlock()
	var err error
	if failed {
		err = c.readMembers()
	}

	c.mu.Lock()
	behind := slices.DeleteFunc(slices.Collect(maps.Values(c.peers)), func(p *peer) bool { return !p.contact.fetchWanted })
	c.mu.Unlock()
	repeated := false
	for i := 0; i < len(behind) && err == nil; i++ {
		var fetches int
		fetches, err = c.fetchPeer(behind[i])
		repeated = repeated || fetches > 1
	}
	if c.report(fetching, err); err != nil {
		c.fetchDue.raise()
	}
	if err != nil || repeated {
		sleep(c.ctx, retryPause)
	}
}

// fetchPeer reads one peer's views, and returns how many fetches in a row have left the mirror behind.
func (c *connection) fetchPeer(p *peer) (int, error) {
	began := time.Now()
	fetched, err := readSigned(c.ctx, c.nc, hubwire.ViewsStream, hubwire.Below(wire.SessionPrefix, p.Name), p.Keys)
	if err != nil {
		return 0, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Broadcast()
	if p.contact.fetchWanted, p.fetching = false, false; c.conn != c || c.peers[p.Name] != p || p.contact.current {
		return 0, nil
	}
	for id, view := range p.views {
		if view.missing = view.heard.Before(began); !view.missing {
			delete(fetched, wire.SessionSubject(p.Name, id))
		}
	}
	for _, n := range fetched {
		c.mirror(p, n)
	}
	live := p.isLive()
	if live && p.Stamp == p.beatStamp {
		c.compare(p)
		c.updateReach(p)
	}
	if !live || p.contact.current {
		return 0, nil
	}
	if p.contact.fetches++; p.contact.fetches == 1 {
		c.greeting.Asks = append(c.greeting.Asks, p.Name)
	} else {
		c.greeting.Doubts = append(c.greeting.Doubts, p.Name)
	}
	p.contact.fetchWanted = false
	c.beatDue.raise()
	return p.contact.fetches, nil
}
