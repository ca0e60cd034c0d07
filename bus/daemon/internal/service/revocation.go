package service

import (
	"context"
	"sync"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/projections"
)

// guests has a *sync.RWMutex for each machine that has made a request, which each of its requests holds for reading.
type guests struct{ locks sync.Map }

func (g *guests) of(machine bus.Machine) *sync.RWMutex {
	lock, _ := g.locks.LoadOrStore(machine, new(sync.RWMutex))
	return lock.(*sync.RWMutex)
}

func (h host) HasRevoked(key string) bool { return query(h.s, (*projections.State).HasRevoked, key) }

// Revoke waits for the machine's requests, which the link has cancelled, so that none of them changes anything afterwards.
func (h host) Revoke(c projections.MemberRevoked) error {
	if !c.Replaced {
		requests := h.s.guests.of(c.Machine)
		requests.Lock()
		defer requests.Unlock()
		if err := h.s.endGrant(c.Machine); err != nil {
			return err
		}
	}
	return h.s.commit(c)
}

func (h host) RosterHeard() error { return h.s.commit(projections.RosterHeard{}) }

func (h host) Refuse(ctx context.Context, from bus.Machine, m link.Message) error {
	_, err := h.receive(ctx, from, m, true)
	return err
}
