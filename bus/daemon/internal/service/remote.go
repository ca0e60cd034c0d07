package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// remote is another machine as an owner. Requests reach it through the hub.
type remote struct {
	*Service
	name bus.Machine
}

// forwarded is a request as it crosses the hub. Unlike the API, an owner passes over
// fields that it does not know, since members may run different versions.
type forwarded struct {
	By      link.Sender       `json:"by"`
	Key     events.RequestKey `json:"key,omitempty"`
	Request json.RawMessage   `json:"request"`
}

// forwardedBarrier is the Request of a forwarded barrier.
type forwardedBarrier struct {
	bus.BarrierRequest
	Awaited []bus.MessageID `json:"awaited,omitempty"`
}

func (o remote) serve(ctx context.Context, r *request) (any, error) {
	switch fields := r.fields.(type) {
	case *bus.BarrierRequest:
		return o.barrier(ctx, r, *fields)
	case *bus.ClaimRequest, *bus.ReleaseRequest:
		return nil, projections.HolderElsewhere(r.session)
	case *bus.MoveRequest:
		return r.move(ctx, *fields) // The owner of the messages decides, which need not be this one.
	case *bus.ResendRequest:
		if fields.To != "" {
			return o.resendTo(ctx, r, *fields)
		}
	case *bus.ConcludeRequest:
		return o.conclude(ctx, r, *fields)
	}
	switch {
	case !r.verb.Forwarded():
		return nil, projections.StaysLocal(projections.Verb(r.verb.Name), r.session)
	case r.verb == wire.Verbs["show"]:
		return o.showOrLastHeard(ctx, r), nil
	}
	return o.forward(ctx, r)
}

// forward has the owner serve a request, after the messages from here that were sent before it.
func (o remote) forward(ctx context.Context, r *request) (any, error) {
	before := []bus.MessageID{r.receipt.MessageID}
	if r.verb.Message != nil {
		*r.verb.Message(r.fields) = r.receipt.MessageID
	} else {
		*r.verb.Session(r.fields) = string(r.session.SessionID)
		before = query(o.Service, (*projections.State).OnTheirWay, projections.AddressOf(r.session))
	}
	if err := o.flush(ctx, before); err != nil {
		return nil, err
	}
	return o.ask(ctx, r, r.verb, func() any { return r.fields })
}

// flush waits until the owner has confirmed some messages, and fails if it is out of reach.
func (o remote) flush(ctx context.Context, ids []bus.MessageID) error {
	l, err := o.linkTo(o.name)
	if err != nil {
		return err
	}
	return l.WhileInReach(ctx, o.name, func(ctx context.Context) error {
		return o.await(ctx, func(st *projections.State) bool { return !slices.ContainsFunc(ids, st.OnItsWay) })
	})
}

// ask makes a request of the owner on behalf of r's caller. fields is called for each
// repeat. The answer is returned as this machine shows it.
func (o remote) ask(ctx context.Context, r *request, verb *wire.Verb, fields func() any) (any, error) {
	l, err := o.linkTo(o.name)
	if err != nil {
		return nil, err
	}
	by := link.SenderOf(query(o.Service, (*projections.State).PublicSender, r.sender(ctx)))
	data, err := l.Call(ctx, o.name, verb.Name, func() json.RawMessage { return link.Encode(forwarded{by, r.Key, link.Encode(fields())}) }, r.Report)
	if err != nil {
		return nil, err
	}
	answer := reflect.New(verb.Answer)
	if err := json.Unmarshal(data, answer.Interface()); err != nil {
		return nil, fmt.Errorf("reading the answer of machine %s: %w", o.name, err)
	}
	// No later answer from this machine may be older than this one. And the log has the
	// text of this machine's own messages, which an owner's answer lacks.
	switch a := answer.Interface().(type) {
	case *bus.Session:
		a.Machine = o.name
		*a = l.CatchUp(ctx, *a)
	case *bus.SessionDetail:
		a.Machine = o.name
		a.Session = query(o.Service, (*projections.State).WithOutbox, l.CatchUp(ctx, a.Session))
	case *bus.Receipt:
		patience, cancel := within(ctx, reportWithin)
		defer cancel()
		if o.await(patience, func(st *projections.State) bool { return st.HasReport(*a) }) == nil {
			*a = o.withText(*a)
		}
	case *[]bus.Receipt:
		for i, receipt := range *a {
			(*a)[i] = o.withText(receipt)
		}
	case *bus.Waking:
		for i, receipt := range a.Receipts {
			a.Receipts[i] = o.withText(receipt)
		}
	}
	return answer.Elem().Interface(), nil
}

func (o remote) withText(r bus.Receipt) bus.Receipt {
	if query(o.Service, (*projections.State).SentFromHere, r) {
		return query(o.Service, (*projections.State).Latest, r)
	}
	return r
}

const (
	// reportWithin is how long a request waits for the receipt that its owner sends beside the answer.
	reportWithin = bus.Duration(5 * time.Second)
	// verdictSlack is how long past a barrier's timeout its owner's own verdict is waited for.
	verdictSlack = bus.Duration(3 * time.Second)
	// showWithin is how long show waits for an owner that seems to be in reach.
	showWithin = bus.Duration(3 * time.Second)
)

// show asks the owner for the session that a query means.
func (o remote) show(ctx context.Context, r *request, query string) (bus.SessionDetail, error) {
	answer, err := o.ask(ctx, r, wire.Verbs["show"], func() any { return bus.SessionRequest{Session: query} })
	detail, _ := answer.(bus.SessionDetail)
	return detail, err
}

// showOrLastHeard lets what was last heard of r's session stand in for an owner that does not answer, with its state unknown.
func (o remote) showOrLastHeard(ctx context.Context, r *request) bus.SessionDetail {
	if l := o.link(); l != nil && l.Reach(o.name) == nil {
		patience, cancel := within(ctx, showWithin)
		defer cancel()
		if detail, err := o.show(patience, r, string(r.session.SessionID)); err == nil {
			return detail
		}
	}
	return bus.SessionDetail{Session: projections.NotHeard(r.session)}
}

func (o remote) current(id events.SessionID) (bus.Session, error) {
	l, err := o.linkTo(o.name)
	if err != nil {
		return bus.Session{}, err
	}
	at := events.Address{Machine: o.name, Session: id}
	view, known := l.Current(at)
	if !known {
		return view, projections.NoLongerKnown(at)
	}
	return query(o.Service, (*projections.State).WithOutbox, view), nil
}

func (o remote) latest(_ context.Context, id events.SessionID) (bus.Session, error) {
	return o.current(id)
}

func (o remote) confirm(_, limited context.Context, r *request, id events.SessionID) (bus.Session, error) {
	detail, err := o.show(limited, r, string(id))
	return detail.Session, err
}

func (o remote) recipient(view bus.Session) projections.Recipient {
	to := projections.Recipient{Session: view}
	var l *link.Link
	if l, to.Unreachable = o.linkTo(o.name); l != nil {
		to.OwnerKey, to.Unreachable = l.RecipientKey(o.name)
		to.Route = l.Route(o.name)
	}
	return to
}

// barrier forwards a barrier. It is logged here first, so that it is lifted at its owner
// whatever becomes of its caller or of this daemon.
func (o remote) barrier(ctx context.Context, r *request, request bus.BarrierRequest) (bus.BarrierResult, error) {
	if err := o.verify(ctx, request.ID); err != nil {
		return bus.BarrierResult{}, err
	}
	err := r.beginBarrier(ctx, o, &request, func(caller events.Process) projections.Command {
		return projections.RequestRemoteBarrier{On: projections.AddressOf(r.session), Request: request, By: r.sender(ctx), Caller: caller, Key: r.Key}
	})
	if err != nil {
		return bus.BarrierResult{}, err
	}

	patience := request.Timeout
	if patience != 0 {
		patience = max(patience, patience+verdictSlack) // The sum may overflow.
	}
	limited, cancel := within(ctx, patience)
	defer cancel()
	order, began := forwardedBarrier{request, query(o.Service, (*projections.State).AwaitedBy, request.ID)}, time.Now()
	var answer any
	if err = o.flush(limited, order.Awaited); err == nil {
		answer, err = o.ask(limited, r, r.verb, func() any {
			if request.Timeout != 0 {
				order.Timeout = max(request.Timeout-bus.Duration(time.Since(began)), bus.Duration(time.Millisecond))
			}
			return order
		})
	}
	result, _ := answer.(bus.BarrierResult)
	if err = cmp.Or(err, projections.CheckConfirmed(request, result)); err == nil && result.OK && request.Hold && !result.Repeated {
		return result, nil
	}
	end := projections.EndRemoteBarrier{ID: request.ID, OwnerAnswered: err == nil, Result: result}
	if err = errors.Join(err, o.endBarrier(ctx, r, end)); errors.Is(err, errTimedOut) && !stopping(ctx) {
		return projections.OwnerSilent(projections.AddressOf(r.session), request.ID), nil
	}
	return result, err
}

// verify waits for the verdict of an earlier barrier with an id, if that is unverified, so that its command does not run twice.
func (o remote) verify(ctx context.Context, id bus.BarrierID) error {
	l, err := o.linkTo(o.name)
	if err != nil || !query(o.Service, (*projections.State).IsUnverified, id) {
		return err
	}
	return l.WhileInReach(ctx, o.name, func(ctx context.Context) error {
		return o.await(ctx, func(st *projections.State) bool { return !st.IsUnverified(id) })
	})
}

// conclude forwards the end of a barrier that was held up for its caller's command.
func (o remote) conclude(ctx context.Context, r *request, request bus.ConcludeRequest) (bus.BarrierResult, error) {
	if !request.Failed {
		if err := o.commit(projections.RemoteCommandRan(request.ID)); err != nil {
			return bus.BarrierResult{}, err
		}
	}
	answer, cause := o.forward(ctx, r)
	result, _ := answer.(bus.BarrierResult)
	err := o.endBarrier(ctx, r, projections.EndRemoteBarrier{ID: request.ID, OwnerAnswered: cause == nil, Result: result})
	if err == nil && cause != nil && !request.Failed {
		return projections.Unverified(projections.AddressOf(r.session), request.ID, cause), nil
	}
	return result, errors.Join(cause, err)
}

// endBarrier logs the end of a forwarded barrier, unless its caller is about to repeat its request.
func (o remote) endBarrier(ctx context.Context, r *request, end projections.EndRemoteBarrier) error {
	if stopping(ctx) {
		return ErrStopping
	}
	if end.OwnerAnswered {
		o.showOrLastHeard(ctx, r) // The next send from here must find the seal as the barrier left it.
	}
	return o.commit(end)
}

// Answer serves another machine's request, and answers without the text of any message.
func (h host) Answer(ctx context.Context, from bus.Machine, name string, data json.RawMessage, report func(bus.Progress)) (json.RawMessage, error) {
	requests := h.s.guests.of(from)
	requests.RLock()
	defer requests.RUnlock()
	verb, err := wire.Verbs[name], ctx.Err()
	if err != nil {
		return nil, err
	}
	if serve := memberCalls[name]; serve != nil {
		return serve(ctx, h.s, from, data)
	}
	h.s.Engine.Read(func(st *projections.State) {
		if verb != nil && verb.Remote == wire.ForGranted {
			err = st.CheckGranted(from)
		} else if verb == nil || verb.Remote != wire.ForAnyMember {
			err = st.CheckAccepted(from)
		}
		if err == nil && (verb == nil || !verb.Forwarded()) {
			err = st.NotForMembers(projections.Verb(name), h.s.Version)
		}
	})
	if err != nil {
		return nil, err
	}
	var asked forwarded
	var extra struct {
		Awaited  []bus.MessageID
		HandBack *projections.HandBack
	}
	fields := reflect.New(verb.Request).Interface()
	if err := errors.Join(json.Unmarshal(data, &asked), json.Unmarshal(asked.Request, fields), json.Unmarshal(asked.Request, &extra)); err != nil {
		return nil, projections.Undecodable(fmt.Errorf("the owner cannot read the request: %w", err))
	}
	answer, err := h.s.Serve(ctx, verb, Call{Key: asked.Key, Report: report, member: asked.By.On(from), awaited: extra.Awaited, handBack: extra.HandBack}, fields)
	h.s.Engine.Read(func(st *projections.State) {
		if err == nil {
			answer, err = st.PublicAnswer(answer, from)
		} else {
			answer, err = nil, st.PublicRefusal(err, from)
		}
	})
	return link.Encode(answer), err
}
