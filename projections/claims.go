package projections

import (
	"maps"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

type claim struct {
	Session events.SessionID `msgpack:"session"`
	Token   uint64           `msgpack:"token"`
	At      events.Time      `msgpack:"at"`
}

var claimKind = kind{apply: func(f *fold, s *session, e events.Event) {
	switch e := e.(type) {
	case events.Claimed:
		f.HeldClaims[e.Name], f.Token = claim{s.id, e.Token, f.now}, max(f.Token, e.Token)
	case events.Released:
		delete(f.HeldClaims, e.Name)
	}
}}

// Claim returns a claim as it is held, or the zero Claim.
func (st *State) Claim(name events.ClaimName) bus.Claim {
	c, held := st.HeldClaims[name]
	if !held {
		return bus.Claim{}
	}
	holder := &st.Sessions[c.Session].view
	return bus.Claim{
		Name: name, Token: c.Token, SessionID: c.Session, Holder: holder.Name,
		ExecutionState: holder.ExecutionState, StateReason: holder.StateReason, ClaimedAt: TimeOf(c.At),
	}
}

// Claims returns every claim that is held, by name.
func (st *State) Claims() []bus.Claim {
	all := []bus.Claim{}
	for _, name := range slices.Sorted(maps.Keys(st.HeldClaims)) {
		all = append(all, st.Claim(name))
	}
	return all
}

// TakeClaim gives a session a claim that is free, or whose holder is gone. The holder's files must have just been read.
type TakeClaim struct {
	Name    events.ClaimName
	Session events.SessionID
}

func (c TakeClaim) decide(d *decision) error {
	switch taker, held := d.Current(c.Session), d.Claim(c.Name); {
	case checkClaimName(c.Name) != nil:
		return checkClaimName(c.Name)
	case taker.ExecutionState == bus.Gone:
		return conflict("%s is gone, so it cannot hold a claim", label(taker))
	case held.SessionID == taker.SessionID:
	case !CanBeTaken(held):
		return claimed(held)
	default:
		d.log(taker.SessionID, events.Claimed{Name: c.Name, Token: d.Token + 1})
	}
	return nil
}

// CanBeTaken reports whether another session may take a claim.
func CanBeTaken(c bus.Claim) bool { return c.Token == 0 || c.ExecutionState == bus.Gone }

func init() { rule("release", release, released) }

func release(d *decision, c Call, request bus.ReleaseRequest) error {
	switch held := d.Claim(request.Name); {
	case held.Token == 0:
	case !request.Force && held.SessionID != d.Successor(c.Session):
		return claimed(held)
	default:
		d.log(held.SessionID, events.Released{Name: request.Name})
	}
	return checkClaimName(request.Name)
}

func released(st *State, c Call, request bus.ReleaseRequest) bus.Released {
	return bus.Released{Name: request.Name, Released: st.served(c.Key).Changed}
}

func checkClaimName(name bus.ClaimName) error {
	if strings.TrimSpace(string(name)) == "" || len(name) > maxName {
		return badRequest("a claim's name has 1 to %d bytes", maxName)
	}
	return nil
}

func claimed(c bus.Claim) error {
	return bus.Errorf(bus.CodeClaimed, "%q is held by %s, which is %s: %s",
		c.Name, strings.TrimSpace(string(c.Holder)+" "+string(c.SessionID)), c.ExecutionState, c.StateReason)
}
