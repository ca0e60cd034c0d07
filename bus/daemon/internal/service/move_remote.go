package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/projections"
)

// handBackRequest is a forwarded move or resend with which a sender asks for its messages back. It names no session to give them to.
type handBackRequest struct {
	From     string               `json:"from,omitempty"`
	IDs      []bus.MessageID      `json:"ids,omitempty"`
	ID       bus.MessageID        `json:"id,omitempty"`
	HandBack projections.HandBack `json:"handBack"`
}

// destination returns a session of any machine, or the one that has replaced it, as the one that messages are to move to.
func (r *request) destination(ctx context.Context, view bus.Session) (projections.Destination, error) {
	view, err := r.ownerOf(view.Machine).latest(ctx, view.SessionID)
	if err != nil {
		return projections.Destination{}, err
	}
	to := projections.Destination{Recipient: r.confirmedRecipient(ctx, view)}
	if l := r.link(); l != nil && view.Machine != r.machine() {
		for _, member := range l.Presence(ctx, view.Machine) {
			to.Heard = member.Last
		}
	}
	return to, nil
}

// move moves messages that this owner has: among its own sessions, or by way of their sender to another machine's.
func (o remote) move(ctx context.Context, r *request, move projections.Move) ([]bus.Receipt, error) {
	if move.To.Machine != o.name {
		return o.redirect(ctx, r, projections.Redirect{Key: move.Key, Receipts: move.Receipts, From: move.From, To: move.To})
	}
	request := bus.MoveRequest{From: string(move.From.SessionID), To: string(move.To.SessionID)}
	for _, receipt := range move.Receipts {
		request.IDs = append(request.IDs, receipt.MessageID)
	}
	if err := o.flush(ctx, append(query(o.Service, (*projections.State).OnTheirWay, projections.AddressOf(move.From)), request.IDs...)); err != nil {
		return nil, err
	}
	answer, err := o.ask(ctx, r, r.verb, func() any { return request })
	receipts, _ := answer.([]bus.Receipt)

	// What is asked next must find this machine's own messages in their new session.
	patience, cancel := within(ctx, reportWithin)
	defer cancel()
	_ = o.await(patience, func(st *projections.State) bool { // The owner's answer does without their text.
		return !slices.ContainsFunc(receipts, func(r bus.Receipt) bool {
			return r.From.Machine == st.Machine() && (!st.SentFromHere(r) || !st.HasReport(r))
		})
	})
	for i, receipt := range receipts {
		receipts[i] = o.withText(receipt)
	}
	return receipts, err
}

// resendTo resends a message that this owner has nacked to another session.
func (o remote) resendTo(ctx context.Context, r *request, request bus.ResendRequest) (any, error) {
	view, err := r.resolve(ctx, request.To)
	if err != nil {
		return nil, err
	}
	if view.Machine == o.name && !query(o.Service, (*projections.State).SentFromHere, r.receipt) {
		r.fields = &bus.ResendRequest{To: string(view.SessionID)}
		return o.forward(ctx, r)
	}
	redirect := projections.Redirect{Key: r.Key, Receipts: []bus.Receipt{r.receipt}, Resend: true}
	if redirect.To, err = r.destination(ctx, view); err != nil {
		return nil, err
	}
	receipts, err := o.redirect(ctx, r, redirect)
	if len(receipts) == 0 {
		return nil, cmp.Or(err, projections.WentElsewhere(r.receipt.MessageID))
	}
	return receipts[0], nil
}

// redirect has this owner hand messages back, and returns once they are stored for their destination.
func (o remote) redirect(ctx context.Context, r *request, c projections.Redirect) (receipts []bus.Receipt, err error) {
	ids := query(o.Service, (*projections.State).Redirected, c)
	if err := o.commit(c); err != nil {
		return nil, err
	}
	open := query(o.Service, (*projections.State).NotSentOn, ids)
	// With none of this machine's messages, the owner still says whether others wait.
	for first := len(ids) == 0 && c.From.SessionID != ""; first || len(open) > 0; first = false {
		if open, err = o.askBack(ctx, r, c, open); err != nil {
			return nil, err
		}
		// The receipts come by another way than the answer, and each request has them sent again.
		patience, cancel := within(ctx, reportWithin)
		_ = o.await(patience, func(st *projections.State) bool { open = st.NotSentOn(open); return len(open) == 0 })
		cancel()
	}
	o.Engine.Read(func(st *projections.State) { receipts = st.RedirectAnswer(c, ids) })
	return receipts, nil
}

// askBack returns those of some messages that the owner has handed back. With Redirect.From, the others had ended there.
func (o remote) askBack(ctx context.Context, r *request, c projections.Redirect, ids []bus.MessageID) (back []bus.MessageID, _ error) {
	l, err := o.linkTo(o.name)
	if err == nil {
		err = l.WhileInReach(ctx, o.name, func(ctx context.Context) error {
			return o.await(ctx, func(st *projections.State) bool { return !slices.ContainsFunc(ids, st.AwaitsReport) })
		})
	}
	if err != nil {
		return nil, err
	}
	verb, request := wire.Verbs["move"], handBackRequest{From: string(c.From.SessionID), HandBack: projections.HandBack{IDs: ids}}
	if c.Resend {
		verb, request.ID = wire.Verbs["resend"], ids[0]
	} else if request.From == "" {
		request.IDs = ids
	}
	answer, err := o.ask(ctx, r, verb, func() any { return request })
	if errors.Is(err, bus.ErrUnavailable) {
		return nil, projections.HandBackInDoubt(err, o.name)
	}
	receipts, several := answer.([]bus.Receipt)
	if !several {
		return ids, err
	}
	for _, receipt := range receipts {
		back = append(back, receipt.MessageID)
	}
	return back, nil
}

// handedBack answers a request for messages back, and sends their receipts to the sender, which may have missed them.
func (r *request) handedBack() []bus.Receipt {
	var receipts []bus.Receipt
	r.Engine.Read(func(st *projections.State) { receipts = st.HandedBack(r.member.Machine, *r.handBack) })
	if l := r.link(); l != nil {
		for _, receipt := range receipts {
			l.SendReceipt(r.member.Machine, receipt)
		}
	}
	return receipts
}
