package service

import (
	"context"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("resend", (*request).resend) }

func (r *request) resend(ctx context.Context, request bus.ResendRequest) (receipt bus.Receipt, err error) {
	resend := projections.Resend{Receipt: r.receipt, By: r.sender(ctx), Path: r.Caller.Env["PATH"], Disk: r.disk(), Elsewhere: request.To != "" || r.handBack != nil}
	if resend.Elsewhere && r.receipt.Machine != r.machine() {
		answer, err := remote{r.Service, r.receipt.Machine}.resendTo(ctx, r, request)
		receipt, _ = answer.(bus.Receipt)
		return receipt, err
	}
	if r.receipt.ResentAs != "" && !resend.Elsewhere {
		return r.find(ctx, r.receipt.ResentAs)
	}
	if recall := query(r.Service, (*projections.State).RecallFor, r.receipt); recall != nil {
		resend.Recalled = r.recall(*recall)
	}
	if resend.Elsewhere && engine.Query(r.Engine, func(st *projections.State) bool { return st.ResendIsEarly(r.receipt, engine.Now()) }) {
		if err := awaitQuietPeriod(ctx); err != nil {
			return receipt, err
		}
	}
	to, err := r.ownerOf(r.receipt.Machine).latest(ctx, r.receipt.SessionID)
	switch {
	case err != nil:
	case r.handBack != nil:
		err = r.commit(projections.ResendHandBack{Receipt: r.receipt, By: resend.By, Key: r.Key})
		r.handedBack()
		return query(r.Service, (*projections.State).Latest, r.receipt), err
	case resend.Elsewhere:
		var destination projections.Destination
		if to, err = r.resolve(ctx, request.To); err == nil {
			destination, err = r.destination(ctx, to)
		}
		resend.To, resend.Heard = destination.Recipient, destination.Heard
	default:
		resend.To = r.confirmedRecipient(ctx, to)
	}
	if err != nil {
		return receipt, err
	}
	err = r.Engine.CommitAndRead(resend, func(st *projections.State) { receipt = st.ResendAnswer(resend) })
	return receipt, err
}
