package projections

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// bid asks for a claim whose home is another machine, for a session or a process of this one. This file
// has the side of the holder's machine, and claim_home.go that of the home.
//
//	made ─► won ─► given up ─► closed
//	  └───────────────┘
//
// A caller is told that it holds the claim only while its bid is won, and the home frees the claim only for a bid that is
// given up. Both are in this log first, and a bid never goes back, so no lost or late call can make two holders.
type bid struct {
	ID   events.BidID     `msgpack:"id"`
	Home events.Machine   `msgpack:"home"`
	Name events.ClaimName `msgpack:"name"`
	// Claim has no token until the bid is won.
	Claim   claim `msgpack:"claim"`
	GivenUp bool  `msgpack:"givenUp,omitempty"`
}

func (b *bid) isPending() bool { return !b.GivenUp && b.Claim.Token == 0 }
func (b *bid) isWon() bool     { return !b.GivenUp && b.Claim.Token != 0 }

var bidKind = kind{
	applyToBus: func(f *fold, e events.Event) {
		switch e := e.(type) {
		case events.BidMade:
			f.Bids = append(f.Bids, &bid{ID: e.ID, Home: e.Home, Name: e.Name, Claim: claim{Session: e.Session, Process: e.Process, Program: e.Program}})
		case events.BidWon:
			if b := f.bid(e.ID); b != nil {
				b.Claim.Token, b.Claim.At = e.Token, f.now
			}
		case events.BidGivenUp:
			if b := f.bid(e.ID); b != nil {
				b.GivenUp, f.touched = true, append(f.touched, bidEntity(e.ID))
			}
		case events.BidClosed:
			f.Bids, f.touched = without(f.Bids, f.bid(e.ID)), append(f.touched, bidEntity(e.ID))
		}
	},
	entities: func(st *State) (all []Entity) {
		for _, b := range st.Bids {
			all = append(all, bidEntity(b.ID))
		}
		return all
	},
}

func (st *State) bid(id events.BidID) *bid {
	return firstOf(st.Bids, func(b *bid) bool { return b.ID == id })
}

// giveUpBids gives up the bids that pass a test.
func (d *decision) giveUpBids(test func(*bid) bool) {
	for _, b := range d.Bids {
		if !b.GivenUp && test(b) {
			d.log(events.BusSession, events.BidGivenUp{ID: b.ID})
		}
	}
}

func (st *State) bidView(b *bid) bus.Claim {
	view := st.claimView(b.Name, b.Claim)
	view.Home = b.Home
	return view
}

// ClaimsElsewhere returns the claims that are held here and have another home, as far as this machine knows.
func (st *State) ClaimsElsewhere() (all []bus.Claim) {
	for _, b := range st.Bids {
		if b.isWon() {
			all = append(all, st.bidView(b))
		}
	}
	return all
}

// MakeBid logs a bid with the ID, unless the holder has one for that claim already.
type MakeBid struct {
	ID      events.BidID
	Request bus.ClaimRequest
	// Session is to hold the claim, unless the request names a process. Process and Ancestors are as in [TakeClaimForProcess].
	Session   events.SessionID
	Process   events.Process
	Ancestors []int
}

func (c MakeBid) decide(d *decision) error {
	made := events.BidMade{ID: c.ID, Home: c.Request.On, Name: c.Request.Name, Session: d.Successor(c.Session), Process: c.Process}
	refusal := d.checkSessionHolder(c.Session)
	if c.Request.Process != nil {
		made.Program, refusal = events.Preview(c.Request.Process.Program), checkProcessHolder(c.Request, c.Process)
	}
	if d.bidOf(c) == nil {
		d.log(events.BusSession, made)
	}
	return cmp.Or(checkClaimName(c.Request.Name), refusal)
}

func (st *State) bidOf(c MakeBid) *bid {
	return firstOf(st.Bids, func(b *bid) bool {
		return !b.GivenUp && b.Home == c.Request.On && b.Name == c.Request.Name && b.Claim.Session == st.Successor(c.Session) && b.Claim.Process == c.Process
	})
}

// BidToSend returns the bid of a MakeBid that has just been applied, as its home is asked.
func (st *State) BidToSend(c MakeBid) TakeClaimForBid {
	b := st.bidOf(c)
	if b == nil {
		return TakeClaimForBid{}
	}
	take := TakeClaimForBid{
		Name: b.Name, Token: b.Claim.Token,
		Bidder: events.Bidder{Bid: b.ID, Session: b.Claim.Session, PID: b.Claim.Process.PID, Label: st.publicLabel(b.Claim)},
	}
	for _, outer := range st.Bids {
		if c.Request.Wait && outer.isWon() && outer.Home == b.Home && slices.Contains(c.Ancestors, outer.Claim.Process.PID) {
			take.Within = append(take.Within, outer.ID)
		}
	}
	return take
}

// publicLabel has no private name even for a home that is accepted, since the home shows it to other members.
func (st *State) publicLabel(c claim) string {
	if s := st.Sessions[c.Session]; s != nil && !s.hasPrivateName() {
		return s.name()
	}
	return c.Program
}

// ErrBidOver says that a bid can no longer win. The request goes on with a new one.
var ErrBidOver = errors.New("the bid has ended")

// BidAnswer is a home's answer to a bid.
type BidAnswer struct {
	// Claim is the claim as it is held, by the bid unless Held or Over is set.
	Claim bus.Claim `json:"claim"`
	// Held means that another holds the claim, and Over that the bid has ended at the home.
	Held bool `json:"held,omitempty"`
	Over bool `json:"over,omitempty"`
}

// AnswerToBid returns the answer for what has come of a TakeClaimForBid.
func AnswerToBid(claim bus.Claim, err error) (BidAnswer, error) {
	answer := BidAnswer{Claim: claim, Held: errors.Is(err, bus.ErrClaimed), Over: errors.Is(err, ErrBidOver)}
	if answer.Held || answer.Over {
		return answer, nil
	}
	return answer, err
}

// BidAnswered logs a home's answer.
type BidAnswered struct {
	ID events.BidID
	BidAnswer
}

func (c BidAnswered) decide(d *decision) error {
	switch b := d.bid(c.ID); {
	case b == nil || b.GivenUp || c.Held:
	case c.Over:
		d.log(events.BusSession, events.BidClosed{ID: c.ID})
	case b.isPending():
		d.log(events.BusSession, events.BidWon{ID: c.ID, Token: c.Claim.Token})
		return d.checkSessionHolder(b.Claim.Session)
	}
	return nil
}

// BidOutcome returns what the caller is told, once a BidAnswered has been applied.
func (st *State) BidOutcome(c BidAnswered) (bus.Claim, error) {
	switch b := st.bid(c.ID); {
	case c.Held:
		held := st.withOwnName(c.Claim)
		return held, Claimed(held)
	case b == nil || !b.isWon():
		return bus.Claim{}, ErrBidOver
	default:
		return st.bidView(b), nil
	}
}

// withOwnName gives a claim from another home its holder's name, if that is a session of this machine.
func (st *State) withOwnName(c bus.Claim) bus.Claim {
	if s := st.Sessions[c.SessionID]; s != nil && c.Machine == st.machine {
		c.Holder = s.view.Name
	}
	return c
}

// EndBidding gives up a bid whose request has ended before it was won. The home may have granted it all the same.
type EndBidding events.BidID

func (c EndBidding) decide(d *decision) error {
	d.giveUpBids(func(b *bid) bool { return b.ID == events.BidID(c) && b.isPending() })
	return nil
}

// ReleaseElsewhere gives up the bid by which the request's holder has its claim, if there is one. It acts once for each Key.
type ReleaseElsewhere struct {
	Key     events.RequestKey
	Request bus.ReleaseRequest
	Session events.SessionID
}

func (c ReleaseElsewhere) decide(d *decision) error {
	if b := d.heldFor(c); b != nil && d.served(c.Key) == nil {
		d.log(events.BusSession, events.BidGivenUp{ID: b.ID}, events.RequestServed{Key: c.Key, Changed: true, Bid: b.ID})
	}
	return checkClaimName(c.Request.Name)
}

func (st *State) heldFor(c ReleaseElsewhere) *bid {
	return firstOf(st.Bids, func(b *bid) bool {
		return b.isWon() && b.Home == c.Request.On && b.Name == c.Request.Name && b.Claim.isOf(st.Successor(c.Session), c.Request.PID)
	})
}

// ReleasedBid returns the bid that a ReleaseElsewhere has given up, or "".
func (st *State) ReleasedBid(c ReleaseElsewhere) events.BidID {
	if served := st.served(c.Key); served != nil {
		return served.Bid
	}
	return ""
}

// ReleaseWaits is the failure of a release that is logged here, and has not reached the claim's home.
func ReleaseWaits(cause error) error {
	return fmt.Errorf("%w; the claim is given up here, and its home frees it once both machines are online", cause)
}

// HomeLists closes the bids that a home no longer has. It frees nothing.
type HomeLists struct {
	Home bus.Machine
	// Before is what ClaimsElsewhere returned before the home was asked, and Claims the home's answer.
	Before, Claims []bus.Claim
}

func (c HomeLists) decide(d *decision) error {
	for _, b := range d.Bids {
		same := func(v bus.Claim) bool { return v.Home == b.Home && v.Name == b.Name && v.Token == b.Claim.Token }
		if b.Home == c.Home && b.isWon() && slices.ContainsFunc(c.Before, same) && !slices.ContainsFunc(c.Claims, same) {
			d.log(events.BusSession, events.BidClosed{ID: b.ID})
		}
	}
	return nil
}

// ShownFrom returns a home's list of claims as this machine shows it.
func (st *State) ShownFrom(list []bus.Claim) []bus.Claim {
	shown := []bus.Claim{}
	for _, c := range list {
		shown = append(shown, st.withOwnName(c))
	}
	return shown
}

// Unconfirmed returns a claim that is held here as it is shown while its home does not answer.
func Unconfirmed(c bus.Claim, cause error) bus.Claim {
	c.StateReason += fmt.Sprintf("; its home has not confirmed the claim: %v", cause)
	return c
}

// HolderQuestion is what a claim's home asks the holder's machine.
type HolderQuestion struct {
	Bids []events.BidID `json:"bids"`
	// Wanted means that another asks for the claim, so that a holder that is gone loses it.
	Wanted bool `json:"wanted,omitempty"`
	// After has the answer wait until the holder of the first bid is gone, or is no longer this session.
	After *events.SessionID `json:"after,omitempty"`
}

// HomeAsks gives up the bids of sessions that are gone, if their claims are wanted. The holders' files must have just been read.
type HomeAsks struct {
	Home bus.Machine
	HolderQuestion
}

func (c HomeAsks) decide(d *decision) error {
	d.giveUpBids(func(b *bid) bool { return c.Wanted && c.concerns(b) && d.bidView(b).ExecutionState == bus.Gone })
	return nil
}

func (c HomeAsks) concerns(b *bid) bool { return b.Home == c.Home && slices.Contains(c.Bids, b.ID) }

// AskedAbout returns the claims that a home asks about.
func (st *State) AskedAbout(c HomeAsks) (all []bus.Claim) {
	for _, b := range st.Bids {
		if c.concerns(b) {
			all = append(all, st.bidView(b))
		}
	}
	return all
}

// MayAnswer reports whether a home's question has waited long enough.
func (st *State) MayAnswer(c HomeAsks) bool {
	return c.After == nil || slices.ContainsFunc(st.Bids, func(b *bid) bool {
		return c.concerns(b) && (b.GivenUp || b.Claim.Session != *c.After || st.bidView(b).ExecutionState == bus.Gone)
	})
}

// HoldersFor answers a HomeAsks that has been applied. It leaves out the bids that this machine does not know.
func (st *State) HoldersFor(c HomeAsks) Holders {
	holders := Holders{}
	for _, b := range st.Bids {
		if c.concerns(b) {
			v := st.bidView(b)
			holders[b.ID] = Holder{GivenUp: b.GivenUp, Session: v.SessionID, Label: st.publicLabel(b.Claim), State: v.ExecutionState, Reason: v.StateReason}
		}
	}
	return holders
}

type bidEntity events.BidID

func (id bidEntity) Key() events.EffectKey  { return events.EffectKey("bid " + id) }
func (bidEntity) Session() events.SessionID { return "" }

func (id bidEntity) plan(a *agenda) {
	if b := a.bid(events.BidID(id)); b != nil && b.GivenUp && a.takeIfDue(a.now) {
		a.start(events.BusSession, WithdrawBid{b.ID, b.Home})
	}
}

// WithdrawBid is the effect that waits until a bid's home is in reach, and tells it that the bid is given up. Its result is [CloseBid].
type WithdrawBid struct {
	ID   events.BidID
	Home events.Machine
}

// Terms implements [Effect].
func (e WithdrawBid) Terms() events.EffectStarted {
	return terms(bidEntity(e.ID).Key(), events.Repeat, time.Hour, "withdraw %s", e.ID)
}

func (e WithdrawBid) wanted(st *State) bool { return st.bid(e.ID) != nil }

// CloseBid forgets a bid that its home has withdrawn, or whose home can never be told.
type CloseBid events.BidID

func (c CloseBid) decide(d *decision) error {
	if b := d.bid(events.BidID(c)); b != nil {
		d.log(events.BusSession, events.BidClosed{ID: b.ID})
	}
	return nil
}
