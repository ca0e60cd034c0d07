package projections_test

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func (w words) number(key string) int {
	n, _ := strconv.Atoi(w.get(key))
	return n
}

// bid plays the machine of a holder, whose claim's home is "there". The first word is a bid's id, or for release a claim's name.
func (s *scenario) bid(what string, w words) {
	id, home := events.BidID(w[0]), events.Machine(cmp.Or(w.get("home"), "there"))
	switch what {
	case "make":
		c := projections.MakeBid{ID: id, Request: bus.ClaimRequest{Name: events.ClaimName(w[1]), On: home, Wait: w.has("wait")}, Session: events.SessionID(w.get("by"))}
		if pid := w.number("pid"); pid != 0 {
			c.Request.Process, c.Process, c.Ancestors = &bus.Process{PID: pid, Program: "script"}, events.Process{PID: pid}, []int{w.number("parent")}
		}
		if s.decide(c) {
			sent := s.state.BidToSend(c)
			s.printf("sends %s%s%s", sent.Bidder.Bid, word(sent.Token != 0, "token=%d", sent.Token), word(sent.Within != nil, "within=%s", sent.Within))
		}
	case "answered":
		c := projections.BidAnswered{ID: id, BidAnswer: projections.BidAnswer{Claim: bus.Claim{Token: uint64(w.number("token"))}, Over: w.has("over")}}
		if s.decide(c) {
			claim, err := s.state.BidOutcome(c)
			s.printf("token=%d%s", claim.Token, word(err != nil, "%v", err))
		}
	case "end":
		s.decide(projections.EndBidding(id))
	case "withdrawn":
		s.decide(projections.CloseBid(id))
	case "release":
		request := bus.ReleaseRequest{Name: events.ClaimName(w[0]), On: home, PID: w.number("pid")}
		c := projections.ReleaseElsewhere{Key: events.RequestKey(w.get("key")), Request: request, Session: events.SessionID(w.get("by"))}
		if s.decide(c) {
			s.printf("gives up %q", s.state.ReleasedBid(c))
		}
	case "asked":
		c := projections.HomeAsks{Home: home, HolderQuestion: projections.HolderQuestion{Bids: []events.BidID{id}, Wanted: w.has("wanted")}}
		s.decide(c)
		if h, known := s.state.HoldersFor(c)[id]; known {
			s.printf("%s %s%s", cmp.Or(string(h.Session), h.Label), h.State, word(h.GivenUp, "given up"))
		} else {
			s.printf("no record")
		}
	case "unlisted":
		s.decide(projections.HomeLists{Home: home, Before: []bus.Claim{{Name: events.ClaimName(w[0]), Home: home, Token: uint64(w.number("token"))}}})
	default:
		s.t.Fatalf("unknown step of a bid %q", what)
	}
}

// home plays a claim's home, which hears from the machine "there". The first word is a bid's id, or for force a claim's name.
func (s *scenario) home(what string, w words) {
	id, from := events.BidID(w[0]), events.Machine(cmp.Or(w.get("from"), "there"))
	switch what {
	case "bid":
		c := projections.TakeClaimForBid{
			Name: events.ClaimName(w[1]), Token: uint64(w.number("token")), Within: []events.BidID{events.BidID(w.get("within"))},
			Bidder: events.Bidder{Machine: from, Bid: id, Session: events.SessionID(w.get("by")), PID: w.number("pid"), Label: "holder"},
		}
		if s.decide(c) {
			s.printf("token=%d", s.state.Claim(c.Name).Token)
		}
	case "withdraw":
		c := projections.BidWithdrawn{Machine: from, ID: id}
		s.decide(c)
		s.printf("freed=%t", s.state.HasFreed(c))
	case "force":
		c := projections.ForceClaim{From: from, Key: events.RequestKey(w.get("key")), Name: events.ClaimName(w[0]), Token: uint64(w.number("token"))}
		if s.decide(c) {
			s.printf("freed=%t", s.state.HasForced(c))
		}
	case "hears":
		c := projections.HoldersHeard{Machine: from, Asked: []events.BidID{id}, IsNoMember: w.has("left")}
		if w.has("silent") {
			c.Failure = fmt.Errorf("machine %s is out of reach", from)
		} else if state := w.get("state"); state != "" {
			c.Answer = projections.Holders{id: {GivenUp: w.has("given-up"), Session: events.SessionID(w.get("by")), State: bus.ExecutionState(state), Reason: "so it says"}}
		}
		s.decide(c)
		if claim, _ := s.state.ClaimAsHeard(events.ClaimName(w[1]), []projections.HoldersHeard{c}); claim.Token != 0 {
			s.printf("%v", projections.Claimed(claim))
		} else {
			s.printf("free")
		}
	default:
		s.t.Fatalf("unknown news for a home %q", what)
	}
}
