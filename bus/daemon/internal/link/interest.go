package link

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

// This file decides which machines are followed. Of any other machine, a member hears only what is meant for it.

const (
	// linger is how long a machine is still followed after the last need, so that a script's next command finds it current.
	// One that was needed by name stays for longLinger, since the next message is likely to be for it too.
	linger, longLinger = 15 * time.Second, 5 * time.Minute
	// followPatience is how long a caller waits while none of its machines gets any further.
	followPatience = 5 * time.Second
)

// depth says how closely a machine is followed. Each depth includes those before it.
type depth int

const (
	unfollowed depth = iota
	// heartbeats are heard.
	heartbeats
	// views are mirrored in memory.
	views
	// relayed views and receipts are passed on to the host's subscribers.
	relayed
)

// need is for one machine, or for bus.Everyone.
type need struct {
	machine bus.Machine
	depth   depth
}

// tenure says how long a need stands: while it has holders, and then until a time.
type tenure struct {
	holders int
	until   time.Time
}

func needsOf(d depth, machines []bus.Machine) (needs []need) {
	if len(machines) == 0 {
		return []need{{bus.Everyone, d}}
	}
	for _, m := range machines {
		needs = append(needs, need{m, d})
	}
	return needs
}

// renew has a need stand for another linger. The caller holds mu.
func (l *Link) renew(n need) *tenure {
	t := l.needs[n]
	if t == nil {
		t = &tenure{}
		l.needs[n] = t
		l.tendDue.raise()
	}
	if t.until = time.Now().Add(linger); n.depth == views && n.machine != bus.Everyone {
		t.until = time.Now().Add(longLinger)
	}
	return t
}

// Follow keeps the views and the presence of some machines current until release is called, and
// waits briefly until they are. No names means every machine.
func (l *Link) Follow(ctx context.Context, machines ...bus.Machine) (release func()) {
	return l.follow(ctx, views, machines)
}

// Presence returns the fresh heartbeats of some machines, and whether each is live. It fetches no
// views. No names means every other member, and a name that is no member's is left out.
func (l *Link) Presence(ctx context.Context, machines ...bus.Machine) (facts []projections.MemberFacts) {
	defer l.follow(ctx, heartbeats, machines)()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range l.orAll(machines) {
		if p := l.member(name); p != nil {
			facts = append(facts, *p.facts())
		}
	}
	return facts
}

// orAll returns every other member in place of no names. The caller holds mu.
func (l *Link) orAll(machines []bus.Machine) []bus.Machine {
	if len(machines) == 0 {
		return l.others
	}
	return machines
}

func (l *Link) follow(ctx context.Context, d depth, machines []bus.Machine) (release func()) {
	needs := needsOf(d, machines)
	hold := func(change int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, n := range needs {
			l.renew(n).holders += change
		}
	}
	hold(1)
	l.Started(ctx)
	l.awaitSettled(ctx, d, machines)
	return sync.OnceFunc(func() { hold(-1) })
}

// awaitSettled waits until as much is known of some machines as the hub can tell. It gives up on
// those that are silent, but not on this machine's own reading, which takes longer in a larger hub.
func (l *Link) awaitSettled(ctx context.Context, d depth, machines []bus.Machine) {
	fewest, movedAt := math.MaxInt, time.Now()
	done := func() bool {
		var unsettled []*peer
		count, reading := 0, false
		for _, name := range l.orAll(machines) {
			switch p := l.known[name]; {
			case l.ended || !l.isMember(name):
			case p == nil || p.depth < d:
				count, reading = count+1, true
			case l.conn != nil && !p.isSettled():
				count, unsettled = count+1, append(unsettled, p)
				beingRead := p.contact.fetchWanted && p.contact.fetches == 0 && l.conn.problems[fetching] == ""
				// If the reading fails though the peer has answered, the hub is only slow, and another try is worth the wait.
				if reading = reading || beingRead; beingRead && p.isLive() {
					movedAt = time.Now()
				}
			}
		}
		if count < fewest {
			fewest, movedAt = count, time.Now()
		}
		if count > 0 && (reading || time.Since(movedAt) < followPatience) {
			return false
		}
		for _, p := range unsettled {
			p.contact.waitedFor = true
		}
		return true
	}
	for over := false; !over && ctx.Err() == nil; {
		round, cancel := context.WithTimeout(ctx, followPatience/10)
		over = l.await(round, done)
		cancel()
	}
}

// isSettled reports whether a caller has nothing to wait for: the peer is in reach, or is not about to be.
func (p *peer) isSettled() bool {
	c := &p.contact
	wentSilent := c.proven != "" && time.Since(p.Heard) >= lease
	return p.inReach || wentSilent || c.waitedFor || c.tried && (c.absent || p.Last.Incompatible())
}

// tend brings each peer to the depth that is needed, and lets go of what is not needed any more.
func (l *Link) tend() {
	dealings := slices.Collect(maps.Keys(l.Host.Waiting()))
	owners := l.ownersAtWork()
	l.mu.Lock()
	for _, name := range dealings {
		l.renew(need{name, views})
	}
	for _, name := range owners {
		l.renew(need{name, heartbeats})
	}
	maps.DeleteFunc(l.needs, func(_ need, t *tenure) bool { return t.holders == 0 && time.Now().After(t.until) })
	for n := range l.needs {
		if n.machine != bus.Everyone {
			l.member(n.machine)
			continue
		}
		for _, name := range l.others {
			l.member(name)
		}
	}
	var toLoad []*peer
	for _, p := range l.known {
		if d := l.needed(p.Name); d >= views && p.views == nil {
			toLoad = append(toLoad, p)
		} else {
			l.setDepth(p, d)
			l.maintain(p)
		}
	}
	for _, name := range append(dealings, owners...) {
		if p := l.known[name]; p != nil && l.conn != nil {
			l.conn.copier(p)
		}
	}
	l.mu.Unlock()

	for _, p := range toLoad {
		saved := l.readCached(p)
		l.mu.Lock()
		if p.restore(saved); l.known[p.Name] == p {
			l.setDepth(p, l.needed(p.Name))
		}
		l.mu.Unlock()
	}
}

// needed returns the depth to which a machine is to be followed. The caller holds mu.
func (l *Link) needed(name bus.Machine) depth {
	d := relayed
	for d > unfollowed && l.needs[need{name, d}] == nil && l.needs[need{bus.Everyone, d}] == nil {
		d--
	}
	return d
}

// setDepth begins or ends what a depth takes. The caller holds mu.
func (l *Link) setDepth(p *peer, d depth) {
	before := p.depth
	if d == before {
		return
	}
	if before == relayed {
		l.withdraw(p)
	}
	if p.depth = d; l.conn != nil && min(d, views) != min(before, views) {
		l.conn.listenTo(p, d > before)
	}
	l.updateReach(p)
	if d == relayed {
		for _, view := range p.views {
			l.relay(p, view)
		}
	}
	l.changed.Broadcast()
}

// maintain puts a peer out of reach whose lease has ended, repeats a greeting that may have been lost,
// and frees the memory of a peer that is not followed. The caller holds mu.
func (l *Link) maintain(p *peer) {
	l.updateReach(p)
	if p.depth < views && !p.unsaved && !l.saving {
		p.views, p.digest = nil, 0
	}
	c := l.conn
	if c == nil {
		return
	}
	if age := time.Since(p.contact.began); p.contact.nonce != "" && !p.isSettled() && age > retryPause && age < followPatience {
		c.greet(p, false)
	}
	if p.depth == unfollowed && p.views == nil && len(p.receipts)+len(p.reports) == 0 && time.Since(p.used) > linger {
		l.drop(p)
	}
}
