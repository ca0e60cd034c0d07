package service

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// memberCall names a call that only one daemon makes of another, and that is no verb of the API. Any
// member can make it, so its handler must check what the caller may do, and it must be safe to repeat.
type memberCall[Request, Answer any] string

// memberCalls has the handlers by name.
var memberCalls = map[string]func(ctx context.Context, s *Service, from bus.Machine, data json.RawMessage) (json.RawMessage, error){}

// handle registers the call's handler, whose request has the calling machine in member.
func (c memberCall[Request, Answer]) handle(handler func(*request, context.Context, Request) (Answer, error)) {
	memberCalls[string(c)] = func(ctx context.Context, s *Service, from bus.Machine, data json.RawMessage) (json.RawMessage, error) {
		var fields Request
		if err := json.Unmarshal(data, &fields); err != nil {
			return nil, projections.Undecodable(err)
		}
		answer, err := handler(&request{Service: s, Call: Call{member: events.Party{Machine: from, Remote: true}}}, ctx, fields)
		return link.Encode(answer), err
	}
}

// ask makes the call, and fails if the machine is out of reach.
func (c memberCall[Request, Answer]) ask(ctx context.Context, s *Service, to bus.Machine, fields Request) (answer Answer, err error) {
	l, err := s.linkTo(to)
	if err != nil {
		return answer, err
	}
	data, err := l.Call(ctx, to, string(c), func() json.RawMessage { return link.Encode(fields) }, nil)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(data, &answer); err != nil {
		return answer, fmt.Errorf("reading the answer of machine %s: %w", to, err)
	}
	return answer, nil
}
