package projections

import (
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

type claim struct {
	Session events.SessionID `msgpack:"session"`
	Token   uint64           `msgpack:"token"`
	At      events.Time      `msgpack:"at"`
}

// Claim returns a lock that is held.
func (st *State) Claim(name events.ClaimName) (bus.Claim, bool) {
	c, held := st.HeldClaims[name]
	if !held {
		return bus.Claim{}, false
	}
	holder := &st.Sessions[c.Session].view
	return bus.Claim{
		Name: name, Token: c.Token, SessionID: c.Session, Holder: holder.Name,
		ExecutionState: holder.ExecutionState, StateReason: holder.StateReason, ClaimedAt: TimeOf(c.At),
	}, true
}

// Claims returns every lock that is held, by name.
func (st *State) Claims() []bus.Claim {
	all := []bus.Claim{}
	for _, name := range slices.Sorted(maps.Keys(st.HeldClaims)) {
		c, _ := st.Claim(name)
		all = append(all, c)
	}
	return all
}

// NextToken returns the token for the next claim.
func (st *State) NextToken() uint64 { return st.Token + 1 }
