package projections

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file has what a claim's home decides for holders on other machines. The log never says how such a holder
// stands, so no rule can take it for gone. Its claim is freed only by the withdrawal of its bid, or by force.

// endedBid is a bid that must not win, should a call for it still be on its way or waiting.
type endedBid struct {
	Machine events.Machine `msgpack:"machine"`
	ID      events.BidID   `msgpack:"id"`
	// Freed means that its withdrawal has freed a claim.
	Freed bool        `msgpack:"freed,omitempty"`
	At    events.Time `msgpack:"at"`
}

// endedFor is how long an ended bid is remembered at least. The link ends a call after 20 seconds without a repeat.
const endedFor = time.Hour

func (f *fold) endBid(machine events.Machine, id events.BidID, freed bool) {
	f.EndedBids = slices.DeleteFunc(f.EndedBids, func(b *endedBid) bool { return f.now.Sub(b.At) > endedFor })
	f.EndedBids = append(f.EndedBids, &endedBid{machine, id, freed, f.now})
}

func (f *fold) bidWithdrawn(e events.BidWithdrawn) {
	name, held := f.heldByBid(e.Machine, e.ID)
	if f.endBid(e.Machine, e.ID, held); held {
		delete(f.HeldClaims, name)
	}
}

func pruneEndedBids(st *State, before events.Time) {
	st.EndedBids = shrunk(st.EndedBids, func(b *endedBid) bool { return b.At < before.Add(-endedFor) })
}

func (st *State) endedBid(machine events.Machine, id events.BidID) *endedBid {
	return firstOf(st.EndedBids, func(b *endedBid) bool { return b.ID == id && b.Machine == machine })
}

func (st *State) heldByBid(machine events.Machine, id events.BidID) (events.ClaimName, bool) {
	for name, c := range st.HeldClaims {
		if c.isElsewhere() && c.Bidder.Machine == machine && c.Bidder.Bid == id {
			return name, true
		}
	}
	return "", false
}

// TakeClaimForBid is [TakeClaim] for a holder on another machine. It is also what that machine sends.
type TakeClaimForBid struct {
	Name   events.ClaimName `json:"name"`
	Bidder events.Bidder    `json:"bidder"`
	// Token is the one that the bid has won before, if any. Such a bid is only confirmed.
	Token uint64 `json:"token,omitempty"`
	// Within has, for a caller that waits, the bids of the processes that it runs in.
	Within []events.BidID `json:"within,omitempty"`
}

func (c TakeClaimForBid) decide(d *decision) error {
	by, held := c.Bidder, d.HeldClaims[c.Name].Bidder
	if err := cmp.Or(d.CheckAccepted(by.Machine), checkClaimName(c.Name), checkBid(by.Bid)); err != nil {
		return err
	}
	switch view := d.Claim(c.Name); {
	case held.Machine == by.Machine && held.Bid == by.Bid:
	case c.Token != 0 || d.endedBid(by.Machine, by.Bid) != nil:
		return ErrBidOver
	case held.Machine == by.Machine && slices.Contains(c.Within, held.Bid):
		return waitsForItself(c.Name, held.PID)
	case !CanBeTaken(view):
		return Claimed(view)
	default:
		by.Session, by.Label = safeSession(by.Session), events.Preview(by.Label)
		d.log(events.BusSession, events.Claimed{Name: c.Name, Token: d.Token + 1, Bidder: by})
	}
	return nil
}

func checkBid(id events.BidID) error {
	if id == "" || len(id) > maxName {
		return badRequest("a bid's id has 1 to %d bytes", maxName)
	}
	return nil
}

func safeSession(id events.SessionID) events.SessionID {
	if !events.SubjectSafe(id) {
		return ""
	}
	return id
}

// BidWithdrawn says that a machine has given up a bid. A machine that is no longer accepted can still free what it holds.
type BidWithdrawn events.BidWithdrawn

func (c BidWithdrawn) decide(d *decision) error {
	_, held := d.heldByBid(c.Machine, c.ID)
	if couldWin := d.endedBid(c.Machine, c.ID) == nil && cmp.Or(d.CheckAccepted(c.Machine), checkBid(c.ID)) == nil; held || couldWin {
		d.log(events.BusSession, events.BidWithdrawn(c))
	}
	return nil
}

// HasFreed reports whether a bid's withdrawal has freed a claim, now or before.
func (st *State) HasFreed(c BidWithdrawn) bool {
	b := st.endedBid(c.Machine, c.ID)
	return b != nil && b.Freed
}

// ForceClaim is a forced release from another machine, and is also what that sends. It frees only the
// grant that has the token, and acts once for each Key.
type ForceClaim struct {
	From  bus.Machine       `json:"-"`
	Key   events.RequestKey `json:"key"`
	Name  events.ClaimName  `json:"name"`
	Token uint64            `json:"token"`
}

func (c ForceClaim) key() events.RequestKey {
	return events.RequestKey(events.DeriveID("force", string(c.From), string(c.Key)))
}

func (c ForceClaim) decide(d *decision) error {
	if err := cmp.Or(d.CheckAccepted(c.From), checkClaimName(c.Name)); err != nil {
		return err
	}
	switch held, isHeld := d.HeldClaims[c.Name]; {
	case d.served(c.key()) != nil:
	case !isHeld:
		d.log(events.BusSession, events.RequestServed{Key: c.key()})
	case held.Token != c.Token:
		return fmt.Errorf("the claim has passed on meanwhile: %w", Claimed(d.Claim(c.Name)))
	default:
		d.log(cmp.Or(held.Session, events.BusSession), events.Released{Name: c.Name}, events.RequestServed{Key: c.key(), Changed: true})
	}
	return nil
}

// HasForced reports whether a ForceClaim that has been applied has freed the claim.
func (st *State) HasForced(c ForceClaim) bool {
	served := st.served(c.key())
	return served != nil && served.Changed
}

// Holder is what a holder's own machine has just said of it.
type Holder struct {
	// GivenUp means that its bid is given up for good.
	GivenUp bool               `json:"givenUp,omitempty"`
	Session events.SessionID   `json:"sessionId,omitempty"`
	Label   string             `json:"label,omitempty"`
	State   bus.ExecutionState `json:"executionState"`
	Reason  string             `json:"stateReason"`
}

// Holders has the holders of some bids.
type Holders map[events.BidID]Holder

// HoldersHeard is what has come of a question to the machine of some holders.
type HoldersHeard struct {
	Machine bus.Machine
	Asked   []events.BidID
	Answer  Holders
	// Failure says why there is no answer. IsNoMember means that the machine, or this one, has left the hub or was revoked.
	Failure    error
	IsNoMember bool
}

func (c HoldersHeard) decide(d *decision) error {
	for _, id := range c.Asked {
		if _, held := d.heldByBid(c.Machine, id); held && c.Answer[id].GivenUp {
			d.log(events.BusSession, events.BidWithdrawn{Machine: c.Machine, ID: id})
		}
	}
	return nil
}

// Bidders returns, by machine, the bids that hold some of the claims.
func (st *State) Bidders(claims []bus.Claim) map[bus.Machine][]events.BidID {
	bids := map[bus.Machine][]events.BidID{}
	for _, view := range claims {
		if c := st.HeldClaims[view.Name]; c.isElsewhere() {
			bids[c.Bidder.Machine] = append(bids[c.Bidder.Machine], c.Bidder.Bid)
		}
	}
	return bids
}

// ClaimAsHeard is Claim with what the holder's machine has said. It reports false if that machine has yet to be asked.
func (st *State) ClaimAsHeard(name events.ClaimName, heard []HoldersHeard) (bus.Claim, bool) {
	view, c := st.Claim(name), st.HeldClaims[name]
	i := slices.IndexFunc(heard, func(h HoldersHeard) bool {
		return h.Machine == c.Bidder.Machine && slices.Contains(h.Asked, c.Bidder.Bid)
	})
	if !c.isElsewhere() || i < 0 {
		return view, !c.isElsewhere()
	}
	force := fmt.Sprintf("if the holder has ended, run `ccbus release --force --on %s` with the claim's name", st.machine)
	switch holder, known := heard[i].Answer[c.Bidder.Bid]; {
	case heard[i].IsNoMember:
		view.StateReason = fmt.Sprintf("machines %s and %s are no longer on one hub, so the holder's end cannot be learned; %s", view.Machine, st.machine, force)
	case heard[i].Failure != nil:
		view.StateReason = heard[i].Failure.Error()
	case !known:
		view.StateReason = fmt.Sprintf("machine %s has no record of the claim, since it has left the hub before or lost its store; %s", view.Machine, force)
	default:
		view.SessionID, view.Holder, view.ExecutionState, view.StateReason = safeSession(holder.Session), bus.Text(events.Preview(holder.Label)), holder.State, holder.Reason
	}
	return view, true
}

// MachineSilent ends a question about claims that a machine has not answered in time.
func MachineSilent(name bus.Machine) error {
	return bus.Errorf(bus.CodeUnavailable, "machine %s has not answered, and may be out of reach", name)
}

// UnknownHome refuses a claim's home that is no member.
func UnknownHome(name bus.Machine) error {
	return bus.Errorf(bus.CodeUnknownSession, "no machine is named %.80q; `ccbus machines` lists them", name)
}

// HolderElsewhere refuses to take or release a claim for a session of another machine.
func HolderElsewhere(v bus.Session) error {
	return badRequest("a claim is taken and released on its holder's machine, and %s is on %s", label(v), v.Machine)
}
