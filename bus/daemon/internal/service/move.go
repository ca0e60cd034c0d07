package service

import (
	"context"
	"errors"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("move", (*request).move) }

// move repeats its command for as long as that asks a client for a message back.
func (r *request) move(ctx context.Context, request bus.MoveRequest) ([]bus.Receipt, error) {
	move, err := r.prepareMove(ctx, request)
	owner := r.machine()
	if err == nil && !r.member.Remote {
		r.Engine.Read(func(st *projections.State) { owner, err = st.MoveOwner(move) })
	}
	if err == nil && owner != r.machine() {
		return remote{r.Service, owner}.move(ctx, r, move)
	}
	if err == nil && engine.Query(r.Engine, func(st *projections.State) bool { return st.MoveIsEarly(move, engine.Now()) }) {
		if err = awaitQuietPeriod(ctx); err == nil {
			move, err = r.prepareMove(ctx, request)
		}
	}
	if err != nil {
		return nil, err
	}
	for {
		move.Waits, move.Waiting = r.allWaits(ctx, move.To.SessionID)
		frames, err := r.Engine.Commit(move)
		if move.Asked = projections.AskedBack(frames); move.Asked != "" {
			err = r.await(ctx, func(st *projections.State) bool { return !st.IsAskedBack(move.Asked) })
		}
		switch {
		case err != nil && stopping(ctx):
			return nil, err // The caller repeats its request.
		case err != nil:
			return nil, errors.Join(err, r.commit(projections.GiveUpMove{Move: move}))
		case move.Asked == "" && r.handBack != nil:
			return r.handedBack(), nil
		case move.Asked == "":
			return query(r.Service, (*projections.State).MoveAnswer, move), nil
		}
	}
}

// awaitQuietPeriod gives a client the time to write that it will go on with a turn that was cut.
func awaitQuietPeriod(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(projections.QuietPeriod):
		return nil
	}
}

// prepareMove finds what a request names, and has the files of the sessions concerned read.
func (r *request) prepareMove(ctx context.Context, request bus.MoveRequest) (move projections.Move, err error) {
	if err := projections.CheckMove(request); err != nil {
		return move, err
	}
	if move.Key, move.By, move.HandBack = r.Key, r.sender(ctx), r.handBack; move.HandBack == nil {
		if err = projections.CheckQuery(request.To); err == nil {
			move.To, err = r.destination(ctx, r.session)
		}
	}
	if err == nil && request.From != "" {
		move.From, err = r.resolveAndRead(ctx, request.From)
	}
	for i := 0; i < len(request.IDs) && err == nil; i++ {
		var receipt bus.Receipt
		if receipt, err = r.find(ctx, request.IDs[i]); err == nil && receipt.MovedTo != "" && r.handBack == nil {
			receipt, err = r.find(ctx, query(r.Service, (*projections.State).Followed, receipt).MessageID)
		}
		move.Receipts = append(move.Receipts, receipt)
	}
	return move, err
}

// resolveAndRead is resolve, after which the files of the sessions that have replaced the one found are read too.
func (r *request) resolveAndRead(ctx context.Context, name string) (bus.Session, error) {
	view, err := r.resolve(ctx, name)
	if err == nil {
		_, err = r.ownerOf(view.Machine).latest(ctx, view.SessionID)
	}
	return view, err
}
