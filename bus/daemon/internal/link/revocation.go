package link

import (
	"encoding/json"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// enforceRoster has the host act on the revocations in a roster. It comes before the link adopts that roster, so
// nothing from a revoked key is taken after it, and nothing from a new key with the same name before it.
func (c *connection) enforceRoster(signed []byte) error {
	roster, err := c.Membership.Hub.Roster(signed)
	if err != nil {
		return nil //nolint:nilerr // What the hub has not signed revokes nobody.
	}
	c.receiving.Lock()
	defer c.receiving.Unlock()
	for i, m := range roster {
		if m.Revoked && !m.Observer && !c.Host.HasRevoked(m.Keys.Login) {
			replaced := c.shutOut(roster, i)
			if err := c.Host.Revoke(projections.MemberRevoked{Machine: m.Name, Key: m.Keys.Login, Replaced: replaced}); err != nil {
				return err
			}
		}
	}
	return nil
}

// shutOut stops hearing the revoked member at an index of a roster, and ends its requests. It reports whether another
// member has been heard under that name: one that this link has known, or an earlier one that never gave the name up.
func (c *connection) shutOut(roster hubwire.Roster, index int) (replaced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := roster[index].Name
	holder, held := roster.Find(name)
	known, _ := c.roster.Find(name)
	if held && holder.Name == name && (known.Keys.Login == holder.Keys.Login || slices.ContainsFunc(roster[:index], holderOf(holder))) {
		return true
	}
	if p := c.member(name); p != nil {
		p.Revoked = true
	}
	for key, s := range c.serving {
		if key.peer == name {
			s.cancel()
		}
	}
	c.revokedMailSwept = false
	return false
}

func holderOf(m hubwire.Member) func(hubwire.Member) bool {
	return func(other hubwire.Member) bool { return other.Keys.Login == m.Keys.Login }
}

// refuseRevoked gives a receipt to a message that a revoked machine has left in this machine's stream.
func (c *connection) refuseRevoked(msg *nats.Msg) error {
	from := hubwire.Author(msg.Subject)
	c.mu.Lock()
	roster := c.roster
	c.mu.Unlock()
	for _, m := range roster {
		if !m.Revoked || m.Name != from {
			continue
		}
		var in packet
		body, ok := c.keys.Channel(m.Keys).Decrypt(msg)
		if ok && json.Unmarshal(body, &in) == nil && in.Message != nil && events.SubjectSafe(in.Message.ID) && events.SubjectSafe(in.Message.Session) {
			return c.Host.Refuse(c.ctx, from, *in.Message)
		}
	}
	return nil
}
