package link

import (
	"encoding/json"
	"fmt"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/projections"
)

// A session's private text crosses the hub inside its view, encrypted with its machine's view key.
// The machine gives that key to each member that it accepts, in the answer to the member's greeting.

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

// renewViewKey takes up the current view key, and reports whether that is a new one. The heartbeat
// that names it has the accepted members that follow this machine ask for it.
func (c *connection) renewViewKey() bool {
	c.mu.Lock()
	key := c.currentViewKey()
	isNew := key != c.viewKey
	c.viewKey = key
	c.mu.Unlock()
	if isNew {
		c.publishHeartbeat(projections.HeartbeatUp)
	}
	return isNew
}

// takeViewKey takes a key that a peer has given, and reads what it opens. The caller holds mu.
func (l *Link) takeViewKey(p *peer, key hubwire.ViewKey) {
	if key == (hubwire.ViewKey{}) || key == p.viewKey {
		return
	}
	p.viewKey = key
	p.cacheLater()
	for _, view := range p.views {
		if p.decrypt(view) {
			l.show(p, view)
		}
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
