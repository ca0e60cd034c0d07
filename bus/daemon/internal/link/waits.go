package link

import (
	"context"
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

// Waits returns the waits of the followed machines that are in reach. First it follows each machine
// to which the waits of some sessions lead, so that a circle through them is seen whole.
func (l *Link) Waits(ctx context.Context, from ...bus.SessionID) projections.Waits {
	for followed := map[bus.Machine]bool{l.name: true}; ; {
		own := l.Host.Waits()
		others, owners := l.heardWaits()
		maps.Copy(own, others)
		var further []bus.Machine
		for _, id := range own.Reached(from) {
			if machine, known := owners[id]; known && !followed[machine] {
				followed[machine], further = true, append(further, machine)
			}
		}
		if len(further) == 0 {
			return others
		}
		l.follow(ctx, views, further)()
	}
}

// heardWaits returns the waits of the followed machines that are in reach, and the machines of the sessions that they wait for.
func (l *Link) heardWaits() (projections.Waits, map[bus.SessionID]bus.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	all, owners := projections.Waits{}, map[bus.SessionID]bus.Machine{}
	for _, p := range l.known {
		if !p.inReach || p.depth < views {
			continue
		}
		maps.Copy(owners, p.Last.Awaited)
		for waiter, targets := range p.Last.Waits {
			if p.views[waiter] != nil {
				all[waiter] = targets
			}
		}
	}
	return all, owners
}

// ownersOf returns the machines of the other members' sessions that are waited for. The caller holds mu.
func (l *Link) ownersOf(waits projections.Waits) map[bus.SessionID]bus.Machine {
	owners := map[bus.SessionID]bus.Machine{}
	for _, target := range slices.Concat(slices.Collect(maps.Values(waits))...) {
		if machine, found := l.ownerOf(target); found {
			owners[target] = machine
		}
	}
	return owners
}
