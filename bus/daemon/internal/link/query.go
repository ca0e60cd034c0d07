package link

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// mirrors yields the sessions of the machines that have not left. The caller holds mu.
func (l *Link) mirrors() iter.Seq2[*peer, *mirrored] {
	return func(yield func(*peer, *mirrored) bool) {
		for _, p := range l.peers {
			for _, view := range p.views {
				if p.card.State != left && !yield(p, view) {
					return
				}
			}
		}
	}
}

// Sessions returns the sessions of the other machines, in no order. Unless gone is
// set, it leaves out those that their machine last called so.
func (l *Link) Sessions(gone bool) (sessions []bus.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p, view := range l.mirrors() {
		if gone || view.ExecutionState != bus.Gone {
			sessions = append(sessions, p.render(view))
		}
	}
	return sessions
}

// Matching is projections.Resolve over the other machines' sessions, as they were last heard of.
func (l *Link) Matching(query string) []bus.Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := projections.Resolve(func(yield func(*bus.Session) bool) {
		for _, view := range l.mirrors() {
			if !yield(&view.Session) {
				return
			}
		}
	}, query)
	for i, s := range found {
		p := l.peers[s.Machine]
		found[i] = p.render(p.views[s.SessionID])
	}
	return found
}

// Current returns the session that goes on, after any /clear, for one of another machine.
func (l *Link) Current(at events.Address) (bus.Session, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.peers[at.Machine]
	if p == nil || p.views[at.Session] == nil || p.card.State == left {
		return bus.Session{}, false
	}
	view := p.views[at.Session]
	// The bound is for views that lead in a circle.
	for steps := 0; steps < len(p.views) && p.views[view.SupersededBy] != nil; steps++ {
		view = p.views[view.SupersededBy]
	}
	return p.render(view), true
}

// CatchUp waits briefly until the mirror of a session is as new as a view that its
// owner has given, and returns the session as it is shown here.
func (l *Link) CatchUp(ctx context.Context, given bus.Session) bus.Session {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	given.IsRemote = true
	l.await(ctx, func() bool {
		p := l.peers[given.Machine]
		if p == nil || p.views[given.SessionID] == nil || p.views[given.SessionID].Revision < given.Revision {
			return false
		}
		given = p.render(p.views[given.SessionID])
		return true
	})
	return given
}

// Receipts returns, without text, what the hub has of other machines under an id: for
// each machine the latest. It is empty while the hub is out of reach.
func (l *Link) Receipts(ctx context.Context, id bus.MessageID) (receipts []bus.Receipt) {
	l.mu.Lock()
	c := l.conn
	l.mu.Unlock()
	if c == nil || !events.SubjectSafe(id) {
		return nil
	}
	index := map[bus.Machine]int{}
	for stored, err := range hubwire.Read(ctx, c.nc, hubwire.ReceiptsStream, wire.ReceiptSubject("*", "*", id)) {
		if err != nil {
			break
		}
		var r bus.Receipt
		p, n, signed := c.verify(stored.Msg)
		if !signed || json.Unmarshal(n.Body, &r) != nil || !wellFormed(r, p.Name) || r.MessageID != id {
			continue
		}
		if i, seen := index[p.Name]; seen {
			receipts[i] = r
		} else {
			index[p.Name], receipts = len(receipts), append(receipts, r)
		}
	}
	return receipts
}
