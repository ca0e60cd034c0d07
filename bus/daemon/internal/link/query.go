package link

import (
	"context"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Members lists the hub's machines by name. The entry of this machine lacks its count of sessions.
func (l *Link) Members(ctx context.Context) []bus.Member {
	var others []*projections.MemberFacts
	for _, facts := range l.Presence(ctx) {
		others = append(others, &facts)
	}
	waiting := l.Host.Waiting()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hub.Members(others, waiting)
}

// RecipientKey returns the key of a machine for which a message can be stored.
func (l *Link) RecipientKey(machine bus.Machine) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.hub.CheckRecipient(machine, l.member(machine).facts()); err != nil {
		return "", err
	}
	return l.member(machine).Keys.Login, nil
}

// Reach returns nil if a machine is online, and else says why it is not. It does not wait: a machine
// that is not followed is out of reach at first, and is heard from then on for as long as this is asked again.
func (l *Link) Reach(machine bus.Machine) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renew(need{machine, heartbeats})
	return l.hub.CheckReach(machine, l.member(machine).facts())
}

// Knows reports whether a name is another member's.
func (l *Link) Knows(machine bus.Machine) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.isMember(machine)
}

// IsFormerMember reports whether a machine is known to be no member any more. That it has left is known only while it is followed.
func (l *Link) IsFormerMember(machine bus.Machine) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.member(machine)
	return p == nil && l.roster != nil || p != nil && p.isHeard() && p.hasLeft()
}

// mirrors yields the sessions of the followed machines that have not left, as last heard. The caller holds mu.
func (l *Link) mirrors(yield func(*bus.Session) bool) {
	for _, p := range l.known {
		for _, view := range p.views {
			if p.depth >= views && !p.hasLeft() && !yield(&view.Session) {
				return
			}
		}
	}
}

// rendered returns a session of mirrors as it is shown here. The caller holds mu.
func (l *Link) rendered(s *bus.Session) bus.Session {
	p := l.known[s.Machine]
	return p.render(p.views[s.SessionID])
}

// Sessions returns the sessions of the machines that are followed, in no order. Unless gone is
// set, it leaves out the sessions that were gone when last heard of.
func (l *Link) Sessions(gone bool) (sessions []bus.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := range l.mirrors {
		if gone || !projections.IsGone(s) {
			sessions = append(sessions, l.rendered(s))
		}
	}
	return sessions
}

// Matching is projections.Resolve over the followed machines' sessions, as they were last heard of.
func (l *Link) Matching(query string) []bus.Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := projections.Resolve(l.mirrors, query)
	for i := range found {
		found[i] = l.rendered(&found[i])
	}
	return found
}

// Current returns a followed machine's session, or the session that has replaced it after any /clear.
func (l *Link) Current(at events.Address) (bus.Session, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.known[at.Machine]
	if p == nil || p.depth < views || p.views[at.Session] == nil || p.hasLeft() {
		return bus.Session{}, false
	}
	view := p.views[at.Session]
	// The views come from another machine, and may lead in a circle.
	for steps := 0; steps < len(p.views) && p.views[view.SupersededBy] != nil; steps++ {
		view = p.views[view.SupersededBy]
	}
	return p.render(view), true
}

// OwnerOf returns the machine that has a session, if that is followed.
func (l *Link) OwnerOf(id bus.SessionID) (bus.Machine, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ownerOf(id)
}

func (l *Link) ownerOf(id bus.SessionID) (bus.Machine, bool) {
	for _, p := range l.known {
		if p.depth >= views && p.views[id] != nil {
			return p.Name, true
		}
	}
	return "", false
}

// CatchUp waits briefly until the mirror of a session is as new as a view that its
// owner has given, and returns the session as it is shown here.
func (l *Link) CatchUp(ctx context.Context, given bus.Session) bus.Session {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	given.IsRemote = true
	l.await(ctx, func() bool {
		p := l.known[given.Machine]
		if p == nil || p.depth < views || p.views[given.SessionID] == nil || p.views[given.SessionID].Revision < given.Revision {
			return false
		}
		given = p.render(p.views[given.SessionID])
		return true
	})
	return given
}

// Receipts returns, without text, the latest receipt that the hub has with an id from
// each other machine. The list is empty while the hub is out of reach.
func (l *Link) Receipts(ctx context.Context, id bus.MessageID) (receipts []bus.Receipt) {
	l.mu.Lock()
	c := l.conn
	l.mu.Unlock()
	if c == nil || !events.SubjectSafe(id) {
		return nil
	}
	for stored, err := range hubwire.Read(ctx, c.nc, hubwire.ReceiptsStream, wire.ReceiptSubject("*", "*", id)) {
		if err != nil {
			break
		}
		if p, a, signed := c.verify(stored.Msg); signed {
			if r, valid := receiptIn(a, p.Name); valid {
				receipts = append(slices.DeleteFunc(receipts, func(older bus.Receipt) bool { return older.Machine == p.Name }), r)
			}
		}
	}
	return receipts
}
