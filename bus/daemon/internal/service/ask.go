package service

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// question is a request as it goes to the owner of a session. Unlike the API, the
// owner passes over fields that it does not know.
type question[Request any] struct {
	By      link.Sender `json:"by"`
	Request Request     `json:"request"`
}

// ask makes a request of another machine, on behalf of a caller here.
func ask[Answer, Request any](ctx context.Context, s *Service, call Call, owner bus.Machine, verb wire.Verb, request Request) (Answer, error) {
	return askEach[Answer](ctx, s, call, owner, verb, func() Request { return request })
}

// askEach is ask for a request that changes while it has to be repeated.
func askEach[Answer, Request any](ctx context.Context, s *Service, call Call, owner bus.Machine, verb wire.Verb, request func() Request) (answer Answer, _ error) {
	l, err := s.linked(owner)
	if err != nil {
		return answer, err
	}
	by := link.SenderOf(s.sender(ctx, call))
	data, err := l.Call(ctx, owner, verb, func() json.RawMessage { return link.Encode(question[Request]{by, request()}) }, call.Report)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(data, &answer); err != nil {
		return answer, fmt.Errorf("reading the answer of machine %s: %w", owner, err)
	}
	return answer, nil
}

// Answer shows any member what the hub does, and acts only for those that are accepted.
func (h host) Answer(ctx context.Context, from bus.Machine, verb wire.Verb, data json.RawMessage, report func(bus.Progress)) (json.RawMessage, error) {
	s := h.s
	r := remoteRequest{ctx, from, data, report}
	switch {
	case verb == wire.Show:
		return serve(r, s.Show, func(d bus.SessionDetail) bus.SessionDetail {
			d.Session = projections.PublicSession(d.Session)
			return d
		})
	case verb == wire.Receipts:
		return serve(r, s.Receipts, func(list []bus.Receipt) []bus.Receipt {
			for i := range list {
				list[i] = projections.PublicReceipt(list[i])
			}
			return list
		})
	case !s.accepts(from):
		return nil, conflict("refused: %s", s.refusal(from))
	}
	whole := func(result bus.BarrierResult) bus.BarrierResult { return result }
	switch verb {
	case wire.Seal:
		return serve(r, s.Seal, projections.PublicSession)
	case wire.Unseal:
		return serve(r, s.Unseal, projections.PublicSession)
	case wire.Barrier:
		return serve(r, s.barrierHere, whole)
	case wire.Conclude:
		return serve(r, s.Conclude, whole)
	case wire.Cancel:
		return serve(r, s.Cancel, projections.PublicReceipt)
	case wire.Dismiss:
		return serve(r, s.Dismiss, projections.PublicReceipt)
	case wire.Resend:
		return serve(r, s.Resend, projections.PublicReceipt)
	}
	return nil, bus.Errorf(bus.CodeFailed, "machine %s runs ccbus %s, which does not answer %.40q for another machine; upgrade it", s.machine(), s.Version, verb)
}

// remoteRequest is the arguments of one Answer.
type remoteRequest struct {
	ctx    context.Context
	from   events.Machine
	data   json.RawMessage
	report func(bus.Progress)
}

// serve answers with what redact leaves of a method's result.
func serve[Request, Answer any](r remoteRequest, method func(context.Context, Call, Request) (Answer, error), redact func(Answer) Answer) (json.RawMessage, error) {
	var q question[Request]
	if err := json.Unmarshal(r.data, &q); err != nil {
		return nil, badRequest("the owner cannot read the request: %v", err)
	}
	answer, err := method(r.ctx, Call{Remote: q.By.On(r.from), Report: r.report}, q.Request)
	if err != nil {
		return nil, err
	}
	return link.Encode(redact(answer)), nil
}
