package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// This file has what a holder's machine does about a claim whose home is another.

func init() { holdersCall.handle((*request).serveHolders) }

const holdersCall memberCall[projections.HolderQuestion, projections.Holders] = "claim.holders"

// checkHome refuses a home that is no member.
func (r *request) checkHome(ctx context.Context, home bus.Machine) error {
	if l := r.hub(ctx); l == nil || !l.Knows(home) {
		return projections.UnknownHome(home)
	}
	return nil
}

func (r *request) claimElsewhere(ctx context.Context, request bus.ClaimRequest) (claim bus.Claim, err error) {
	l, err := r.linkTo(request.On)
	if err = cmp.Or(r.checkHome(ctx, request.On), err); err != nil {
		return claim, err
	}
	// The first attempt is not cut by the timeout, unless the home stays silent.
	patience := request.Timeout
	if patience != 0 {
		patience = max(patience, patience+bus.Duration(askWithin)+verdictSlack) // The sum may overflow.
	}
	ctx, cancel := within(ctx, patience)
	defer cancel()
	var bid events.BidID
	// No bid is logged while the home is out of reach, since each would have to be withdrawn.
	err = l.WhileInReach(ctx, request.On, func(ctx context.Context) error {
		claim, err = r.untilTaken(ctx, request, func(ctx context.Context, after *bus.Claim) (bus.Claim, error) {
			for {
				if claim, err := r.bid(ctx, request, after, &bid); !errors.Is(err, projections.ErrBidOver) {
					return claim, err
				}
				after = nil
			}
		})
		return err
	})
	if err != nil {
		err = errors.Join(timedOut(err, projections.MachineSilent(request.On)), r.commit(projections.EndBidding(bid)))
	}
	return claim, err
}

// bid is an attempt at a claim whose home is another machine. It sets id to the bid that it uses.
func (r *request) bid(ctx context.Context, request bus.ClaimRequest, after *bus.Claim, id *events.BidID) (claim bus.Claim, err error) {
	holder, ancestors := holdingProcess(request)
	command := projections.MakeBid{ID: events.BidID(rand.Text()), Request: request, Session: r.session.SessionID, Process: events.Process(holder), Ancestors: ancestors}
	asked := bidRequest{After: after}
	if err := r.Engine.CommitAndRead(command, func(st *projections.State) { asked.TakeClaimForBid = st.BidToSend(command) }); err != nil {
		return claim, err
	}
	*id = asked.Bidder.Bid
	r.callers.Add(holder)
	answered := projections.BidAnswered{ID: *id}
	if answered.BidAnswer, err = bidCall.ask(ctx, r.Service, request.On, asked); err != nil {
		return claim, err
	}
	var outcome error
	err = r.Engine.CommitAndRead(answered, func(st *projections.State) { claim, outcome = st.BidOutcome(answered) })
	return claim, cmp.Or(err, outcome)
}

// releaseElsewhere logs the release first, so that it reaches the home whatever becomes of the request.
func (r *request) releaseElsewhere(ctx context.Context, request bus.ReleaseRequest) (bus.Released, error) {
	if request.Force {
		return r.forceElsewhere(ctx, request)
	}
	result, command := bus.Released{Name: request.Name}, projections.ReleaseElsewhere{Key: r.Key, Request: request, Session: r.session.SessionID}
	err := r.commit(command)
	if err != nil {
		return result, err
	}
	if bid := query(r.Service, (*projections.State).ReleasedBid, command); bid != "" {
		if result.Released, err = withdrawCall.ask(ctx, r.Service, request.On, bid); err != nil {
			return result, projections.ReleaseWaits(err)
		} else if result.Released {
			return result, nil
		}
	}
	held, err := r.claimsOn(ctx, request.On, listRequest{Name: request.Name})
	return result, cmp.Or(err, projections.CheckFree(held))
}

func (r *request) forceElsewhere(ctx context.Context, request bus.ReleaseRequest) (bus.Released, error) {
	result, force := bus.Released{Name: request.Name}, projections.ForceClaim{Key: r.Key, Name: request.Name}
	held, err := r.claimsOn(ctx, request.On, listRequest{Name: request.Name, AsLogged: true})
	if err != nil {
		return result, err
	} else if len(held) > 0 {
		force.Token = held[0].Token
	}
	result.Released, err = forceCall.ask(ctx, r.Service, request.On, force)
	return result, err
}

// claimsOn asks a home for its claims.
func (r *request) claimsOn(ctx context.Context, home bus.Machine, asked listRequest) ([]bus.Claim, error) {
	if err := r.checkHome(ctx, home); err != nil {
		return nil, err
	}
	claims, err := listCall.ask(ctx, r.Service, home, asked)
	return query(r.Service, (*projections.State).ShownFrom, claims), err
}

// claimsElsewhere returns the claims that are held here and have another home. Each home is asked, since it may have freed one by force.
func (r *request) claimsElsewhere(ctx context.Context) ([]bus.Claim, error) {
	before := engine.Query(r.Engine, (*projections.State).ClaimsElsewhere)
	var homes []bus.Machine
	for _, c := range before {
		if !slices.Contains(homes, c.Home) {
			homes = append(homes, c.Home)
		}
	}
	failures := make([]error, len(homes))
	var asking sync.WaitGroup
	for i, home := range homes {
		asking.Go(func() {
			patience, cancel := context.WithTimeoutCause(ctx, askWithin, projections.MachineSilent(home))
			defer cancel()
			claims, err := listCall.ask(patience, r.Service, home, listRequest{AsLogged: true})
			if failures[i] = err; err == nil {
				failures[i] = r.commit(projections.HomeLists{Home: home, Before: before, Claims: claims})
			}
		})
	}
	asking.Wait()
	err := r.readHolders(ctx, before...)
	claims := engine.Query(r.Engine, (*projections.State).ClaimsElsewhere)
	for i, c := range claims {
		if home := slices.Index(homes, c.Home); home >= 0 && failures[home] != nil {
			claims[i] = projections.Unconfirmed(c, failures[home])
		}
	}
	return claims, err
}

// serveHolders tells a home how the holders of its claims stand, once their files have been read. The
// home need not be accepted: it learns only of the bids that were made to it.
func (r *request) serveHolders(ctx context.Context, question projections.HolderQuestion) (holders projections.Holders, err error) {
	asks := projections.HomeAsks{Home: r.member.Machine, HolderQuestion: question}
	if err := r.await(ctx, func(st *projections.State) bool { return st.MayAnswer(asks) }); err != nil {
		return nil, err
	}
	if err := r.readHolders(ctx, query(r.Service, (*projections.State).AskedAbout, asks)...); err != nil {
		return nil, err
	}
	err = r.Engine.CommitAndRead(asks, func(st *projections.State) { holders = st.HoldersFor(asks) })
	return holders, err
}

// withdraw tells a bid's home that the bid is given up, once that is in reach.
func (s *Service) withdraw(ctx context.Context, e projections.WithdrawBid) projections.Command {
	for !s.isLostForGood(e.Home) {
		if _, err := withdrawCall.ask(ctx, s, e.Home, e.ID); err == nil {
			break
		}
		if pause(ctx, askPause); ctx.Err() != nil {
			return nil
		}
	}
	return projections.CloseBid(e.ID)
}
