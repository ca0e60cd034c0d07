package service

import (
	"context"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("resend", (*request).resend) }

func (r *request) resend(ctx context.Context, request bus.ResendRequest) (receipt bus.Receipt, err error) {
	resend := projections.Resend{Receipt: r.receipt, By: r.sender(ctx), Path: r.Caller.Env["PATH"], Disk: r.disk(), Elsewhere: request.To != ""}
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
	if err == nil && resend.Elsewhere {
		to, err = r.resolveAndRead(ctx, request.To)
	}
	if err != nil {
		return receipt, err
	}
	resend.To = r.confirmedRecipient(ctx, to)
	err = r.Engine.CommitAndRead(resend, func(st *projections.State) { receipt = st.ResendAnswer(resend) })
	return receipt, err
}
