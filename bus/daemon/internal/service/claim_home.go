package service

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// This file has what a claim's home does for, and asks of, the machines of its holders.

func init() {
	bidCall.handle((*request).serveBid)
	withdrawCall.handle((*request).serveWithdrawal)
	forceCall.handle((*request).serveForce)
	listCall.handle((*request).serveList)
}

const (
	bidCall      memberCall[bidRequest, projections.BidAnswer] = "claim.bid"
	withdrawCall memberCall[events.BidID, bool]                = "claim.withdraw"
	forceCall    memberCall[projections.ForceClaim, bool]      = "claim.force"
	listCall     memberCall[listRequest, []bus.Claim]          = "claim.list"

	// askWithin is how long a machine has for a question about claims. It is more than the link takes to find one out of reach.
	askWithin = 5 * time.Second
	// askPause paces a call that is made again after a failure.
	askPause = time.Second
)

// replayableCalls lacks bidCall, since a home does not remember an ended bid for ever.
var replayableCalls = []string{string(withdrawCall), string(forceCall), string(listCall), string(holdersCall)}

// bidRequest is an attempt from another machine.
type bidRequest struct {
	projections.TakeClaimForBid
	After *bus.Claim `json:"after,omitempty"`
}

// listRequest asks for every claim of a home, or for the one with a Name.
type listRequest struct {
	Name bus.ClaimName `json:"name,omitempty"`
	// AsLogged does without news of the holders.
	AsLogged bool `json:"asLogged,omitempty"`
}

func (r *request) serveBid(ctx context.Context, bid bidRequest) (projections.BidAnswer, error) {
	if err := query(r.Service, (*projections.State).CheckAccepted, r.member.Machine); err != nil {
		return projections.BidAnswer{}, err
	}
	bid.Bidder.Machine = r.member.Machine
	return projections.AnswerToBid(r.take(ctx, bid.Name, bid.TakeClaimForBid, bid.After))
}

func (r *request) serveWithdrawal(_ context.Context, id events.BidID) (freed bool, err error) {
	command := projections.BidWithdrawn{Machine: r.member.Machine, ID: id}
	err = r.Engine.CommitAndRead(command, func(st *projections.State) { freed = st.HasFreed(command) })
	return freed, err
}

func (r *request) serveForce(_ context.Context, command projections.ForceClaim) (freed bool, err error) {
	command.From = r.member.Machine
	err = r.Engine.CommitAndRead(command, func(st *projections.State) { freed = st.HasForced(command) })
	return freed, err
}

func (r *request) serveList(ctx context.Context, list listRequest) ([]bus.Claim, error) {
	if err := query(r.Service, (*projections.State).CheckAccepted, r.member.Machine); err != nil {
		return nil, err
	}
	if list.AsLogged {
		return query(r.Service, (*projections.State).ClaimsNamed, list.Name), nil
	}
	return r.claimsHere(ctx, list.Name)
}

// askHolders puts a question to the other machines that hold any of some claims, and frees those that they have given up.
func (s *Service) askHolders(ctx context.Context, question projections.HolderQuestion, claims ...bus.Claim) (all []projections.HoldersHeard, err error) {
	for machine, bids := range query(s, (*projections.State).Bidders, claims) {
		all = append(all, projections.HoldersHeard{Machine: machine, Asked: bids})
	}
	var asking sync.WaitGroup
	for i := range all {
		heard, question := &all[i], question
		if question.Bids, heard.IsNoMember = heard.Asked, s.isLostForGood(heard.Machine); !heard.IsNoMember {
			asking.Go(func() {
				patience, cancel := context.WithTimeoutCause(ctx, askWithin, projections.MachineSilent(heard.Machine))
				defer cancel()
				heard.Answer, heard.Failure = holdersCall.ask(patience, s, heard.Machine, question)
				heard.IsNoMember = heard.Failure != nil && s.isLostForGood(heard.Machine) // The call may have found that out.
			})
		}
	}
	asking.Wait()
	for _, heard := range all {
		err = errors.Join(err, s.commit(heard))
	}
	return all, cmp.Or(context.Cause(ctx), err)
}

// isLostForGood reports whether this machine or another has left the hub, or the other was revoked.
func (s *Service) isLostForGood(other bus.Machine) bool {
	if l := s.link(); l != nil {
		return l.IsFormerMember(other)
	}
	return s.membership.damage.Load() == nil
}

// awaitHolder returns when a command that was refused a claim is worth another try. A holder on another machine is watched by that machine.
func (s *Service) awaitHolder(ctx context.Context, seen bus.Claim, command projections.Command) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	waiting, end := context.WithCancel(ctx)
	defer end()
	for machine, bids := range query(s, (*projections.State).Bidders, []bus.Claim{seen}) {
		watching.Go(func() {
			defer end()
			if _, err := holdersCall.ask(waiting, s, machine, projections.HolderQuestion{Bids: bids, After: &seen.SessionID}); err != nil {
				pause(waiting, askPause)
			}
		})
	}
	if err := s.await(waiting, func(st *projections.State) bool { return st.IsWorthAnotherTry(seen, command) }); waiting.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
