package link

import (
	"context"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

// Follow keeps the views and the presence of some machines current until release is called, and
// waits briefly until they are. No names means every machine.
func (l *Link) Follow(ctx context.Context, _ ...bus.Machine) (release func()) {
	l.Started(ctx)
	return func() {}
}

// Presence returns the fresh heartbeats of some machines, and whether each is live. It fetches no
// views. No names means every other member, and a name that is no member's is left out.
func (l *Link) Presence(ctx context.Context, machines ...bus.Machine) (facts []projections.MemberFacts) {
	l.Started(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, p := range l.peers {
		if len(machines) == 0 || slices.Contains(machines, name) {
			facts = append(facts, *p.facts())
		}
	}
	return facts
}
