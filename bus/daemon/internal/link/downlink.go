package link

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// news is what has changed on the other machines since the host was last told.
type news struct {
	sessions []bus.Session
	receipts []bus.Receipt
}

func (l *Link) passNews() {
	l.mu.Lock()
	n := l.news
	l.news = news{}
	l.mu.Unlock()
	if len(n.sessions)+len(n.receipts) > 0 {
		l.host.Show(n.sessions, n.receipts)
	}
}

// adoptRoster takes a member list if it is the hub's and newer, and reports whether
// it is at least as new as the one held. The caller holds mu.
func (l *Link) adoptRoster(signed []byte) bool {
	roster, err := l.opts.Membership.Hub.Roster(signed)
	if err != nil || roster.Version() <= l.roster.Version() {
		return err == nil && roster.Version() == l.roster.Version()
	}
	l.roster, l.signedRoster, l.unsaved = roster, signed, true
	before := l.peers
	l.peers = map[bus.Machine]*peer{}
	for _, m := range roster.Active() {
		switch p := before[m.Name]; {
		case m.Observer || m.Name == l.name:
		case p != nil && p.Keys.Login == m.Keys.Login:
			l.peers[m.Name] = p
			delete(before, m.Name)
		default:
			l.peers[m.Name] = &peer{Member: m, channel: l.keys.Channel(m.Keys), views: map[bus.SessionID]*mirrored{}, owed: map[bus.MessageID]bus.Receipt{}}
		}
	}
	for _, revoked := range before {
		revoked.stay = stay{}
		l.judge(revoked)
	}
	l.broadcast()
	return true
}

// hearRoster takes what is on the roster's subject, and puts the newest list back
// if that is something else.
func (c *connection) hearRoster(signed []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.adoptRoster(signed) && c.signedRoster != nil {
		_ = c.nc.Publish(hubwire.RosterSubject, c.signedRoster) // Every member does so, and every connection.
	}
	if isRevoked(c.roster, c.public.Login) {
		c.end(c.opts.Membership.revoked())
	}
	c.sweepDue.raise()
}

// readMembers learns who the members are, and what each said last.
func (c *connection) readMembers() error {
	var signed []byte
	for stored, err := range hubwire.Read(c.ctx, c.nc, hubwire.ViewsStream, hubwire.RosterSubject) {
		if err != nil {
			return err
		}
		signed = stored.Data
	}
	c.hearRoster(signed)

	for stored, err := range hubwire.Read(c.ctx, c.nc, hubwire.ViewsStream, hubwire.HeartbeatPrefix+"*") {
		if err != nil {
			return err
		}
		p, n, signed := c.verify(stored.Msg)
		k, valid := cardIn(n)
		c.mu.Lock()
		if signed && valid && n.Stamp > p.stamp {
			p.stamp, p.card, p.cardStamp, p.heard = n.Stamp, k, n.Stamp, stored.At
			p.stay.fetchWanted = k.compatible() && k.Digest != p.digest
			p.fetching = p.fetching || p.stay.fetchWanted
			c.fetchDue.raise()
		}
		c.mu.Unlock()
	}
	return nil
}

// verify returns the notice in msg, if the peer that its subject names has signed it.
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

func (c *connection) hearNotice(msg *nats.Msg) {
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
		if k, valid := cardIn(n); valid {
			c.hearCard(p, k, n.Stamp)
		}
	case n.Stamp <= p.stamp || p.card.State != "" && !p.card.compatible():
	case strings.HasPrefix(n.Subject, wire.SessionPrefix):
		p.stamp = n.Stamp
		if view := c.mirror(p, n); view != nil {
			view.heard = time.Now()
		}
	default:
		var r bus.Receipt
		if p.stamp = n.Stamp; p.isLive() && json.Unmarshal(n.Body, &r) == nil && wellFormed(r, p.Name) && n.Subject == wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID) {
			c.news.receipts = append(c.news.receipts, r)
			c.newsDue.raise()
		}
	}
}

// mirror applies a session's view, and returns it unless it is forgotten or no view.
// The caller holds mu.
func (l *Link) mirror(p *peer, n hubwire.Announcement) *mirrored {
	var s bus.Session
	if json.Unmarshal(n.Body, &s) != nil || s.Machine != p.Name || !events.SubjectSafe(s.SessionID) || n.Subject != wire.SessionSubject(p.Name, s.SessionID) {
		return nil
	}
	view, d := p.views[s.SessionID], digestOf(n.Body)
	if view == nil {
		view = &mirrored{}
	}
	if view.stray = false; view.digest == d && !n.Forgotten {
		return view
	}
	_, held := p.views[s.SessionID]
	p.digest += d - view.digest
	view.Session, view.digest, p.views[s.SessionID], l.unsaved = s, d, view, true
	if !held {
		l.saveDue.raise()
	}
	if held || !n.Forgotten {
		l.show(p, view)
	}
	l.broadcast()
	if n.Forgotten {
		p.forget(view)
		return nil
	}
	return view
}

func (p *peer) forget(view *mirrored) {
	p.digest -= view.digest
	delete(p.views, view.SessionID)
}

// compare holds the mirror against the peer's latest card, and has the difference
// fetched. The caller holds mu.
func (c *connection) compare(p *peer) {
	if p.digest != p.card.Digest {
		without := p.digest
		for _, view := range p.views {
			if view.stray {
				without -= view.digest
			}
		}
		for _, view := range p.views {
			if view.stray && without == p.card.Digest {
				p.forget(view)
			}
		}
	}
	if p.stay.current = p.digest == p.card.Digest; p.stay.current {
		p.stay.fetches = 0
	} else {
		p.stay.fetchWanted = true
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
	var behind []*peer
	for _, p := range c.peers {
		if p.stay.fetchWanted {
			behind = append(behind, p)
		}
	}
	c.mu.Unlock()
	inVain := false
	for _, p := range behind {
		if err == nil {
			var fetches int
			fetches, err = c.fetchPeer(p)
			inVain = inVain || fetches > 1
		}
	}
	if c.report(fetching, err); err != nil {
		c.fetchDue.raise()
	}
	if err != nil || inVain {
		sleep(c.ctx, retryPause)
	}
}

// fetchPeer returns how often in a row the peer has now been fetched to no end.
func (c *connection) fetchPeer(p *peer) (int, error) {
	began := time.Now()
	fetched := map[string]hubwire.Announcement{}
	for stored, err := range hubwire.Read(c.ctx, c.nc, hubwire.ViewsStream, hubwire.Below(wire.SessionPrefix, p.Name)) {
		if err != nil {
			return 0, err
		}
		if n, signed := p.Keys.Verify(stored.Msg); signed {
			fetched[n.Subject] = n
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.broadcast()
	if p.stay.fetchWanted, p.fetching = false, false; c.conn != c || c.peers[p.Name] != p || p.stay.current {
		return 0, nil
	}
	for id, view := range p.views {
		if view.stray = view.heard.Before(began); !view.stray {
			delete(fetched, wire.SessionSubject(p.Name, id))
		}
	}
	for _, n := range fetched {
		c.mirror(p, n)
	}
	if !p.isLive() {
		return 0, nil
	}
	if p.stamp == p.cardStamp {
		c.compare(p)
		c.judge(p)
	}
	if p.stay.current {
		return 0, nil
	}
	if p.stay.fetches++; p.stay.fetches == 1 {
		c.greeting.Asks = with(c.greeting.Asks, p.Name)
	} else {
		c.greeting.Doubts = with(c.greeting.Doubts, p.Name)
	}
	p.stay.fetchWanted = false
	c.beatDue.raise()
	return p.stay.fetches, nil
}
