package link

import (
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/projections"
)

// A session's private text crosses the hub inside its view, encrypted with its machine's view key.
// The machine gives that key to each member that it accepts, in the heartbeat that greets the member.

// sharedSession is a session as it is published.
type sharedSession struct {
	bus.Session
	// Encrypted is its projections.PrivateText, if it has any.
	Encrypted []byte `json:"encrypted,omitempty"`
}

// announceSession is for upload, which alone changes the view key.
func (c *connection) announceSession(s bus.Session) hubwire.Announcement {
	subject, shared := wire.SessionSubject(s.Machine, s.SessionID), sharedSession{Session: projections.PublicSession(s)}
	if text := projections.PrivateTextOf(s); text != (projections.PrivateText{}) {
		shared.Encrypted = c.viewKey.Encrypt(subject, Encode(text))
	}
	return announce(subject, shared)
}

// currentViewKey changes with the list of accepted machines and with each revocation, so that
// a member that has lost its place cannot read what is published later. The caller holds mu.
func (l *Link) currentViewKey() hubwire.ViewKey {
	var revoked []string
	for _, m := range l.roster {
		if m.Revoked {
			revoked = append(revoked, m.Keys.Login)
		}
	}
	return l.keys.ViewKey(fmt.Sprint(l.hub.AcceptFrom, revoked))
}

// renewViewKey takes up the current view key, and reports whether that is a new one. The accepted
// members are given it before any view needs it.
func (c *connection) renewViewKey() bool {
	c.mu.Lock()
	key := c.currentViewKey()
	isNew := key != c.viewKey
	if c.viewKey = key; isNew {
		for _, p := range c.peers {
			c.giveViewKey(p)
		}
	}
	c.mu.Unlock()
	if isNew {
		c.publishHeartbeat(projections.HeartbeatUp)
	}
	return isNew
}

func viewKeySubject(owner bus.Machine) string { return "view key of " + string(owner) }

// giveViewKey puts the view key in the next heartbeat, if the peer is accepted. The caller holds mu.
func (c *connection) giveViewKey(p *peer) {
	if !projections.Accepts(c.hub.AcceptFrom, p.Name) {
		return
	}
	if c.greeting.ViewKeys == nil {
		c.greeting.ViewKeys = map[bus.Machine][]byte{}
	}
	c.greeting.ViewKeys[p.Name] = p.channel.Encrypt(viewKeySubject(c.name), c.viewKey[:]).Data
}

// takeViewKey takes the view key from a peer's heartbeat, or asks for one that this machine should have. The caller holds mu.
func (c *connection) takeViewKey(p *peer, h heartbeat) {
	given, ok := p.channel.Decrypt(&nats.Msg{Subject: viewKeySubject(p.Name), Data: h.ViewKeys[c.name]})
	if ok && len(given) == len(p.viewKey) && hubwire.ViewKey(given) != p.viewKey {
		p.viewKey, c.unsaved = hubwire.ViewKey(given), true
		for _, view := range p.views {
			if p.decrypt(view) {
				c.show(p, view)
			}
		}
	}
	if h.ViewKeyID != "" && h.ViewKeyID != p.viewKey.ID() && projections.Accepts(h.AcceptFrom, c.name) {
		c.greeting.Asks = append(c.greeting.Asks, p.Name)
	}
}

// decrypt gives a mirrored session its private text, and reports whether the peer's view key could open that.
func (p *peer) decrypt(view *mirrored) bool {
	var text projections.PrivateText
	if plain, ok := p.viewKey.Decrypt(view.Encrypted); !ok || json.Unmarshal(plain, &text) != nil {
		return false
	}
	view.Session, view.Encrypted = text.AddedTo(view.Session), nil
	return true
}
